// Requests that a process serves, against the client's own counts and clock.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const { test } = require('node:test');
const { withNodeProbes } = require('./lib/addon');
const { LOOKALIKE, byLabels, connect, drops, head, served, startApp, untilOpen } = require('./lib/http');
const { attach } = require('./lib/nodeprof');
const { assertNear, total } = require('./lib/parse');
const { sleep } = require('./lib/process');
const { nameOf } = require('./lib/route_words');

const ONLY_SERVER = ['-e', 'http.server'];
const LAST_CHUNK = '\r\n0\r\n\r\n';
const seconds = (start) => (performance.now() - start) / 1000;

// Every way of framing a message, and what it must be counted as.
async function speakOddly(t, app, kind) {
  const socket = await connect(t, app, kind);
  for (const byte of head('/split/12?secret=1', 'PUT', 'cOnTeNt-LeNgTh:  2\r\n') + 'ab') {
    socket.write(byte);
    await sleep(1);
  }
  await socket.expect('hello');
  await socket.ask(head('/status/200', 'HEAD'), '\r\n\r\n');
  await socket.ask(head('/status/204'), '\r\n\r\n');
  await socket.ask(head('/status/304'), '\r\n\r\n');
  await socket.ask(head('/chunked'), 'Total: 77\r\n\r\n');
  await socket.ask(head('/upload', 'POST', `Expect: 100-continue\r\nContent-Length: ${LOOKALIKE.length}\r\n`), 'Continue');
  await socket.ask(LOOKALIKE, LAST_CHUNK);
  await socket.ask(head('/echo', 'PATCH', 'Transfer-Encoding: chunked\r\n') +
    `${LOOKALIKE.length.toString(16)};x=y\r\n${LOOKALIKE}\r\n`, '/fake');
  await socket.ask('0\r\n\r\n', LAST_CHUNK);
  await socket.ask(head('/upload', 'POST', `Content-Length: ${LOOKALIKE.length * 100_000}\r\n`) +
    LOOKALIKE.repeat(100_000), LAST_CHUNK);
  await socket.ask(head('/large') + head('/cookie', 'PROPFIND', `Cookie: ${'secret'.repeat(2000)}\r\n`));
  await socket.ask(head('http://secret:secret@host/proxied?secret'));
  await socket.ask((head('/status/404') + head('/status/200', 'HEAD') + head('/status/500', 'DELETE')).repeat(100),
    'hello', 200);
  await socket.ask(head('/chat', 'GET', 'Connection: upgrade\r\nUpgrade: echo\r\n'), 'echo\r\n\r\n');
  await socket.ask(LOOKALIKE, 'Fake');
  await once(socket.end(), 'close');

  const closing = await connect(t, app, kind);
  closing.write(head('/close'));
  await once(closing, 'close');
  return {
    'PUT /split/:id 200': 1,
    'HEAD /status/:id 200': 101,
    'GET /status/:id 204': 1,
    'GET /status/:id 304': 1,
    'GET /chunked 200': 1,
    'POST /upload 201': 2,
    'PATCH /echo 200': 1,
    'GET /large 200': 1,
    'PROPFIND /cookie 200': 1,
    'GET /proxied 200': 1,
    'GET /status/:id 404': 100,
    'DELETE /status/:id 500': 100,
    'GET /chat 101': 1,
    'GET /close 200': 1,
  };
}

const times = (counts, factor) => Object.fromEntries(Object.entries(counts).map(([key, n]) => [key, n * factor]));

for (const hasProbes of [false, true]) {
  test(`every framing is followed on every transport, ${hasProbes ? 'with' : 'without'} USDT probes`, async (t) => {
    const app = await startApp(t, hasProbes ? withNodeProbes() : {});
    const nodeprof = await attach(t, app, ONLY_SERVER, { outputs: ['prom', 'jsonl', 'folded'] });
    const [counts] = await Promise.all(['https', 'http', 'http6', 'socketPath'].map((kind) => speakOddly(t, app, kind)));
    await untilOpen(app, 0);
    if (hasProbes) assert.notDeepEqual(await app.command('semaphores'), []);
    const { metrics, events, file, stdout } = await nodeprof.stop();

    const each = total(Object.values(counts));
    assert.deepEqual(served(metrics, { url_scheme: 'http' }), times(counts, 3));
    assert.deepEqual(served(metrics, { url_scheme: 'https' }), counts);
    assert.equal(metrics.sum('nodeprof_http_server_requests_total'), 4 * each);
    assert.equal(metrics.sum('nodeprof_http_queue_seconds_count'), 3 * each);
    assert.deepEqual(drops(metrics), { http_arrival_unknown: each });
    assert.equal(events.filter((event) => event.event === 'http.server').length, 4 * each);
    assert.equal(metrics.sumOrZero('nodeprof_probe_up', { event: 'http.server', hook: 'usdt' }), Number(hasProbes));
    for (const text of [stdout, ...['prom', 'jsonl', 'folded'].map((name) => fs.readFileSync(file(name), 'utf8'))]) {
      assert.doesNotMatch(text, /secret|fake/);
    }
  });
}

