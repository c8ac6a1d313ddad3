// `-- COMMAND`: holding it, and its start-up. The truth is the command's own clocks.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { NODEPROF, run } = require('./lib/nodeprof');
const { defaultNode, matrix } = require('./lib/nodes');
const { fixture, scratch, start, until } = require('./lib/process');
const { assertBetween } = require('./lib/traced');

// Functions that never run: only compiling them takes time, and no stack has a frame of theirs.
const BULK = Array.from({ length: 40_000 }, (_, i) => `function f${i}(a, b) { return a.map((x) => x * ${i} + b.length); }`).join('\n');
const SPEND = `${fs.readFileSync(fixture('startup/server.js'), 'utf8').match(/^const cpuSeconds[^]*?^}/m)[0]} spend(0.05);`;
const PACKAGES = {
  '@acme/first/index.js': `const fs = require('fs'); ${SPEND} require('inner');`,
  '@acme/first/node_modules/inner/index.js': `const fs = require('fs'); ${SPEND}`,
  'wrapper/index.js': 'const { prototype } = require("module"), load = prototype.require; prototype.require = function (id) { return load.call(this, id); };',
  'bulky/index.js': BULK,
  'modern/package.json': '{ "type": "module", "main": "index.js" }',
  'modern/index.js': `import fs from 'fs'; ${SPEND}\n${BULK}`,
  'late/index.js': `const fs = require('fs'); ${SPEND}`,
};

function project(t, name = 'shop') {
  const cwd = path.join(scratch(t), name);
  for (const [file, text] of Object.entries(PACKAGES)) {
    fs.mkdirSync(path.dirname(path.join(cwd, 'node_modules', file)), { recursive: true });
    fs.writeFileSync(path.join(cwd, 'node_modules', file), text);
  }
  fs.copyFileSync(fixture('startup/server.js'), path.join(cwd, 'server.js'));
  return cwd;
}

async function profile(t, cwd, command, args = ['-e', 'cpu']) {
  const { status, stdout, stderr } = await run(t, [...args, '-F', '499', '-o', 'out.json', '-o', 'out.nodeprof', '--', ...command], { cwd });
  assert.equal(status, 0, stderr);
  const report = JSON.parse(fs.readFileSync(path.join(cwd, 'out.json'), 'utf8'));
  const startup = report.findings.find(({ rule }) => rule === 'startup');
  const parts = Object.fromEntries(startup.parts.map((part) => [part.package ?? part.part, part.seconds]));
  return { truth: JSON.parse(stdout.split('\n')[0]), report, startup, parts, stdout, stderr };
}

function assertWhole({ truth, startup, parts }) {
  assert.deepEqual([startup.pid, startup.port, truth.tracer], [truth.pid, truth.port, '0']);
  // Node's clock starts in main(), a little after its first instruction and before it is held.
  assertBetween(startup.total_seconds + startup.held_seconds, truth.uptime, truth.uptime + 0.5, 'the start-up');
  assertBetween(startup.held_seconds, 0.001, truth.firstUptime, 'the hold');
  // Samples also count time that the hypervisor took, which the kernel leaves out; and a step
  // includes Node's work of finding and reading its file.
  for (const [name, seconds] of Object.entries(truth.spent)) {
    assertBetween(parts[name], seconds * 0.6, seconds * 1.5 + 0.02, `${name} in ${JSON.stringify(parts)}`);
  }
  assert.ok(parts.node > 0 && parts.waiting > 0.05, JSON.stringify(parts));
  assert.deepEqual(['inner', 'late', 'unwatched'].filter((name) => parts[name]), []);
}

for (const node of matrix) {
  test(`a command is seen from its start, and that is explained by package: ${node.name}`, async (t) => {
    const result = await profile(t, project(t), [node.path, 'server.js']);
    assertWhole(result);
    assert.equal(result.report.processes[0].node_version, node.version);
  });
}

