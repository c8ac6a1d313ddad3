// Stacks are whole: they reach the thread's entry, and miss no call on the way.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { buildAddon } = require('./lib/addon');
const { attach } = require('./lib/nodeprof');
const { defaultNode, matrix } = require('./lib/nodes');
const { weigh } = require('./lib/parse');
const { fixture, scratch, sleep, start, startWorkload } = require('./lib/process');

const WORKLOAD = 'stacks_workload.js';
const SAMPLING = ['-e', 'cpu', '-F', 997];
const NO_FRAME_POINTERS = ['-w', '-fomit-frame-pointer'];
const NO_UNWIND_TABLES = [...NO_FRAME_POINTERS, '-fno-exceptions', '-fno-asynchronous-unwind-tables', '-fno-unwind-tables'];

const text = (stack) => stack.frames.filter((frame) => !frame.endsWith('_[k]')).join(';');
const having = (stacks, pattern) => stacks.filter((stack) => pattern.test(text(stack)));
const ask = (workload, job) => workload.ask(JSON.stringify({ ms: 250, ...job }));

function assertShare(stacks, pattern, share = 0.99) {
  const others = stacks.filter((stack) => !pattern.test(text(stack)));
  assert.ok(weigh(stacks) >= 50, `only ${weigh(stacks)} samples to match with ${pattern}`);
  assert.ok(weigh(others) <= (1 - share) * weigh(stacks),
    `${weigh(others)} of ${weigh(stacks)} samples do not match ${pattern}:\n${others.slice(0, 5).map(text).join('\n')}`);
}

async function profile(t, workload, jobs) {
  const nodeprof = await attach(t, workload, SAMPLING, { outputs: ['folded'] });
  for (const job of jobs) await ask(workload, job);
  return (await nodeprof.stop()).stacks;
}

// Loads the addon before the profile starts.
async function profileAddon(t, workload, addon, chains) {
  await ask(workload, { name: 'native', addon, chain: 'plain', ms: 0 });
  // A sample in a builtin is how nodeprof learns where a thread's isolate is.
  return profile(t, workload, [{ name: 'builtins' }, ...chains.map((chain) => ({ name: 'native', addon, chain }))]);
}

const wholeChain = (chain) => new RegExp(`^main;_start;.*;callAddon [^;]*;.*call_chain;${chain}(;chain_middle(;chain_inner)?)?$`);

for (const node of matrix) {
  test(`under Express, stacks reach the thread's entry on ${node.name}`, async (t) => {
    const workload = await startWorkload(t, WORKLOAD, { node });
    const stacks = await profile(t, workload, [{ name: 'express', ms: 1000 }]);
    const main = having(stacks, /^main;/);
    t.diagnostic(`${weigh(having(main, /^main;_start;/))} of ${weigh(main)} are whole`);
    assertShare(main, /^main;_start;/);
    assertShare(stacks, /^[^;]*;(?!\[truncated\])/);
    assertShare(having(main, /;(handle|next) [^;]*express/), /;uv_run;/);
  });
}

test('deep recursion keeps its innermost 512 frames, and is marked', async (t) => {
  const workload = await startWorkload(t, WORKLOAD, { flags: ['--no-opt'] });
  const stacks = await profile(t, workload, [400, 2000].map((depth) => ({ name: 'recursion', depth, ms: 750 })));
  const depthOf = (stack) => stack.frames.filter((frame) => frame.startsWith('recurse ')).length;
  const atTheBottom = having(stacks, /;innermost [^;]*$/);

  assertShare(atTheBottom.filter((stack) => depthOf(stack) === 401), /^main;_start;/, 1);
  assertShare(atTheBottom.filter((stack) => depthOf(stack) !== 401), /^main;\[truncated\](;recurse [^;]*){505,511};(?!recurse)/);
});

test('no native call is missed: without frame pointers, through a signal, on a realigned stack', async (t) => {
  const addon = buildAddon('native_stacks.cc', defaultNode.path, NO_FRAME_POINTERS);
  const workload = await startWorkload(t, WORKLOAD);
  const stacks = having(await profileAddon(t, workload, addon, ['plain', 'signal', 'realigned', 'opaque']), /chain_outer/);
  const plain = stacks.filter((stack) => !/on_signal|realigned|opaque/.test(text(stack)));

  assertShare(plain, wholeChain('chain_outer'));
  assertShare(having(stacks, /on_signal/), wholeChain('raise_signal;.*;on_signal;chain_outer'));
  assertShare(having(stacks, /realigned/), wholeChain('realigned;chain_outer'));
  // Here the walk is lost, and resumes from V8's exit frame.
  assertShare(having(stacks, /opaque/), /^main;_start;.*;callAddon .*;\[unknown\];opaque;chain_outer/);
});

