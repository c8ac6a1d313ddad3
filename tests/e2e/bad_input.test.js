'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const test = require('node:test');
const { NODEPROF, attach, run } = require('./lib/nodeprof');
const { weigh } = require('./lib/parse');
const { fixture, scratch, start, startWorkload } = require('./lib/process');

const NOBODY = 65534;

function assertRefused(result, status, pattern) {
  assert.equal(result.status, status, result.stderr);
  assert.match(result.stderr, pattern);
  assert.doesNotMatch(result.stderr, /attached/);
  assert.equal(result.stdout, '');
}

test('bad usage exits with 2, and says what to write instead', async (t) => {
  const cases = [
    [[], /Usage: sudo nodeprof -p PID/],
    [['4242'], /nodeprof -p 4242/],
    [['recrod'], /no command 'recrod'/],
    [['-d', '5'], /which process\? Give -p PID/],
    [['-p'], /-p needs a value/],
    [['-p', 'abc'], /'abc' is not a process id/],
    [['-p', '0'], /'0' is not a process id/],
    [['-p', '1', '2'], /Join several PIDs with commas/],
    [['-p', '1', '--all'], /in one way/],
    [['-p', '1', '--dur', '5'], /no option --dur/],
    ...['5x', '-1', '1e3', '1.2.3', ''].map((text) => [['-p', '1', '-d', text], /is not a duration.*as in 30s/]),
    [['-p', '1', '-d', '0'], /above zero/],
    [['-p', '1', '-d', '99999d'], /limit is 3650d/],
    [['-p', '1', '--stall', '50'], /no unit. Write 50ms/],
    [['-p', '1', '-F', '0'], /from 1 to 10000/],
    [['-p', '1', '-e', 'cpu,gcc'], /no event 'gcc'. Choose from cpu, gc/],
    [['-p', '1', '-e', 'func'], /Write func:/],
    [['-p', '1', '-o', 'out.txt'], /\.folded/],
    [['-p', '1', '--symbols', 'guess'], /auto, heap or perf-map/],
    [['--'], /no command follows/],
  ];
  for (const [args, pattern] of cases) assertRefused(await run(t, args), 2, pattern);
});

test('--help and --version go to standard output', async (t) => {
  const help = await run(t, ['--help']);
  assert.equal(help.status, 0);
  assert.match(help.stdout, /--pid PID[^]*http\.server \*[^]*\.folded/);
  assert.match((await run(t, ['--version'])).stdout, /^nodeprof \d+\.\d+\.\d+\n$/);
});

test('a PID that is gone, a thread, or not Node', async (t) => {
  const gone = start(t, 'true');
  await gone.wait();
  assertRefused(await run(t, ['-p', gone.pid]), 1, /there is no process \d+.*nodeprof list/);

  const workload = await startWorkload(t, 'shares.js');
  const thread = fs.readdirSync(`/proc/${workload.pid}/task`).find((id) => Number(id) !== workload.pid);
  assertRefused(await run(t, ['-p', thread]), 1, new RegExp(`is a thread.*Try -p ${workload.pid}`));

  const impostor = path.join(scratch(t), 'node');
  fs.copyFileSync('/bin/sleep', impostor);
  assertRefused(await run(t, ['-p', start(t, impostor, [60]).pid]), 1, /not a Node\.js process/);
  assertRefused(await run(t, ['--', '/no/such/command']), 1, /cannot run .*full path/);
});

test('the npm that started the application', async (t) => {
  const cwd = scratch(t);
  fs.writeFileSync(path.join(cwd, 'package.json'), JSON.stringify({ scripts: { start: `node ${fixture('shares.js')}` } }));
  const npm = start(t, 'npm', ['start', '--silent', '--no-update-notifier'], { cwd });
  const { pid } = await npm.next();
  assertRefused(await run(t, ['-p', npm.pid]), 1,
    new RegExp(`${npm.pid} is npm, not a Node.js application; its child ${pid} is. Try -p ${pid}, or add --children.`));
});

test('no root, no capability, no BTF', async (t) => {
  const { pid } = await startWorkload(t, 'shares.js');
  const cwd = scratch(t);
  fs.chmodSync(cwd, 0o755);
  fs.copyFileSync(NODEPROF, path.join(cwd, 'nodeprof'));
  const under = (...command) => start(t, command[0], [...command.slice(1), './nodeprof', '-p', pid], { cwd }).wait();

  assertRefused(await under('setpriv', `--reuid=${NOBODY}`), 1, /Run nodeprof with sudo/);
  assertRefused(await under('setpriv', '--bounding-set=-sys_admin'), 1, /without CAP_SYS_ADMIN/);
  assertRefused(await under('unshare', '-m', 'sh', '-c', 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', 'sh'), 1,
    /no BTF.*CONFIG_DEBUG_INFO_BTF/);
  assertRefused(await under('unshare', '-pf'), 1, /\/proc is not that of/);
});

test('an output that cannot be written is refused before recording', async (t) => {
  const { pid } = await startWorkload(t, 'shares.js');
  const directory = path.join(scratch(t), 'taken.folded');
  fs.mkdirSync(directory);
  assertRefused(await run(t, ['-p', pid, '-o', '/no/such/out.folded']), 1, /cannot write .*Create its directory/);
  assertRefused(await run(t, ['-p', pid, '-o', directory]), 1, /Is a directory/);
});

test('a perf map that is missing, stale or untrusted gives no names, and a warning', async (t) => {
  const workload = await startWorkload(t, 'shares.js');
  const map = `/tmp/perf-${workload.pid}.map`;
  const other = `${map}.other`;
  const lie = '1000 7fffffffffff JS:*wrong /wrong.js:1:1\n';
  fs.writeFileSync(other, lie);
  t.after(() => fs.rmSync(other));
  const cases = [
    [/does not exist.*--perf-basic-prof/, () => {}],
    [/is stale/, () => (fs.writeFileSync(map, lie), fs.utimesSync(map, 1e9, 1e9))],
    [/symbolic link/, () => fs.symlinkSync(other, map)],
    [/hard link/, () => fs.linkSync(other, map)],
    [/another user/, () => (fs.writeFileSync(map, lie), fs.chownSync(map, NOBODY, NOBODY))],
    [/not a regular file/, () => start(t, 'mkfifo', [map]).wait()],
  ];
  await workload.ask('spend 2000');
  for (const [warning, plant] of cases) {
    fs.rmSync(map, { force: true });
    await plant();
    const nodeprof = await attach(t, workload, ['-e', 'cpu', '--symbols', 'perf-map']);
    await workload.ask('spend 100');
    const { stacks, stderr, metrics } = await nodeprof.stop();
    assert.match(stderr, warning);
    assert.equal(weigh(stacks, /_\[j\]$/), 0);
    assert.ok(metrics.sum('nodeprof_unresolved_frames_total') > 0);
  }
});
