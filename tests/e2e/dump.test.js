// `nodeprof dump`, against V8's own stack traces and the workload's own counts.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { run } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { fixture, startWorkload, until } = require('./lib/process');

const FILE = fixture('stuck.js');
const lineOf = (text) => fs.readFileSync(FILE, 'utf8').split('\n').findIndex((line) => line.includes(text)) + 1;
const ownFrames = (stack) => stack.filter((frame) => frame.file === FILE).map((frame) => `${frame.function}:${frame.line}`);

async function dump(t, workload, ...args) {
  const { status, stdout, stderr } = await run(t, ['dump', '-p', workload.pid, ...args]);
  assert.equal(status, 0, stderr);
  assert.doesNotMatch(stdout, /topSecret/);
  return stdout;
}

// The first line comes a moment before the threads get there.
async function startStuck(t, options) {
  const workload = await startWorkload(t, 'stuck.js', options);
  const sleeps = (tid) => / S /.test(fs.readFileSync(`/proc/${workload.pid}/task/${tid}/stat`, 'utf8'));
  await until(() => sleeps(workload.pid) && sleeps(workload.ready.tids[1]), 'the threads to wait');
  return workload;
}

for (const node of matrix) {
  test(`${node.name}: it finds what got stuck before, and what each thread is doing`, async (t) => {
    const workload = await startStuck(t, { node });
    const { stacks, tids, sockets } = workload.ready;
    const { threads, handles, awaiting } = JSON.parse(await dump(t, workload, '--json'));

    const groups = awaiting.filter((group) => ownFrames(group.stack).length);
    // V8's own trace starts with the line of the await, and has a marker for Promise.all, in no file.
    assert.deepEqual(groups.map((group) => [group.count, group.method, group.route, ownFrames(group.stack)]), [
      [40, 'GET', '/users/:id', stacks.user],
      [7, 'POST', '/cart', stacks.cart],
      [3, undefined, undefined, stacks.background],
    ]);
    assert.equal(stacks.user.length, 3);
    assert.equal(handles.TCP, sockets);

    assert.deepEqual(threads.map((thread) => [thread.thread, thread.tid, thread.state]), [
      ['main', workload.pid, 'idle'], ['worker-1', tids[0], 'running'], ['worker-2', tids[1], 'blocked'],
    ]);
    const callers = [`work:${lineOf('? spin : block')}`, `(anonymous):${lineOf('else work(')}`];
    assert.deepEqual(threads[0].stack, []);
    assert.equal(threads[1].stack[0].function, 'spin');
    assert.deepEqual(ownFrames(threads[1].stack).slice(1), callers);
    assert.deepEqual(ownFrames(threads[2].stack), [`block:${lineOf('Atomics.wait')}`, ...callers]);
  });
}

test('the terminal has the same', async (t) => {
  const text = await dump(t, await startStuck(t));
  assert.ok(text.includes(`  40 calls for GET /users/:id in main\n    query ${FILE}:${lineOf('await never')}\n`), text);
  assert.match(text, /main is idle\n {2}worker-1 is running\n {4}spin /);
  assert.match(text, /^Handles:.* 95 TCP/m);
});