test('the quick path counts as the general one does, and hands it all that is odd', async (t) => {
  const app = await startApp(t);
  const nodeprof = await attach(t, app);
  const socket = await connect(t, app);
  const rounds = 3;
  let counts;
  for (let i = 0; i < rounds; i++) {
    counts = await speakOddly(t, app, 'http');
    for (const path of [`/users/${i}`, '/status/200', '/status/500']) await socket.ask(head(path));
    await socket.ask(head('/status/200', 'GET', `Content-Length: ${LOOKALIKE.length}\r\n`));
    await socket.ask(LOOKALIKE + head('/status/200'));
    await socket.ask(head('/status/200') + head('/status/500'), 'hello', 2);
  }
  await untilOpen(app, 1);
  const own = await app.command('sockets');
  const { metrics } = await nodeprof.stop();

  counts = times({ ...counts, 'GET /users/:id 200': 1, 'GET /status/:id 200': 4, 'GET /status/:id 500': 2 }, rounds);
  assert.deepEqual(served(metrics), counts);
  for (const name of ['nodeprof_http_server_requests_total', 'nodeprof_http_queue_seconds_count']) {
    assert.equal(metrics.sum(name), total(Object.values(counts)));
  }
  assert.deepEqual(byLabels(metrics, 'nodeprof_net_bytes_total', ['direction']), { sent: own.sent, received: own.received });
  assert.deepEqual(drops(metrics), {});
});

test('hang-ups, other protocols, and connections from before attach', async (t) => {
  const app = await startApp(t);
  const [idle, secure, uploading, waiting] =
    await Promise.all(['http', 'https', 'http', 'http'].map((kind) => connect(t, app, kind)));
  await Promise.all([idle, secure].map((socket) => socket.ask(head('/before'))));
  await uploading.ask(head('/echo', 'POST', `Content-Length: ${8 + LOOKALIKE.length}\r\n`) + 'body', 'body');
  await waiting.ask(head('/upload', 'POST', 'Expect: 100-continue\r\nContent-Length: 4\r\n'), 'Continue');
  const nodeprof = await attach(t, app, ONLY_SERVER, { outputs: ['prom', 'jsonl'] });

  await uploading.ask('more', 'more');
  await uploading.ask(LOOKALIKE, LAST_CHUNK);
  await waiting.ask('body', LAST_CHUNK);
  for (const socket of [idle, secure, uploading, waiting]) await socket.ask(head('/after'));

  const [echoed, greeted, impatient, cut] =
    await Promise.all(['echo', 'echo', 'http', 'http'].map((kind) => connect(t, app, kind)));
  await echoed.ask(LOOKALIKE, '/fake');
  await greeted.ask('hello');
  await greeted.ask(`${LOOKALIKE}HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n`, 'OK');
  impatient.end(head('/never'));
  await cut.ask(head('/slow/60000'), 'first');
  cut.destroy();
  await untilOpen(app, 6);
  const { metrics, events } = await nodeprof.stop();

  assert.deepEqual(served(metrics), { 'GET /after 200': 4 });
  assert.equal(metrics.sum('nodeprof_http_server_requests_total'), 6);
  assert.equal(drops(metrics).http_request_not_seen, 1);
  assert.deepEqual(events.filter((event) => event.aborted).map((event) => [event.route, event.status]).sort(),
    [['/never', undefined], ['/slow/:id', 200]]);
});

test('a request that waits for a stall is timed as its client times it', async (t) => {
  const app = await startApp(t);
  const [staller, kept, keptSecure] = await Promise.all(['http', 'http', 'https'].map((kind) => connect(t, app, kind)));
  await Promise.all([kept, keptSecure].map((socket) => socket.ask(head('/warm'))));
  const nodeprof = await attach(t, app, ['-e', 'stall,http.server'], { outputs: ['jsonl', 'prom', 'json'] });

  const felt = {};
  async function time(route, socket) {
    const start = performance.now();
    await (socket ?? await connect(t, app, route.slice(1))).ask(head(route));
    felt[route] = seconds(start);
  }
  await staller.ask(head('/stall/2000'), 'stalling');
  await sleep(100);
  await Promise.all([time('/kept', kept), time('/kept-secure', keptSecure), time('/http'), time('/https')]);
  const start = performance.now();
  await kept.ask(head('/slow/300'), LAST_CHUNK);
  const slowFelt = seconds(start);
  await app.command('settle');
  const { events, metrics, file } = await nodeprof.stop();

  const line = (route) => events.find((event) => event.event === 'http.server' && event.route === route);
  for (const [route, duration] of Object.entries(felt)) {
    assertNear(line(route).duration_seconds, duration, duration * 0.1, `duration of ${route}`);
    assertNear(line(route).queue_seconds, duration, duration * 0.2, `queue time of ${route}`);
    assertNear(metrics.sum('nodeprof_route_queue_seconds_total', { http_route: route }), duration, duration * 0.2, route);
  }
  // The route that made the others wait did not wait itself.
  const { findings } = JSON.parse(fs.readFileSync(file('json'), 'utf8'));
  const queuedShare = (route) => findings.find((found) => found.rule === 'slow_route' && found.route === route).queued_share ?? 0;
  assert.ok(queuedShare('/kept') > 0.8 && queuedShare('/stall/:id') < 0.2);
  assert.ok(line('/slow/:id').duration_seconds > 0.29 && line('/slow/:id').duration_seconds < slowFelt + 0.1);
  const delayed = events.filter((event) => event.event === 'stall').flatMap((stall) => stall.delayed ?? []);
  for (const route of Object.keys(felt)) assert.ok(delayed.some((request) => request.route === route), route);
});

