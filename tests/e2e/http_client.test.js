// Requests that a process makes, and its connections, against its own counts and clock.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const net = require('node:net');
const { test } = require('node:test');
const { byLabels, connect, drops, head, requested, served, startApp, untilOpen } = require('./lib/http');
const { attach } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { assertNear, total, weigh } = require('./lib/parse');
const { scratch, start } = require('./lib/process');

const BOTH_SIDES = ['-e', 'http.server,http.client'];

const mixture = (origin) => [
  { url: `${origin}/status/200?secret` },
  { url: `${origin}/status/404`, method: 'DELETE' },
  { url: `${origin}/empty/304` },
  { url: `${origin}/chunked` },
  { url: `${origin}/upload`, method: 'POST', body: 'GET /fake HTTP/1.1\r\n\r\n'.repeat(10) },
];

function addTo(sums, counts) {
  for (const [key, count] of Object.entries(counts)) sums[key] = (sums[key] ?? 0) + count;
}

const SCHEMES = { https: 'https', http: 'http', h2: 'https', h2c: 'http' };

// The app calls itself, so each request is counted once on each side. `plan` gives, for each of its
// servers, how many requests each client makes.
async function checkBothSides(t, node, plan) {
  const app = await startApp(t, { node });
  const nodeprof = await attach(t, app, BOTH_SIDES);
  const byServer = {};
  const byScheme = { http: {}, https: {} };
  for (const [server, counts] of Object.entries(plan)) {
    const origin = `${SCHEMES[server]}://127.0.0.1:${app.ready[server]}`;
    const rare = [{ url: `${origin}/close` }, { url: `${origin}/empty/200`, method: 'HEAD' }];
    const sums = (byServer[server] = {});
    for (const [client, count] of Object.entries(counts)) {
      addTo(sums, await app.command('call', { client, requests: mixture(origin), count, parallel: 4 }));
      addTo(sums, await app.command('call', { client, requests: rare }));
    }
    addTo(byScheme[SCHEMES[server]], sums);
  }
  const { metrics } = await nodeprof.stop();

  for (const [server, sums] of Object.entries(byServer)) {
    assert.deepEqual(requested(metrics, { server_address: '127.0.0.1', server_port: app.ready[server] }), sums, server);
  }
  for (const [scheme, sums] of Object.entries(byScheme)) {
    assert.deepEqual(byLabels(metrics, 'http_server_request_duration_seconds_count',
      ['http_request_method', 'http_response_status_code'], { url_scheme: scheme }), sums);
  }
  assert.deepEqual(Object.keys(byLabels(metrics, 'http_server_request_duration_seconds_count', ['http_route'])).sort(),
    ['/chunked', '/close', '/empty/:id', '/status/:id', '/upload']);
  const all = total(Object.values(byServer).flatMap(Object.values));
  assert.equal(metrics.sum('nodeprof_http_client_requests_total'), all);
  assert.equal(metrics.sum('nodeprof_http_server_requests_total'), all);
  assert.deepEqual(drops(metrics), {});
}

// `make test-http-volume` sets this.
const VOLUME = Number(process.env.HTTP_REQUESTS ?? 25);

for (const node of matrix) {
  test(`every protocol is exact as client and as server on ${node.name}`, (t) => {
    const http1 = { request: VOLUME, [node.major >= 18 ? 'fetch' : 'undici']: VOLUME };
    return checkBothSides(t, node, { https: http1, http: http1, h2: { http2: VOLUME, request: 5 }, h2c: { http2: VOLUME } });
  });
}

test('a client\'s lines name the peer, and its stacks the caller', async (t) => {
  const peer = await startApp(t);
  const app = await startApp(t, { peer });
  const { h2, http6, https, socketPath } = peer.ready;
  const callHttp2 = () => app.command('call', { client: 'http2', requests: [{ url: `https://127.0.0.1:${h2}/` }] });
  await callHttp2();
  const nodeprof = await attach(t, app, ['-e', 'http.client'], { outputs: ['prom', 'jsonl', 'folded'] });
  const requests = [
    { url: `http://[::1]:${http6}/slow/200` },
    { url: `https://127.0.0.1:${https}/status/503`, method: 'PUT' },
    { url: 'http://localhost/', socketPath },
  ];
  await app.command('call', { client: 'request', requests, count: 6 });
  await callHttp2();
  const { metrics, events, stacks } = await nodeprof.stop();

  const lines = [
    ['http.client', 'GET', 200, 'http', '::1', http6],
    ['http.client', 'PUT', 503, 'https', '127.0.0.1', https],
    ['http.client', 'GET', 200, 'http', socketPath, undefined],
  ];
  assert.deepEqual(events.map((e) => [e.event, e.method, e.status, e.scheme, e.server_address, e.server_port]),
    [...lines, ...lines, ['http.client', 'GET', 200, 'https', '127.0.0.1', h2]]);
  assert.ok(events[0].duration_seconds > 0.1);
  assert.deepEqual(requested(metrics, { server_address: socketPath }), { 'GET 200': 2 });
  assert.deepEqual(served(metrics), {});
  assert.equal(weigh(stacks), 7);
  assert.equal(weigh(stacks, /^callUpstream /), 7);
});

