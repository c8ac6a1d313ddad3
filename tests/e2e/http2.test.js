// HTTP/2 as a server, against the client's own counts and clock.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http2 = require('node:http2');
const { test } = require('node:test');
const { connect, drops, head, openHttp2, origin, served, startApp, untilOpen } = require('./lib/http');
const { attach } = require('./lib/nodeprof');
const { assertNear, weigh } = require('./lib/parse');
const { sleep, start } = require('./lib/process');

test('10,000 requests from h2load are counted exactly, with and without TLS', async (t) => {
  const app = await startApp(t);
  const nodeprof = await attach(t, app, ['-e', 'http.server']);
  for (const kind of ['h2', 'h2c']) {
    const urls = ['/users/7?secret', '/status/404'].map((path) => origin(app, kind) + path);
    const { stdout } = await start(t, 'h2load', ['-n', 5000, '-c', 2, '-m', 20, ...urls]).wait();
    assert.match(stdout, /2500 2xx, 0 3xx, 2500 4xx/);
  }
  const { metrics, file } = await nodeprof.stop();

  for (const scheme of ['https', 'http']) {
    assert.deepEqual(served(metrics, { url_scheme: scheme }), { 'GET /users/:id 200': 2500, 'GET /status/:id 404': 2500 });
  }
  assert.equal(metrics.sum('nodeprof_http_server_requests_total'), 10_000);
  assert.deepEqual(drops(metrics), {});
  assert.doesNotMatch(fs.readFileSync(file('prom'), 'utf8'), /secret/);
});

test('older sessions, resets, hang-ups and a stall, and who wrote each response', async (t) => {
  const app = await startApp(t);
  const [older, cut] = [openHttp2(t, app, 'h2'), openHttp2(t, app, 'h2c')];
  await older.get('/kept');
  const staller = await connect(t, app);
  const nodeprof = await attach(t, app, ['-e', 'http.server,stall'], { outputs: ['prom', 'jsonl', 'folded'] });

  const upload = older.begin('/upload', { ':method': 'POST', expect: '100-continue' });
  await once(upload, 'continue');
  await once(upload.end('x'.repeat(200_000)).resume(), 'end');
  const [reset, lost] = [older, cut].map((session) => session.begin('/slow/60000'));
  await Promise.all([reset, lost].map((stream) => once(stream, 'data')));
  reset.close(http2.constants.NGHTTP2_CANCEL);
  cut.destroy();
  await untilOpen(app, 2);

  await staller.ask(head('/stall/1500'), 'stalling');
  await sleep(100);
  const felt = {};
  await Promise.all([['/kept', older], ['/new', openHttp2(t, app, 'h2')]].map(async ([path, session]) => {
    const begin = performance.now();
    await session.get(path);
    felt[path] = (performance.now() - begin) / 1000;
  }));
  await app.command('settle');
  const { metrics, events, stacks } = await nodeprof.stop();

  assert.deepEqual(served(metrics, { url_scheme: 'https' }), { 'POST /upload 201': 1, 'GET /kept 200': 1, 'GET /new 200': 1 });
  assert.equal(metrics.sum('nodeprof_http_server_requests_total'), 6);
  assert.deepEqual(events.filter((event) => event.aborted).map((event) => event.scheme).sort(), ['http', 'https']);
  const delayed = events.filter((event) => event.event === 'stall').flatMap((stall) => stall.delayed ?? []);
  for (const [path, duration] of Object.entries(felt)) {
    const line = events.find((event) => event.event === 'http.server' && event.route === path);
    assertNear(line.duration_seconds, duration, duration * 0.15, `duration of ${path}`);
    assert.ok(delayed.some((request) => request.route === path), path);
  }
  assert.equal(weigh(stacks, /^answerPlainly /), 2);
});