test('with the default events, through a shell and env, in a path that is not Latin-1, on a Unix socket', async (t) => {
  const cwd = project(t, '店');
  const result = await profile(t, cwd, ['sh', '-c', 'true "$(true)"; exec env A=1 "$0" server.js shop.sock', defaultNode.path], []);
  assertWhole(result);
  assert.match(result.stdout, /^Start-up took .* on a Unix socket$/m);
  assert.doesNotMatch(result.stderr, /warning/);
  const listened = Date.parse(result.startup.time) + result.startup.total_seconds * 1000;
  const stalls = result.report.findings.filter(({ rule }) => rule === 'stall');
  assert.deepEqual(stalls.filter((stall) => Date.parse(stall.time) + stall.longest_seconds * 1000 < listened), []);

  const table = (text) => text.match(/^Start-up by package.*\n( .*\n)+/m)[0];
  assert.match(table(result.stdout), /% +\d+ ms {2}@acme\/first$/m);
  assert.equal(table((await run(t, ['report', 'out.nodeprof'], { cwd })).stdout), table(result.stdout));
});

test('a descendant is never traced, and the time before it was watched is stated', async (t) => {
  const { truth, startup, parts } = await profile(t, project(t), ['sh', '-c', '"$0" server.js; true', defaultNode.path]);
  assert.deepEqual([startup.pid, startup.port, truth.tracer], [truth.pid, truth.port, '0']);
  assert.ok(startup.total_seconds >= truth.uptime && parts.unwatched > 0, JSON.stringify(startup));
});

test("neither the inspector's port nor another process's ends a start-up", async (t) => {
  start(t, defaultNode.path, ['-e', 'setInterval(() => { const s = net.createServer().listen(0, () => s.close()); }, 20)']);
  const { truth, startup } = await profile(t, project(t), [defaultNode.path, '--inspect=127.0.0.1:0', 'server.js']);
  assert.deepEqual([startup.pid, startup.port], [truth.pid, truth.port]);
});

// Node then copies its own code, and would die of a breakpoint in the copy.
const LARGE_PAGES = ['--use-largepages=silent', '-e', 'setTimeout(() => gc(), 100)', '--expose-gc'];

test('neither a command nor its children get a probe before they have moved to large pages', async (t) => {
  const spawnMore = `for (let i = 0; i < 4; i++) child_process.execFileSync(process.execPath, ${JSON.stringify(LARGE_PAGES)})`;
  const { status, stderr } = await run(t, ['-e', 'gc', '--', defaultNode.path, '--use-largepages=silent', '-e', spawnMore]);
  assert.equal(status, 0, stderr);
});

test('a launcher keeps its signals, and goes on when nodeprof is killed', async (t) => {
  const script = 'trap "echo signalled" USR1; kill -USR1 $$; kill -KILL $PPID; sleep 0.1; grep TracerPid /proc/$$/status';
  assert.match((await run(t, ['-e', 'cpu', '--', 'sh', '-c', script])).stdout, /^signalled\nTracerPid:\s+0\n$/);
});

test('a launcher that stops itself stays stopped', async (t) => {
  const nodeprof = start(t, NODEPROF, ['-e', 'cpu', '-o', 'out.folded', '--', 'sh', '-c', 'echo $$; kill -STOP $$; exit 7'], { cwd: scratch(t) });
  const pid = await nodeprof.next();
  await until(() => /State:\s+T[^]*TracerPid:\s+0/.test(fs.readFileSync(`/proc/${pid}/status`, 'latin1')), 'a stop');
  process.kill(pid, 'SIGCONT');
  assert.equal((await nodeprof.wait()).status, 7);
});

test('where ptrace is taken, the command runs, and a warning says what is missed', async (t) => {
  const command = [NODEPROF, '-e', 'cpu', '-o', 'out.folded', '--', 'sh', '-c', 'exit 7'];
  const { status, stderr } = await start(t, 'strace', ['-f', '--seccomp-bpf', '-e', 'trace=chdir', '-o', '/dev/null', ...command], { cwd: scratch(t) }).wait();
  assert.equal(status, 7, stderr);
  assert.match(stderr, /cannot hold the command/);
});
