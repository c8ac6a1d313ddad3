// The target is never harmed, and nothing stays behind.
'use strict';

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const test = require('node:test');
const { withNodeProbes } = require('./lib/addon');
const { defaultNode } = require('./lib/nodes');
const { attach, startNodeprof } = require('./lib/nodeprof');
const { weigh } = require('./lib/parse');
const { ROOT, fixture, sleep, start, startWorkload, until } = require('./lib/process');
const { seededRandom, send, sendWhile } = require('./lib/traffic');

const CYCLES = Number(process.env.CYCLES ?? 8);
const SERVER = 'counting_server.js';
const BPFTOOL = spawnSync(path.join(ROOT, 'tools/find-bpftool.sh'), { encoding: 'utf8' }).stdout.trim();

// grep passes over the descriptors that are closed meanwhile.
function programsOf(pid) {
  const { stdout } = spawnSync('grep', ['-rhs', '^prog_id:', `/proc/${pid}/fdinfo`], { encoding: 'utf8' });
  return (stdout.match(/\d+/g) ?? []).map(Number);
}

function loadedPrograms() {
  return JSON.parse(spawnSync(BPFTOOL, ['--json', 'prog'], { encoding: 'utf8' }).stdout).map(({ id }) => id);
}

function readAt(file, position, length) {
  const bytes = Buffer.alloc(length);
  const fd = fs.openSync(file, 'r');
  fs.readSync(fd, bytes, 0, length, position);
  fs.closeSync(fd);
  return bytes;
}

const mappings = (pid) =>
  [...fs.readFileSync(`/proc/${pid}/maps`, 'utf8').matchAll(/^(\w+)-(\w+) (\S+) (\w+) \S+ \d+ +(\/.*)$/gm)]
    .map(([, from, to, mode, offset, file]) => ({ from: parseInt(from, 16), to: parseInt(to, 16), mode, offset: parseInt(offset, 16), file }));

// A uprobe is a breakpoint in the process's copy of the code.
function hasBreakpoints(pid) {
  return mappings(pid).filter(({ mode }) => mode === 'r-xp')
    .some(({ from, to, offset, file }) => !readAt(`/proc/${pid}/mem`, from, to - from).equals(readAt(file, offset, to - from)));
}

function hasRaisedSemaphores(pid, addon) {
  const notes = spawnSync('readelf', ['-n', addon], { encoding: 'utf8' }).stdout;
  const base = mappings(pid).find(({ file }) => file === addon).from;
  return notes.match(/(?<=Semaphore: )\w+/g).map(Number).filter(Boolean)
    .some((address) => readAt(`/proc/${pid}/mem`, base + address, 2).readUInt16LE());
}

test(`${CYCLES} kills at random moments fail no request, and leave no program, probe or semaphore`, async (t) => {
  const probes = withNodeProbes(defaultNode.path);
  const servers = [await startWorkload(t, SERVER), await startWorkload(t, SERVER, probes)];
  const traces = () => [hasBreakpoints(servers[0].pid), hasRaisedSemaphores(servers[1].pid, probes.env.NODE_PROBES_ADDON)];
  const targets = ['-p', servers.map(({ pid }) => pid).join()];
  let isLoaded = true;
  const load = Promise.all(servers.map((server) => sendWhile(server, () => isLoaded)));
  t.after(() => (isLoaded = false));

  let attachMs;
  for (const signal of ['SIGINT', 'SIGKILL']) {
    const started = Date.now();
    const nodeprof = await attach(t, targets);
    attachMs = Date.now() - started;
    const programs = programsOf(nodeprof.pid);
    assert.deepEqual(traces(), [true, true]);
    assert.ok(programs.length && programs.every((id) => loadedPrograms().includes(id)));
    await nodeprof.kill(signal);
    await until(() => !loadedPrograms().some((id) => programs.includes(id)), `its programs to go after ${signal}`);
  }
  const random = seededRandom(20260301);
  for (let cycle = 0; cycle < CYCLES; cycle++) {
    const nodeprof = startNodeprof(t, [...targets, '-o', 'out.prom']);
    await sleep(random() * 1.5 * attachMs);
    assert.equal((await nodeprof.kill('SIGKILL')).signal, 'SIGKILL');
  }

  isLoaded = false;
  const sent = await load;
  assert.deepEqual(await Promise.all(servers.map(async (server) => (await server.ask()).answered)), sent);
  await until(() => !traces().includes(true), 'the breakpoints and semaphores to go');
});

async function assertWatchedWell(server, ...nodeprofs) {
  const sent = await send(server, 300);
  for (const nodeprof of nodeprofs) {
    const { metrics, stacks } = await nodeprof.stop();
    assert.equal(metrics.sum('http_server_request_duration_seconds_count', { http_response_status_code: 200 }), sent);
    assert.ok(metrics.sum('nodejs_gc_duration_seconds_count') > 0);
    assert.ok(weigh(stacks, /^respond /) > 0);
  }
  await send(server, 10);
}

const attachFast = (t, server) => attach(t, server, ['-F', 999]);

test('a target under a seccomp filter that kills', async (t) => {
  const server = start(t, path.join(ROOT, 'build/fixtures/strict_seccomp'), [process.execPath, fixture(SERVER)]);
  server.ready = await server.next();
  await assertWatchedWell(server, await attachFast(t, server));
});

test('a target under the permission model and --cpu-prof, watched by two nodeprofs at once', async (t) => {
  const permission = ['--permission', '--experimental-permission'].find((flag) => process.allowedNodeEnvironmentFlags.has(flag));
  for (const flags of [permission ? [permission, '--allow-fs-read=*'] : [], ['--cpu-prof']]) {
    const server = await startWorkload(t, SERVER, { flags });
    await assertWatchedWell(server, ...(await Promise.all([attachFast(t, server), attachFast(t, server)])));
  }
});

test('a target that is stopped stays stopped, and is watched once it goes on', async (t) => {
  const server = await startWorkload(t, SERVER);
  const state = () => fs.readFileSync(`/proc/${server.pid}/stat`, 'latin1').match(/\) (\w)/)[1];
  server.child.kill('SIGSTOP');
  await until(() => state() === 'T', 'it to stop');
  const nodeprof = await attachFast(t, server);
  assert.equal(state(), 'T');
  server.child.kill('SIGCONT');
  await assertWatchedWell(server, nodeprof);
});

test('a target that a debugger has', async (t) => {
  const server = await startWorkload(t, SERVER);
  const strace = start(t, 'strace', ['-f', '-e', 'trace=none', '-p', server.pid]);
  await strace.waitFor(/attached/, 'stderr');
  await assertWatchedWell(server, await attachFast(t, server));
  assert.doesNotMatch(strace.stderr, /--- SIG/);
});
