// `make check-prometheus`: a real Prometheus scrapes the service under load, as text and with
// native histograms. Quantiles must agree with the client's clock, and the dashboard must have data.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const { test } = require('node:test');
const { assertNear } = require('../e2e/lib/parse');
const { ROOT, scratch, sleep, start, until } = require('../e2e/lib/process');
const { request, serve, startApp } = require('../e2e/lib/service');

const LATENCY = 'http_server_request_duration_seconds';

async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

// Resolves to a function from a query to its values.
async function startPrometheus(t, service, flags) {
  const directory = scratch(t);
  const port = await freePort();
  fs.cpSync(path.join(ROOT, 'deploy/prometheus'), directory, { recursive: true });
  const config = path.join(directory, 'prometheus.yml');
  fs.writeFileSync(config, fs.readFileSync(config, 'utf8').replace('19464', service.port()).replaceAll('15s', '1s'));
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
  const service = await serve(t, ['-p', app.pid, '--max-overhead', '0']);
  const [classic, native] = await Promise.all([[], ['--enable-feature=native-histograms']].map((flags) => startPrometheus(t, service, flags)));

  const seconds = [];
  for (let round = 0; round < 4; round++) {
    for (let ms = 20; ms < 70; ms++) {
      const began = performance.now();
      await app.get(`/wait/${ms}`);
      seconds.push((performance.now() - began) / 1000);
    }
    await Promise.all([app.get('/stall/80'), app.get('/call'), app.ask('gc')]);
  }
  await sleep(2500);
  seconds.sort((a, b) => a - b);

  const route = '{http_route="/wait/:id"}';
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
    assert.ok(values.some(Number.isFinite), `no data for ${expr}`);
  }
});
