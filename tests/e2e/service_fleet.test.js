// What a fleet's Prometheus and Pyroscope are given.
'use strict';

const assert = require('node:assert/strict');
const crypto = require('node:crypto');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { test } = require('node:test');
const { parseMetrics } = require('./lib/parse');
const { parsePprof } = require('./lib/pprof');
const { ROOT, scratch, startWorkload, until } = require('./lib/process');
const { request, serve } = require('./lib/service');
const { startStatusApp } = require('./lib/status_app');

const SERVED = 'http_server_request_duration_seconds_count';
const UNIFIED = fs.readFileSync('/proc/mounts', 'utf8').match(/^\S+ (\S+) cgroup2 /m)[1];

test('one service at its limit', async (t) => {
  const [wide, shop] = await Promise.all(['wide', 'shop'].map((name) => startStatusApp(t, name)));
  const service = await serve(t, ['-p', wide.pid, '-p', shop.pid, '-e', 'http.server', '--max-overhead', '0']);
  const words = ['users', 'orders', 'items', 'search', 'admin', 'files', 'posts', 'cart'];
  const routes = words.flatMap((a) => words.flatMap((b) => words.map((c) => `/${a}/${b}/${c}`)));
  const statuses = [200, 201, 202, 301, 302, 400, 401, 403, 404];
  await wide.answer(...statuses.flatMap((status) => routes.map((route) => [route, status])));
  await service.metrics();
  await Promise.all([wide, shop].map((app) => app.answer(['/pay', 503])));
  const { text } = await service.get('/metrics');
  const metrics = parseMetrics(text);

  await t.test('makes a scrape of under 15 MB, with every request and its status', () => {
    t.diagnostic(`${text.length} bytes, ${metrics.find(SERVED).length} series of requests`);
    assert.ok(text.length < 15e6);
    assert.ok(metrics.sum('nodeprof_dropped_total', { service: 'wide', reason: 'series_limit' }) > 0);
    for (const status of statuses) assert.equal(metrics.sum(SERVED, { service: 'wide', http_response_status_code: status }), routes.length);
    assert.equal(metrics.sum(SERVED, { service: 'wide', http_response_status_code: 503 }), 1);
  });

  await t.test('takes nothing from another', () => {
    assert.equal(metrics.sum(SERVED, { service: 'shop', http_route: '/pay', http_response_status_code: 503 }), 1);
  });
});

test('a first failure follows a 0, for every scraper', async (t) => {
  const app = await startStatusApp(t, 'shop');
  const service = await serve(t, ['-p', app.pid, '-e', 'http.server', '--max-overhead', '0']);
  // Each resolves to the count of a status of /pay.
  const [first, second, anyone] = [true, true, false].map((isPrometheus) => {
    const agent = new http.Agent({ keepAlive: true });
    const headers = isPrometheus ? { 'x-prometheus-scrape-timeout-seconds': '10' } : {};
    t.after(() => agent.destroy());
    return async (status) => parseMetrics((await request({ port: service.port(), path: '/metrics', agent, headers })).text)
      .sum(SERVED, { http_route: '/pay', http_response_status_code: status });
  });

  await app.answer(['/pay', 200]);
  assert.deepEqual([await anyone(500), await first(500), await second(500)], [0, 0, 0]);
  await app.answer(['/pay', 500], ['/pay', 503]);
  assert.deepEqual([await anyone(503), await first(500), await first(503), await first(503)], [1, 1, 0, 0]);
  assert.deepEqual([await second(503), await first(503), await second(503)], [0, 1, 1]);
});

test('a pod whose log link comes late gets its labels, and its workload', async (t) => {
  const app = await startStatusApp(t, 'shop');
  const id = crypto.randomBytes(32).toString('hex');
  const group = path.join(UNIFIED, `nodeprof-test-${id}.scope`);
  fs.mkdirSync(group);
  t.after(() => fs.rmdirSync(group));
  fs.writeFileSync(path.join(group, 'cgroup.procs'), `${app.pid}`);
  const links = scratch(t);
  fs.chmodSync(links, 0o755);
  const service = await serve(t, ['-p', app.pid, '-e', 'http.server', '--pod-logs', links]);
  const running = async () => (await service.metrics()).find('nodeprof_target_up').map(({ labels, value }) => ({ ...labels, value }));
  assert.deepEqual(await running(), [{ service: 'shop', pid: `${app.pid}`, value: 1 }]);

  const pod = 'web-7d9f8c6b5d-x7k2p';
  const labels = { service: `prod/${pod}/app`, namespace: 'prod', pod, container: 'app', workload: 'web' };
  fs.symlinkSync('nowhere', path.join(links, `${pod}_prod_app-${id}.log`));
  await until(async () => (await running())[0].pod, 'its labels');
  assert.deepEqual(await running(), [{ ...labels, pid: `${app.pid}`, value: 1 }]);
  await app.answer(['/pay', 200]);
  assert.equal((await service.metrics()).sum(SERVED, labels), 1);
});

test("the supplied Alloy configuration gets one set of labels for each service that a glob names", async (t) => {
  const config = fs.readFileSync(path.join(ROOT, 'deploy/config.alloy'), 'utf8');
  const [, key, value] = config.match(/^\s*params = \{"(\w+)" = \["(\w+)"\]\}$/m);
  const app = await startWorkload(t, 'deep_stacks.js');
  const service = await serve(t, ['-p', app.pid, '--name', 'prod/deep', '-e', 'cpu', '--max-overhead', '0']);
  app.send(60_000);
  const labelSets = async (query) => {
    const { samples } = parsePprof((await service.getWithToken(`/debug/pprof/profile?seconds=2&${query}`)).body);
    return [...new Set(samples.map(({ labels }) => JSON.stringify(labels)))];
  };
  const [whole, compact, none] = await Promise.all(['', `${key}=${value}&service=prod/*`, 'service=test/*'].map(labelSets));
  assert.match(whole[0], /"pid"/);
  assert.deepEqual(compact, ['{"service":"prod/deep"}']);
  assert.deepEqual(none, []);
});