test('a response ends when a slow client has taken it, over TLS too', async (t) => {
  const app = await startApp(t);
  const nodeprof = await attach(t, app, ONLY_SERVER);
  await Promise.all(['http', 'https'].map(async (kind) => {
    const socket = await connect(t, app, kind);
    await socket.ask(head('/large'), '200 OK');
    socket.pause();
    await sleep(500);
    await socket.resume().ask(head('/'));
  }));
  await app.command('settle');
  const { metrics } = await nodeprof.stop();
  for (const scheme of ['http', 'https']) {
    const labels = { http_route: '/large', url_scheme: scheme };
    assert.ok(metrics.sum('http_server_request_duration_seconds_sum', labels) > 0.49, scheme);
  }
});

test('100,000 distinct URLs are all counted, in a bounded number of series', async (t) => {
  const app = await startApp(t);
  const nodeprof = await attach(t, app, [...ONLY_SERVER, '--route', '/files/:owner/*', '--route', '/v/2/{thing}']);
  const socket = await connect(t, app);
  async function request(count, target) {
    for (let sent = 0; sent < count; sent += 500) {
      const heads = Array.from({ length: 500 }, (_, i) => head(`${target(sent + i)}?secret=${i}`));
      await socket.ask(heads.join(''), 'hello', 500);
    }
  }
  await request(89_000, (i) => `/users/name${i + 1000}/posts`);
  await request(1000, (i) => `/tags/${nameOf(i % 400)}`);
  await request(500, (i) => `/files/name${i}/a/${'b'.repeat(i)}`);
  await request(500, (i) => `/v/2/thing${i}`);
  await request(500, (i) => `/keys/${String(i).padStart(8, 'a')}-0000-4000-8000-0123456789ab/${'f'.repeat(16)}${i}`);
  await request(8500, (i) => `/grid/${nameOf(i % 90)}/${nameOf(Math.floor(i / 90))}`);
  await app.command('settle');
  const { metrics, file } = await nodeprof.stop();

  const counts = served(metrics);
  assert.equal(total(Object.values(counts)), 100_000);
  assert.equal(counts['GET /users/:id/posts 200'], 89_000);
  assert.equal(counts['GET /tags/:id 200'], 1000);
  for (const route of ['/files/:owner/*', '/v/2/{thing}', '/keys/:id/:id']) assert.equal(counts[`GET ${route} 200`], 500);
  assert.equal(Object.keys(counts).length, 1000 - 100 + ['two', 'patterns', '_OTHER'].length, '100 tags were folded');
  assert.deepEqual(drops(metrics), { http_route_overflow: counts['GET _OTHER 200'] });
  assert.doesNotMatch(fs.readFileSync(file('prom'), 'utf8'), /secret/);
});

test('CPU samples carry the route of the running handler, and not of the last one', async (t) => {
  const app = await startApp(t);
  const nodeprof = await attach(t, app, ['-e', 'cpu,http.server', '-F', '499']);
  for (const kind of ['http', 'https']) {
    const socket = await connect(t, app, kind);
    for (let i = 0; i < 10; i++) {
      await socket.ask(head('/burn/30'), '\r\n\r\n');
      await socket.ask(head('/later/30'), '\r\n\r\n');
    }
  }
  const { stdout } = await nodeprof.stop();
  // A route with no sample has no row.
  const share = (route) => Number(stdout.match(new RegExp(`([\\d.]+)%\\s+${route}`))?.[1] ?? 0);
  assert.ok(share('GET /burn/:id') > 20, stdout);
  assert.ok(share('not attributed') > 20, stdout);
  assert.ok(share('GET /later/:id') < share('GET /burn/:id') / 4, stdout);
});
