// The ways to choose a target, and the places where one may run.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const test = require('node:test');
const { defaultNode } = require('./lib/nodes');
const { NODEPROF, attach, run } = require('./lib/nodeprof');
const { parseFolded, weigh } = require('./lib/parse');
const { fixture, scratch, sleep, start, startWorkload } = require('./lib/process');

const NOBODY = 65534;
const SUDO = { SUDO_UID: `${NOBODY}`, SUDO_GID: `${NOBODY}` };
const SPIN = 'function spin() { while (process.cpuUsage().user < 7e5) for (let i = 0; i < 1e6; i++); } spin();';

const childOf = (pid) => parseInt(fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'latin1'));
const processesIn = (stacks, pattern) =>
  new Set(stacks.filter((stack) => weigh([stack], pattern)).map(({ frames }) => frames[0]));

function openScratch(t) {
  const directory = scratch(t);
  fs.chmodSync(directory, 0o777);
  return directory;
}

test('with only -p, it writes two files for the user who ran sudo', async (t) => {
  const workload = await startWorkload(t, 'shares.js');
  const cwd = scratch(t);
  workload.send('spend 3000');
  const { status, stdout, stderr } = await run(t, ['-p', workload.pid, '-d', '0.5'], { cwd, env: SUDO });

  assert.equal(status, 0, stderr);
  assert.equal(stderr.match(/^nodeprof: attached/gm).length, 1);
  assert.ok(!(stdout + stderr).includes('\x1b'), 'no escape sequence in a pipe');
  const files = fs.readdirSync(cwd).sort();
  assert.match(files.join(' '), new RegExp(`^(nodeprof-${workload.pid}-\\w+)\\.folded \\1\\.html$`));
  for (const file of files) {
    const { uid, mode } = fs.statSync(path.join(cwd, file));
    assert.deepEqual([uid, mode & 0o777], [NOBODY, 0o600]);
  }
});

test('a command runs as the user who ran sudo, and its status is nodeprof\'s', async (t) => {
  const script = `${SPIN} console.error('uid', process.getuid()); process.exit(42)`;
  const cwd = openScratch(t);
  const node = path.join(cwd, 'runtime');
  fs.copyFileSync(process.execPath, node);
  const { status, stdout, stderr } = await run(t, ['-o', '-', '--', node, '-e', script], { cwd, env: SUDO });
  assert.equal(status, 42, stderr);
  assert.match(stderr, new RegExp(`uid ${NOBODY}`));
  assert.match(stderr, /Hottest functions/);
  assert.ok(weigh(parseFolded(stdout), /^spin /) > 0);
});

test('a command is told of the signal that ends nodeprof', async (t) => {
  const nodeprof = await attach(t, ['--', defaultNode.path, '-e', 'setTimeout(() => {}, 6e4)']);
  nodeprof.child.kill('SIGTERM');
  await nodeprof.finish(128 + 15);
});

for (const signal of ['INT', 'TERM', 'HUP']) {
  test(`SIG${signal} reaches a command as itself while nodeprof is still attaching`, async (t) => {
    const script = `kill -${signal} $PPID; exec "$0" -e 'setTimeout(() => {}, 6e4)'`;
    const { status, stderr } = await run(t, ['-o', '-', '--', 'sh', '-c', script, defaultNode.path]);
    assert.equal(status, 128 + os.constants.signals[`SIG${signal}`], stderr);
  });
}

test('--children follows a cluster through the restart of a worker', async (t) => {
  const primary = await startWorkload(t, 'cluster.js');
  const nodeprof = await attach(t, primary, ['--children', '-e', 'cpu', '--name', 'shop']);
  const before = await primary.ask('work');
  await primary.ask('restart');
  await sleep(1000); // a child is found within a second
  const after = await primary.ask('work');
  const { stacks } = await nodeprof.stop();

  const workers = new Set([...before, ...after].map((pid) => `shop-${pid}`));
  assert.equal(workers.size, 3);
  assert.deepEqual(processesIn(stacks, /^work .*cluster\.js/), workers);
});

test('--children follows a shell that becomes Node', async (t) => {
  const shell = start(t, 'sh', ['-c', 'read go; exec "$@"', 'sh', defaultNode.path, '-e', SPIN]);
  const nodeprof = await attach(t, shell, ['--children', '-e', 'cpu']);
  shell.send();
  assert.ok(weigh((await nodeprof.finish()).stacks, /^spin /) > 0);
});

