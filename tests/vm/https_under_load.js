// Runs in a guest whose kernel preempts: watched processes share one CPU, so that each enters a hook
// while another is preempted in it. The truth is the processes' own counts.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { attach } = require('../e2e/lib/nodeprof');
const { startWorkload } = require('../e2e/lib/process');

const WORKLOAD = path.join(__dirname, 'https_load.js');
const CLIENTS = 2;
const REQUESTS = Number(process.env.REQUESTS ?? 300); // by each client

test(`each HTTPS request under load is counted, or owned up to, on Linux ${os.release()}`, async (t) => {
  const server = await startWorkload(t, WORKLOAD);
  const clients = await Promise.all(Array.from({ length: CLIENTS }, () => startWorkload(t, WORKLOAD, { args: [server.ready.port] })));
  const pids = [server, ...clients].map(({ pid }) => String(pid));
  const load = (requests) => Promise.all(clients.map((client) => client.ask(requests)));

  await load(8); // nodeprof hooks TLS where it is in use
  const before = await server.ask('');
  const nodeprof = await attach(t, pids.flatMap((pid) => ['-p', pid]), ['-e', 'http.server,http.client,gc'], { outputs: ['prom'] });
  for (const pid of pids) execFileSync('taskset', ['-apc', '0', pid]);
  await load(REQUESTS);
  const requests = (await server.ask('')).requests - before.requests;
  const { metrics, stderr } = await nodeprof.stop();

  const drops = metrics.find('nodeprof_dropped_total').filter(({ value }) => value);
  const skipped = drops.find(({ labels }) => labels.reason === 'skipped_by_kernel')?.value ?? 0;
  assert.equal(requests, CLIENTS * REQUESTS);
  assert.deepEqual(metrics.find('nodeprof_probe_up').filter(({ value }) => !value), [], stderr);
  for (const side of ['server', 'client']) {
    const name = `http_${side}_request_duration_seconds_count`;
    const counted = metrics.sum(name, { http_response_status_code: 200 });
    const summary = `${side}: ${counted} of ${requests} counted, ${skipped} runs skipped`;
    t.diagnostic(summary);
    assert.ok(metrics.sum(name) <= requests && counted + skipped >= requests, `${summary}\n${JSON.stringify(drops)}\n${stderr}`);
    // Skipped runs are the whole host's, and must not excuse a hook that never works.
    assert.ok(counted >= requests / 2, summary);
  }
});
