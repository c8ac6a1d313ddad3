// Runs in a guest whose kernel preempts. While dd is preempted in nodeprof's program, the kernel skips
// that program for an idle loop on the same CPU. The truth is the loop's own clock.
'use strict';

const assert = require('node:assert/strict');
const os = require('node:os');
const { test } = require('node:test');
const { attach } = require('../e2e/lib/nodeprof');
const { sleep, start } = require('../e2e/lib/process');

const LOOP = `let [last, worst] = [performance.now(), 0];
  setInterval(() => { worst = Math.max(worst, performance.now() - last - 200); last = performance.now(); }, 200);
  process.stdin.on('data', () => { console.log(JSON.stringify({ worst })); worst = 0; });
  console.log('{}');`;

test(`an idle loop beside dd has no stall, on Linux ${os.release()}`, async (t) => {
  const loop = start(t, 'taskset', ['-c', 0, process.execPath, '-e', LOOP]);
  await loop.next();
  await loop.ask();
  const nodeprof = await attach(t, loop, ['--stall', '150ms'], { outputs: ['jsonl', 'prom'] });
  const dd = start(t, 'taskset', ['-c', 0, 'dd', 'bs=1', 'if=/dev/zero', 'of=/dev/null']);
  await sleep(Number(process.env.SECONDS_BESIDE ?? 15) * 1000);
  await dd.kill();
  const { worst } = await loop.ask();
  const { events, metrics } = await nodeprof.stop();

  t.diagnostic(`${metrics.sumOrZero('nodeprof_dropped_total', { reason: 'skipped_by_kernel' })} runs skipped; worst delay ${worst} ms`);
  // An emulated CPU can really be that late.
  assert.deepEqual(events.filter((event) => event.event === 'stall' && event.duration_seconds * 1000 > worst + 50), []);
});