for (const symbols of ['heap', 'perf-map']) {
  test(`a target in PID, mount, user and network namespaces of its own, by ${symbols}`, async (t) => {
    const directory = openScratch(t);
    fs.copyFileSync(fixture('shares.js'), path.join(directory, 'app.js'));
    const container = start(t, 'unshare', ['-Urpfmn', '--mount-proc', 'sh', '-c',
      'mount -t tmpfs none /srv && cp app.js /srv && cp "$1" /srv/runtime && mount -t tmpfs none /tmp && cd /srv && ' +
      'exec ./runtime --perf-basic-prof app.js', 'sh', process.execPath], { cwd: directory });
    assert.equal((await container.next()).pid, 1);
    await container.ask('title renamed');

    const nodeprof = await attach(t, ['-p', childOf(container.pid)], ['--symbols', symbols]);
    await container.ask('spend 200');
    const { stacks } = await nodeprof.stop();
    assert.ok(weigh(stacks, /^sixty \/srv\/app\.js:/) > 0);
    assert.ok(weigh(stacks, /^node::Start$/) > 0);
  });
}

test('--all inside a PID namespace sees what is in it, by the PIDs that it has there', async (t) => {
  const outsider = await startWorkload(t, 'shares.js');
  const cwd = scratch(t);
  const script = `"$2" -e "$3; setTimeout(() => {}, 6e4)" & first=$!
    "$1" --all -e cpu -o out.folded -o out.prom & agent=$!
    read go; "$2" -e "setTimeout(() => { $3 }, 1500)" & second=$!
    wait $second; kill -INT $agent; wait $agent; echo "pids $first $second"`;
  const namespace = start(t, 'unshare', ['-pf', '--mount-proc', 'bash', '-mc', script, 'bash', NODEPROF, defaultNode.path, SPIN], { cwd });
  await namespace.waitFor(/attached/, 'stderr');
  outsider.send('spend 500');
  namespace.send();
  const [, first, second] = await namespace.waitFor(/^pids (\d+) (\d+)$/m);

  const stacks = parseFolded(fs.readFileSync(path.join(cwd, 'out.folded'), 'utf8'));
  const watched = fs.readFileSync(path.join(cwd, 'out.prom'), 'utf8').match(/(?<=^nodeprof_target_up\{.*pid=")\d+/gm);
  assert.deepEqual(watched.sort(), [first, second].sort());
  assert.ok(processesIn(stacks, /^spin /).has(`node-${second}`));
  assert.equal(weigh(stacks, /^sixty /), 0);
});

test('the service is named after the package, else the script', async (t) => {
  const cwd = scratch(t);
  fs.mkdirSync(path.join(cwd, 'dist'));
  fs.copyFileSync(fixture('shares.js'), path.join(cwd, 'dist/billing.js'));
  const workload = start(t, defaultNode.path, ['-r', 'fs', 'dist/billing.js', '--secret=1'], { cwd });
  await workload.next();
  const service = async () => {
    const { metrics } = await (await attach(t, workload, ['-e', 'cpu'])).stop();
    return [...new Set(metrics.all.map(({ labels }) => labels.service))];
  };

  assert.deepEqual(await service(), ['billing']);
  fs.writeFileSync(path.join(cwd, 'package.json'), '\ufeff{\r\n"author": {"name": "x"}, "name": "@shop/api"}');
  assert.deepEqual(await service(), ['@shop/api']);
});

test('the process metrics are the target\'s own', async (t) => {
  const script = 'process.stdin.on("data", () => console.log(JSON.stringify({ ...process.memoryUsage(), uptime: process.uptime() })))';
  const workload = start(t, defaultNode.path, ['-e', script]);
  await workload.ask();
  const { rss, uptime } = await workload.ask();
  const startTime = Date.now() / 1000 - uptime;
  const { metrics } = await (await attach(t, workload, ['-e', 'cpu'])).stop();

  const reading = (name, labels) => metrics.sum(name, { pid: workload.pid, ...labels });
  assert.ok(Math.abs(reading('process_resident_memory_bytes') / rss - 1) < 0.2);
  assert.ok(Math.abs(reading('process_start_time_seconds') - startTime) < 3);
  assert.equal(reading('process_open_fds'), fs.readdirSync(`/proc/${workload.pid}/fd`).length);
  assert.equal(reading('nodejs_version_info', { version: `v${defaultNode.version}`, major: defaultNode.major }), 1);
});
