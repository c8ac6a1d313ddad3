// `make check-prometheus`: a real Prometheus scrapes the service under load, as text and with
// native histograms. Quantiles must agree with the client's clock, and the dashboard must have data.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { assertNear } = require('../e2e/lib/parse');
const { ROOT, scratch, sleep, start, startWorkload, until } = require('../e2e/lib/process');
const { freePort, request, serve, startApp } = require('../e2e/lib/service');
const { startStatusApp } = require('../e2e/lib/status_app');

const LATENCY = 'http_server_request_duration_seconds';

// Resolves to a function from a query to its values.
async function startPrometheus(t, service, flags, interval = '1s') {
  const directory = scratch(t);
  const port = await freePort();
  fs.cpSync(path.join(ROOT, 'deploy/prometheus'), directory, { recursive: true });
  const config = path.join(directory, 'prometheus.yml');
  fs.writeFileSync(config, fs.readFileSync(config, 'utf8').replace('19464', service.port()).replaceAll('15s', interval));
  start(t, 'prometheus', [`--config.file=${config}`, `--storage.tsdb.path=${directory}/data`, `--web.listen-address=127.0.0.1:${port}`, ...flags]);
  const query = async (expression) => {
    const { text } = await request({ port, path: `/api/v1/query?query=${encodeURIComponent(expression)}` });
    return JSON.parse(text).data.result.map((series) => Number(series.value[1]));
  };
  await until(() => query('up').then(([up]) => up, () => false), 'the first scrape');
  return query;
}

test('Prometheus', async (t) => {
  const app = await startApp(t);
  const grpc = await startWorkload(t, 'grpc.js', { args: ['shop'] });
  const service = await serve(t, ['-p', app.pid, '-p', grpc.pid, '--max-overhead', '0']);
  const [classic, native] = await Promise.all([[], ['--enable-feature=native-histograms']].map((flags) => startPrometheus(t, service, flags)));

  const seconds = [];
  for (let round = 0; round < 4; round++) {
    for (let ms = 20; ms < 70; ms++) {
      const began = performance.now();
      await app.get(`/wait/${ms}`);
      seconds.push((performance.now() - began) / 1000);
    }
    await Promise.all([app.get('/stall/80'), app.get('/call'), app.get('/fail'), app.ask('gc')]);
    await grpc.ask();
  }
  await sleep(2500);
  seconds.sort((a, b) => a - b);

  const route = '{http_route="/wait/:id",http_response_status_code="200"}';
  assert.deepEqual(await classic(`${LATENCY}_count${route}`), [seconds.length]);
  assert.deepEqual(await native(`histogram_count(${LATENCY}${route})`), [seconds.length]);
  for (const quantile of [0.5, 0.9]) {
    const truth = seconds[Math.floor(quantile * seconds.length)];
    const [fromClassic] = await classic(`histogram_quantile(${quantile}, ${LATENCY}_bucket${route})`);
    const [fromNative] = await native(`histogram_quantile(${quantile}, ${LATENCY}${route})`);
    t.diagnostic(`quantile ${quantile}: client ${truth.toFixed(4)}, classic ${fromClassic.toFixed(4)}, native ${fromNative.toFixed(4)}`);
    assertNear(fromClassic, truth, truth / 5, 'classic');
    assertNear(fromNative, truth, truth / 10, 'native');
  }

  const { panels } = JSON.parse(fs.readFileSync(path.join(ROOT, 'deploy/grafana/dashboard.json'), 'utf8'));
  for (const { expr } of panels.flatMap((panel) => panel.targets)) {
    const values = await classic(expr.replaceAll('$service', '.+').replaceAll('$__rate_interval', '1m'));
    // This application has no database, so those queries need only be accepted.
    assert.ok(/db_client/.test(expr) || values.some(Number.isFinite), `no data for ${expr}`);
  }
});

test('increase() sees a first failure, in each of several servers', async (t) => {
  const app = await startStatusApp(t, 'shop');
  const service = await serve(t, ['-p', app.pid, '--max-overhead', '0']);
  const [text, slowText, native] = await Promise.all([
    startPrometheus(t, service, []),
    startPrometheus(t, service, [], '12s'),
    startPrometheus(t, service, ['--enable-feature=native-histograms'], '3s'),
  ]);
  const series = (route, status) => `{http_route="${route}",http_response_status_code="${status}"}`;
  await app.answer(['/pay', 200]);
  await until(async () => (await slowText(`${LATENCY}_count${series('/pay', 200)}`))[0], 'the first request');

  const failures = [['/pay', 500], ['/pay', 503], ['/refund', 500]];
  await app.answer(...failures);
  for (const failure of failures) {
    for (const [query, expression] of [
      [text, `increase(${LATENCY}_count${series(...failure)}[5m])`],
      [slowText, `increase(${LATENCY}_count${series(...failure)}[5m])`],
      [native, `histogram_count(increase(${LATENCY}${series(...failure)}[5m]))`],
    ]) {
      const increase = await until(async () => (await query(expression))[0], expression);
      t.diagnostic(`${expression}: ${increase}`);
      // Prometheus extrapolates, by up to an interval at either end.
      assert.ok(increase >= 1 && increase < 3);
    }
  }
  for (const query of [text, slowText]) assert.deepEqual(await query(`max(resets(${LATENCY}_count[5m]))`), [0]);
});