test('a process that has served plain HTTP gets the TLS hooks back at its first handshake', async (t) => {
  const app = await startApp(t);
  const nodeprof = await attach(t, app, ['-e', 'http.server']);
  const plain = await connect(t, app);
  for (let i = 0; i < 200; i++) await plain.ask(head('/'));
  const secure = await connect(t, app, 'https');
  await secure.ask(head('/slow/1000'), 'last');
  for (let i = 0; i < 10; i++) await secure.ask(head('/'));
  await app.command('settle');
  const { metrics } = await nodeprof.stop();

  const counts = served(metrics, { url_scheme: 'https' });
  assert.equal(counts['GET / 200'], 10);
  assert.equal((counts['GET /slow/:id 200'] ?? 0) + (drops(metrics).http_request_not_seen ?? 0), 1);
});

async function startRedis(t) {
  const placeholder = net.createServer().listen(0, '127.0.0.1');
  await once(placeholder, 'listening');
  const { port } = placeholder.address();
  await once(placeholder.close(), 'close');
  await start(t, 'redis-server', ['--port', port, '--bind', '127.0.0.1', '--save', ''], { cwd: scratch(t) })
    .waitFor(/Ready to accept/);
  return port;
}

test('net counts connections and bytes as the sockets do, and shows a slow Redis', async (t) => {
  const [app, port] = await Promise.all([startApp(t), startRedis(t)]);
  const older = await Promise.all(['http', 'http', 'http6', 'echo'].map((kind) => connect(t, app, kind)));
  await untilOpen(app, 4);
  const nodeprof = await attach(t, app, ['-e', 'net'], { outputs: ['prom', 'jsonl', 'folded'] });

  await app.command('repeat', 'x'.repeat(100_000));
  const newer = await Promise.all(['http', 'http6', 'echo'].map((kind) => connect(t, app, kind)));
  await older[0].ask(head('/large') + head('/'));
  await newer[2].ask(`${'x'.repeat(100_000)}hello`);
  for (const socket of [older[1], older[3], newer[0]]) socket.end();
  const waits = await app.command('talk', { port, messages: ['PING\r\n', 'BLPOP nothing 1\r\n', 'PING\r\n'] });
  await untilOpen(app, 4);
  const own = await app.command('sockets');
  const { metrics, events, stacks } = await nodeprof.stop();

  assert.deepEqual(byLabels(metrics, 'nodeprof_connections_opened_total', ['role']), { server: 3, client: 1 });
  assert.deepEqual(byLabels(metrics, 'nodeprof_connections_closed_total', ['role']), { server: 3, client: 1 });
  assert.equal(metrics.sum('nodeprof_server_connections'), 4);
  assert.deepEqual(byLabels(metrics, 'nodeprof_net_bytes_total', ['direction']), { sent: own.sent, received: own.received });
  // The other commands and their answers add a little.
  for (const direction of ['sent', 'received']) {
    assertNear(metrics.sum('nodeprof_pipe_bytes_total', { direction }), 105_000, 5000, `piped bytes ${direction}`);
  }

  const redis = { server_address: '127.0.0.1', server_port: port };
  assert.equal(metrics.sum('nodeprof_peer_wait_seconds_count'), 3);
  assertNear(metrics.sum('nodeprof_peer_wait_seconds_sum', redis), total(waits), total(waits) * 0.2, 'wait for Redis');
  const line = events.find((event) => event.role === 'client');
  assert.deepEqual([line.peer_port, line.sent_bytes], [port, 29]);
  assert.equal(weigh(stacks), 4);
  assert.equal(weigh(stacks, /^talk /), 1);
});
