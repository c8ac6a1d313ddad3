// gRPC as a server and as a client, against the statuses that grpc-js gave its caller.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { test } = require('node:test');
const { byLabels, drops, served } = require('./lib/http');
const { attach } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { startWorkload } = require('./lib/process');

const SERVER = 'rpc_server_call_duration_seconds';
const CLIENT = 'rpc_client_call_duration_seconds';
const calls = (metrics, name) => byLabels(metrics, `${name}_count`, ['rpc_method', 'rpc_status_code', 'held'], { rpc_system_name: 'grpc' });

test('every call has its method and its status, on every Node', async (t) => {
  const apps = await Promise.all(matrix.map((node, i) => startWorkload(t, 'grpc.js', { node, args: [`shop${i}`] })));
  const nodeprof = await attach(t, apps.flatMap((app) => ['-p', app.pid]), ['-e', 'http.server,http.client']);
  const truth = {};
  await Promise.all(apps.map(async (app) => Object.assign(truth, await app.ask())));
  const { metrics } = await nodeprof.stop();

  assert.equal(truth['shop0.v1.Cart/Hang DEADLINE_EXCEEDED '], 1);
  assert.equal(truth['shop0.v1.Cart/List DATA_LOSS '], 1);
  assert.deepEqual(calls(metrics, CLIENT), truth);
  const known = Object.entries(truth).filter(([key]) => !key.includes('Missing'));
  assert.deepEqual(calls(metrics, SERVER), { ...Object.fromEntries(known), '_OTHER UNIMPLEMENTED ': apps.length });
  assert.equal(metrics.sum('nodeprof_dropped_total', { reason: 'grpc_method_unnamed' }), apps.length);
  assert.deepEqual(drops(metrics), {});
  for (const name of [SERVER, CLIENT]) {
    const within = (le) => metrics.sum(`${name}_bucket`, { rpc_method: 'shop0.v1.Cart/Wait', le });
    assert.deepEqual([within('0.1'), within('+Inf')], [0, 1]);
  }
});

test('a method that fails is a finding, and streams and the callers\' own mistakes are none', async (t) => {
  const app = await startWorkload(t, 'grpc.js', { args: ['shop'] });
  const outputs = ['prom', 'json', 'jsonl'];
  const nodeprof = await attach(t, app, ['-e', 'http.server,http.client,error'], { outputs });
  await app.ask();
  const { metrics, events, stdout, file } = await nodeprof.stop();

  const { findings } = JSON.parse(fs.readFileSync(file('json'), 'utf8'));
  const about = (rule) => findings.filter((found) => found.rule === rule && found.rpc_method)
    .map((found) => `${found.rpc_method.split('/')[1]} ${found.status_code} ${found.count}`).sort();
  assert.deepEqual(about('failed_requests'), ['Hang DEADLINE_EXCEEDED 1', 'List DATA_LOSS 1', 'PayV2 INTERNAL 20']);
  assert.deepEqual(about('failed_calls'), ['Hang DEADLINE_EXCEEDED 1', 'List DATA_LOSS 1', 'Missing UNIMPLEMENTED 1', 'PayV2 INTERNAL 20']);
  assert.doesNotMatch(findings.map((found) => found.text).join('\n'), /Watch|Upload/);
  assert.match(stdout, /shop\.v1\.Cart\/PayV2 failed 20 of 20 times, with INTERNAL\n.*RangeError .*chargeCard/);
  assert.match(stdout, /Long gRPC streams served\n.*\n.*Cart\/(Watch CANCELLED|Upload OK)/);

  assert.equal(served(metrics)['POST /shop.v1.Cart/Get 200'], 21);
  const lines = events.filter((event) => event.rpc_method === 'shop.v1.Cart/Find');
  assert.deepEqual(lines.map((line) => `${line.event} ${line.rpc_status}`).sort(), ['http.client NOT_FOUND', 'http.server NOT_FOUND']);
  for (const output of outputs) assert.doesNotMatch(fs.readFileSync(file(output), 'utf8'), /secret/);
});
