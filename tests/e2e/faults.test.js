// nodeprof outlasts faults: it keeps what it had, and counts what it lost.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const test = require('node:test');
const { defaultNode, matrix } = require('./lib/nodes');
const { NODEPROF, attach, startNodeprof } = require('./lib/nodeprof');
const { assertNear, parseMetrics, weigh } = require('./lib/parse');
const { ROOT, fixture, scratch, sleep, start, startWorkload } = require('./lib/process');
const { assertBetween } = require('./lib/traced');
const { seededRandom, send } = require('./lib/traffic');

const SERVER = 'counting_server.js';
const served = (metrics) => metrics.sum('http_server_request_duration_seconds_count');
const faulty = (FAULT) => ({ env: { LD_PRELOAD: path.join(ROOT, 'build/fixtures/faults.so'), FAULT } });

test('a target that is killed at any moment gives a report or a reason', async (t) => {
  const random = seededRandom(7);
  for (let i = 0; i < 6; i++) {
    const server = await startWorkload(t, SERVER);
    const nodeprof = startNodeprof(t, ['-p', server.pid]);
    await sleep(random() * 400);
    await server.kill('SIGKILL');
    const { status, stderr } = await nodeprof.wait();
    assert.equal(status, /^nodeprof: attached/m.test(stderr) ? 0 : 1, stderr);
    assert.match(stderr, /wrote|no process|already exited|ended while/);
  }
});

for (const node of matrix.filter(({ major }) => major >= 24).slice(0, 1)) {
  test('a target that execs another program ends the recording, which is kept', async (t) => {
    const server = await startWorkload(t, SERVER, { node });
    const nodeprof = await attach(t, server);
    const sent = await send(server, 50);
    server.send('exec');
    assert.equal(served((await nodeprof.finish()).metrics), sent);
  });
}

test('a process that gets the target\'s PID is not taken for it', async (t) => {
  const cwd = scratch(t);
  const spend = (ms) => `for (const start = process.cpuUsage(), used = () => process.cpuUsage(start); used().user + used().system < ${ms}e3;);`;
  const script = `"$2" -e "process.on('SIGUSR2', () => { ${spend(300)} console.log('spent'); });
      setTimeout(() => {}, 6e5); console.log('ready')" & target=$!
    until "$1" -p $target -e cpu -d 1ms -o out.prom >/dev/null 2>&1; do :; done
    rm out.prom; "$1" -p $target -F 999 -o out.prom & agent=$!
    read go; kill -USR2 $target
    read go; kill -STOP $agent; kill -KILL $target; wait $target
    echo $((target - 1)) >/proc/sys/kernel/ns_last_pid
    "$2" -e "${spend(600)}" & echo "reused $(($! == target))"; wait $!
    kill -CONT $agent; wait $agent`;
  const namespace = start(t, 'unshare', ['-pf', '--mount-proc', 'bash', '-c', script, 'bash', NODEPROF, defaultNode.path], { cwd });
  await namespace.waitFor(/attached/, 'stderr');
  await namespace.waitFor(/ready/);
  namespace.send();
  await namespace.waitFor(/spent/);
  namespace.send();
  const { status, stdout } = await namespace.wait();
  assert.equal(status, 0);
  assert.match(stdout, /^reused 1$/m);
  const metrics = parseMetrics(fs.readFileSync(path.join(cwd, 'out.prom'), 'utf8'));
  assertNear(metrics.sum('nodeprof_samples_total'), 300, 150, 'the target\'s 300 samples, without the other\'s 600');
});

test('counts stay exact while the agent is stopped, and through a step of the clock', async (t) => {
  const server = await startWorkload(t, SERVER);
  const started = Date.now();
  const nodeprof = await attach(t, server, ['-e', '+http.server'], { ...faulty('clock'), outputs: ['prom', 'jsonl'] });
  await send(server, 100);
  nodeprof.child.kill('SIGUSR1');
  nodeprof.child.kill('SIGSTOP');
  await send(server, 100);
  await sleep(1200);
  nodeprof.child.kill('SIGCONT');
  await send(server, 100);
  const { metrics, events } = await nodeprof.stop();

  const times = events.filter(({ event }) => event === 'http.server').map(({ time }) => Date.parse(time));
  assert.deepEqual([served(metrics), times.length], [300, 300]);
  assert.ok(times.every((time) => time >= started && time <= Date.now()));
});

test('failed allocations lose only what is counted', async (t) => {
  const server = await startWorkload(t, SERVER);
  const nodeprof = await attach(t, server, ['-F', 999], faulty('memory'));
  nodeprof.child.kill('SIGUSR1');
  const sent = await send(server, 1500);
  await sleep(1100);
  nodeprof.child.kill('SIGUSR2');
  const { metrics, stacks } = await nodeprof.stop();

  const sum = (name, labels) => metrics.sumOrZero(`nodeprof_${name}_total`, labels);
  assert.ok(sum('dropped') + sum('lost_samples') + sum('unresolved_frames') > 0);
  assert.ok(weigh(stacks, /^respond /) > 0);
  assertBetween(sent - served(metrics), 0, sum('dropped', { reason: 'out_of_memory' }), 'requests lost');
});

test('runs that the kernel skipped are counted once, and reported', async (t) => {
  const nodeprof = await attach(t, await startWorkload(t, SERVER), [], faulty('skips'));
  nodeprof.child.kill('SIGUSR1');
  await sleep(1100);
  const { metrics, stdout } = await nodeprof.stop();

  assert.equal(metrics.sum('nodeprof_dropped_total', { reason: 'skipped_by_kernel' }), 3);
  assert.match(stdout, /skipped_by_kernel/);
});

test('with too few descriptors it says so, or does what it can and says what it cannot', async (t) => {
  const server = await startWorkload(t, SERVER);
  for (const limit of [...Array.from({ length: 20 }, (_, i) => 6 + i), 34, 40, 63, 70, 73, 100]) {
    const { status, stderr } = await start(t, 'prlimit', [`--nofile=${limit}`, NODEPROF, '-p', server.pid, '-d', '10ms', '-o', 'out.prom'],
      { cwd: scratch(t) }).wait();
    assert.ok(status === 0 || (status === 1 && /descriptors|Too many open files/.test(stderr)), `${limit}: ${status} ${stderr}`);
    assert.doesNotMatch(stderr, /refused/, `${limit}`);
  }
  await send(server, 10);
});

test('a disk that fills up leaves the earlier file whole, and still gives the report', async (t) => {
  const script = `mount -t tmpfs -o size=8k none . && cd "$PWD" && echo earlier >out.html &&
    "$1" -o out.html -- "$2" "$3"; echo "status $? $(ls -A) $(cat out.html)"`;
  const shell = start(t, 'unshare', ['-m', 'sh', '-c', script, 'sh', NODEPROF, defaultNode.path, fixture('shares.js')], { cwd: scratch(t) });
  await shell.waitFor(/attached/, 'stderr');
  shell.send('last 200');
  const { stdout, stderr } = await shell.wait();
  assert.match(stderr, /cannot write out\.html: No space left on device\. Free some space/);
  assert.match(stdout, /sixty [^]*^status 1 out\.html earlier$/m);
});