test('code with no .eh_frame is walked by its instructions', async (t) => {
  const addon = buildAddon('native_stacks.cc', defaultNode.path, NO_UNWIND_TABLES);
  const stacks = await profileAddon(t, await startWorkload(t, WORKLOAD), addon, ['plain']);
  assertShare(having(stacks, /chain_(outer|middle|inner)/), wholeChain('chain_outer'));
});

test('musl is walked, in threads and signal handlers too', async (t) => {
  const program = path.join(scratch(t), 'node');
  execFileSync('musl-gcc', ['-O2', '-rdynamic', fixture('musl_stacks.c'), '-o', program]);
  const workload = start(t, program);
  await workload.next();
  const nodeprof = await attach(t, workload, SAMPLING, { outputs: ['folded'] });
  await workload.ask('');
  const { stacks } = await nodeprof.stop();

  assertShare(stacks, /^[^;]*;(?!\[truncated\])/, 0.97);
  assertShare(having(stacks, /;raise;/), /;main;raise;.*sort_for_a_while/, 0.97);
  assertShare(having(stacks, /;in_thread;/), /;in_thread;sort_for_a_while/, 0.97);
  assertShare(having(stacks, /;(strtod|snprintf)(;|$)/), /;sort_for_a_while;.*;compare_texts;/, 0.97);
});

test('an addon loaded after attach is walked and named, even once it is deleted', async (t) => {
  const addon = path.join(scratch(t), 'late.node');
  fs.copyFileSync(buildAddon('native_stacks.cc', defaultNode.path, NO_FRAME_POINTERS), addon);
  const workload = await startWorkload(t, WORKLOAD);
  const nodeprof = await attach(t, workload, SAMPLING, { outputs: ['folded'] });
  await ask(workload, { name: 'native', addon, chain: 'plain', ms: 30 });
  fs.rmSync(addon);
  await sleep(1500);
  await ask(workload, { name: 'native', addon, chain: 'realigned' });
  const { stacks } = await nodeprof.stop();

  assertShare(having(stacks, /realigned/), wholeChain('realigned;chain_outer'));
});

test('a binary that was replaced while it runs keeps its names, after it exits too', async (t) => {
  const node = { path: path.join(scratch(t), 'node') };
  fs.copyFileSync(process.execPath, node.path);
  const workload = await startWorkload(t, WORKLOAD, { node });
  fs.rmSync(node.path);
  fs.copyFileSync('/bin/true', node.path);
  const nodeprof = await attach(t, workload, SAMPLING, { outputs: ['folded'] });
  await ask(workload, { name: 'script' });
  await workload.kill('SIGKILL');
  const { stacks } = await nodeprof.finish();

  assertShare(having(stacks, /Json(Parser|Stringifier)/), /^main;_start;.*;node::Start;.*;uv_run;/);
});

test('a stripped library is named from the debug file of its own build, in the target\'s root', async (t) => {
  const directory = scratch(t);
  const strip = (name, id, debugSource) => {
    const built = buildAddon('native_stacks.cc', defaultNode.path, [...NO_FRAME_POINTERS, `-Wl,--build-id=0x${id}`]);
    fs.mkdirSync(path.join(directory, '.build-id', id.slice(0, 2)), { recursive: true });
    execFileSync('objcopy', ['--only-keep-debug', debugSource ?? built, `${directory}/.build-id/${id.slice(0, 2)}/${id.slice(2)}.debug`]);
    execFileSync('objcopy', ['--strip-all', built, path.join(directory, name)]);
    return built;
  };
  strip('stale.node', 'bb0123456789', strip('fresh.node', 'aa0123456789'));
  const script = 'mkdir -p /usr/lib/debug && mount --bind "$0" /usr/lib/debug && exec "$@"';
  const workload = start(t, 'unshare', ['--mount', 'sh', '-c', script, directory, defaultNode.path, fixture(WORKLOAD)]);
  await workload.next();
  const job = (name, ms) => ({ name: 'native', addon: path.join(directory, name), chain: 'plain', ms });
  for (const name of ['fresh.node', 'stale.node']) await ask(workload, job(name, 0));
  const stacks = await profile(t, workload, [job('fresh.node', 250), job('stale.node', 250)]);

  assertShare(having(stacks, /chain_outer/), wholeChain('chain_outer'));
  assertShare(having(stacks, /stale\.node/), /^main;_start;.*;callAddon .*(;\[stale\.node\+0x[0-9a-f]+\]){1,4}/);
});
