// Requests and calls that do not end well, or wait on purpose, against what their clients saw.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const { test } = require('node:test');
const { byLabels, connect, drops, head, openHttp2, requested, served, startApp, untilOpen } = require('./lib/http');
const { attach } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { assertNear } = require('./lib/parse');
const { sleep, start, until } = require('./lib/process');
const { nameOf } = require('./lib/route_words');
const { freePort, serve } = require('./lib/service');

const ROUTE = ['http_request_method', 'http_route'];
const UPGRADE = 'Connection: upgrade\r\nUpgrade: websocket\r\n';
// With a mask of zeroes, as a client may send them.
const [MESSAGE, PONG] = [[0x81, 0x82, 0, 0, 0, 0, 104, 105], [0x8a, 0x80, 0, 0, 0, 0]].map((bytes) => Buffer.from(bytes));
const PING = Buffer.from([0x89, 0]);

const unanswered = (metrics, filter) => byLabels(metrics, 'nodeprof_http_server_unanswered_total', ROUTE, filter);
const findingsOf = ({ file }, rule) => JSON.parse(fs.readFileSync(file('json'), 'utf8')).findings.filter((each) => each.rule === rule);
const seconds = (since) => (performance.now() - since) / 1000;

test('requests are in flight until they are abandoned, on every protocol', async (t) => {
  const app = await startApp(t);
  const service = await serve(t, ['-p', app.pid]);
  const before = performance.now();
  const sockets = await Promise.all(['http', 'http', 'https', 'socketPath'].map((kind) => connect(t, app, kind)));
  const session = openHttp2(t, app, 'h2');
  for (const socket of sockets) socket.write(head('/never'));
  sockets[0].write(head('/never', 'POST'));
  const streams = [session.begin('/never'), session.begin('/never')];
  await (await connect(t, app)).ask(head('/events'), 'first');

  let metrics;
  const waiting = () => byLabels(metrics, 'nodeprof_http_server_waiting_requests', ROUTE);
  await until(async () => ((metrics = await service.metrics()), waiting()['GET /never'] === 6 && waiting()['POST /never']), 'all to wait');
  assert.deepEqual(waiting(), { 'GET /never': 6, 'POST /never': 1 });
  assert.deepEqual(byLabels(metrics, 'http_server_active_requests', ['held']), { '': 7, true: 1 });
  const oldest = metrics.sum('nodeprof_http_server_oldest_request_seconds');
  assert.ok(oldest >= 2 && oldest <= seconds(before), `${oldest} s`);

  for (const socket of sockets) socket.destroy();
  streams[0].close(8);
  session.destroy();
  await until(async () => ((metrics = await service.metrics()), unanswered(metrics)['GET /never'] === 6), 'all to be abandoned');
  metrics = await service.metrics();
  assert.deepEqual(unanswered(metrics), { 'GET /never': 6, 'POST /never': 1 });
  assert.deepEqual(byLabels(metrics, 'http_server_active_requests', ['held']), { '': 0, true: 1 });
  assert.equal(metrics.sum('nodeprof_http_server_oldest_request_seconds'), 0);
  assert.equal(metrics.sumOrZero('nodeprof_http_server_waiting_requests'), 0);
});

test('the requests that a process takes with it are unanswered, on over a thousand connections', async (t) => {
  const app = await startApp(t);
  const nodeprof = await attach(t, app);
  for (let i = 0; i < 1100; i++) (await connect(t, app)).on('error', () => {}).write(head('/never'));
  await (await connect(t, app)).on('error', () => {}).ask(head('/slow/60000'), 'first');
  await app.kill('SIGKILL');
  assert.deepEqual(unanswered((await nodeprof.finish()).metrics), { 'GET /never': 1100, 'GET /slow/:id': 1 });
});

test('a stall\'s victims: reset unread, given up on, and WebSocket messages', async (t) => {
  const app = await startApp(t);
  const older = await connect(t, app);
  await older.ask(head('/chat', 'GET', UPGRADE), 'echo\r\n\r\n');
  const nodeprof = await attach(t, app, [], { outputs: ['prom', 'jsonl', 'json'] });
  const [staller, newer, leaver, ...kept] =
    await Promise.all(['http', 'http', 'http', 'impatient', 'impatient', 'impatient'].map((kind) => connect(t, app, kind)));
  await newer.ask(head('/chat', 'GET', UPGRADE), 'echo\r\n\r\n');
  await older.ask(MESSAGE, 'Fake');
  await Promise.all(kept.map((socket) => socket.ask(head('/item'))));

  await staller.ask(head('/stall/1600'), 'stalling');
  await sleep(100);
  const errors = Promise.all(kept.map(async (socket) => (await once(socket, 'error'))[0].code));
  for (const socket of kept) socket.write(head('/item'));
  newer.write(Buffer.concat([MESSAGE, PONG, MESSAGE]));
  older.write(MESSAGE);
  leaver.write(head('/left'), () => leaver.destroy());
  assert.deepEqual(await errors, Array(3).fill('ECONNRESET'));
  await Promise.all([older, newer].map((socket) => socket.expect('Fake')));
  await app.command('settle');
  const result = await nodeprof.stop();

  assert.deepEqual(unanswered(result.metrics), { '_OTHER _OTHER': 3, 'GET /left': 1 });
  const stall = result.events.find((event) => event.event === 'stall' && event.duration_seconds > 1.5);
  assert.deepEqual([stall.delayed_count, stall.unanswered_count, stall.message_count], [7, 3, 3]);
  assert.deepEqual(byLabels(result.metrics, 'nodeprof_websocket_delayed_messages_total', ['http_route']), { '/chat': 2, _OTHER: 1 });
  assert.match(findingsOf(result, 'stall')[0].text, /delayed 4 requests and 3 WebSocket messages[^]*3 of them were never answered/);
  assert.equal(findingsOf(result, 'unanswered_requests')[0].count, 3);
});

test('requests that pile up on one connection each keep their own arrival', async (t) => {
  const app = await startApp(t);
  const [staller, plain, secure] = await Promise.all(['http', 'http', 'https'].map((kind) => connect(t, app, kind)));
  const sessions = ['h2c', 'h2'].map((kind) => openHttp2(t, app, kind));
  const nodeprof = await attach(t, app, ['-e', 'http.server'], { outputs: ['jsonl'] });
  await Promise.all([plain.ask(head('/')), secure.ask(head('/')), ...sessions.map((session) => session.get('/'))]);

  await staller.ask(head('/stall/1500'), 'stalling');
  const sent = {};
  const answers = [];
  for (const turn of ['first', 'second', 'third']) {
    await sleep(300);
    [plain, secure, ...sessions].forEach((client, i) => {
      const path = `/${turn}/${nameOf(i)}`;
      sent[path] = performance.now();
      if (client.get) answers.push(client.get(path));
      else client.write(head(path));
    });
  }
  await Promise.all([plain.expect('hello', 3), secure.expect('hello', 3), ...answers]);
  const answered = performance.now();
  await app.command('settle');
  const { events } = await nodeprof.stop();

  for (const [path, time] of Object.entries(sent)) {
    assertNear(events.find((event) => event.route === path).duration_seconds, (answered - time) / 1000, 0.1, path);
  }
});

test('calls that fail are counted by peer and cause', { concurrency: true }, async (t) => {
  const peer = await startApp(t);
  const rude = net.createServer((socket) => socket.on('data', () => socket.resetAndDestroy())).listen(0, '127.0.0.1');
  t.after(() => rude.close());
  const [gone, port] = [await freePort(), peer.ready.http];
  // By the peer that each is for. A name with an empty label is refused without asking any server.
  const attempts = [
    [`127.0.0.1 ${gone}`, { url: `http://127.0.0.1:${gone}/` }],
    [`127.0.0.1 ${rude.address().port}`, { url: `http://127.0.0.1:${rude.address().port}/` }],
    [`127.0.0.1 ${rude.address().port}`, { connect: { host: '127.0.0.1', port: rude.address().port } }],
    [`localhost ${gone}`, { connect: { host: 'localhost', port: gone, family: 4 } }],
    [`localhost ${peer.ready.echo}`, { connect: { host: 'localhost', port: peer.ready.echo, family: 4 } }],
    ['no..such ', { connect: { host: 'no..such', port } }],
    [`billing.test ${port}`, { url: `http://127.0.0.1:${port}/reset`, headers: { host: 'Billing.test:81' } }],
    [`stock.test ${port}`, { url: `http://127.0.0.1:${port}/never`, headers: { host: 'stock.test' }, patience: 300 }],
    [`stock.test ${port}`, { url: `http://127.0.0.1:${port}/status/503`, headers: { host: 'stock.test' } }],
  ];
  // Its first address refuses, and its second answers.
  const fallback = [`dual.test ${port}`, { url: `http://dual.test:${port}/`, addresses: ['::1', '127.0.0.1'] }];

  for (const node of matrix) {
    await t.test(node.name, async (t) => {
      const app = await startApp(t, { node, peer });
      const nodeprof = await attach(t, app, [], { outputs: ['prom', 'json'] });
      const expected = {};
      for (const [name, options] of node.major >= 20 ? [...attempts, fallback] : attempts) {
        const outcome = await app.command('attempt', options);
        if (/^E/.test(outcome)) expected[`${name} ${outcome}`] = (expected[`${name} ${outcome}`] ?? 0) + 1;
      }
      const result = await nodeprof.stop();

      assert.equal(Object.keys(expected).length, 6);
      assert.deepEqual(byLabels(result.metrics, 'nodeprof_client_failures_total', ['server_address', 'server_port', 'error_type']), expected);
      assert.deepEqual(requested(result.metrics, { server_address: 'stock.test' }), { 'GET 503': 1 });
      assert.equal(result.metrics.sum('nodeprof_peer_wait_seconds_count', { server_address: 'localhost', server_port: peer.ready.echo }), 1);
      const stock = findingsOf(result, 'failed_calls').find((finding) => finding.server_address === 'stock.test');
      assert.deepEqual([stock.count, stock.out_of], [2, 2]);
    });
  }
});

test('what waits on purpose is held, and is no finding', async (t) => {
  const heart = net.createServer((socket) => socket.once('data', () => {
    socket.write('HTTP/1.1 101 Switching Protocols\r\n\r\n');
    socket.on('data', () => setTimeout(() => socket.write(PING), 300)).on('error', () => {});
  })).listen(0, '127.0.0.1');
  t.after(() => heart.close());
  const app = await startApp(t);
  const nodeprof = await attach(t, app, ['--held', '/wait/:ms/feed'], { outputs: ['prom', 'json'] });
  const paths = ['/wait/300/feed', '/wait/300/?EIO=4&transport=polling'];
  const session = openHttp2(t, app, 'h2');
  const streams = await Promise.all(['http', 'https'].map((kind) => connect(t, app, kind)));
  const stream = session.begin('/events');
  await Promise.all([
    once(stream, 'data'),
    ...streams.map((socket) => socket.ask(head('/events'), 'first')),
    ...paths.map(async (path) => (await connect(t, app)).ask(head(path))),
    ...paths.map((path) => session.get(path)),
  ]);
  await app.command('talk', { port: heart.address().port, messages: [head('/', 'GET', UPGRADE), 'pong', 'pong'] });
  await app.command('attempt', { url: `http://127.0.0.1:${app.ready.http}${paths[1]}` });
  for (const socket of [...streams, session]) socket.destroy();
  await untilOpen(app, 2);
  const result = await nodeprof.stop();

  const held = { 'GET /events 200': 3, 'GET /wait/:ms/feed 200': 2, 'GET /wait/:id/ 200': 3 };
  assert.deepEqual(served(result.metrics, { held: 'true' }), held);
  assert.deepEqual(served(result.metrics), held);
  assert.deepEqual(requested(result.metrics, { held: 'true' }), { 'GET 200': 1 });
  assert.equal(result.metrics.sum('nodeprof_peer_wait_seconds_count', { held: 'true' }), 3);
  for (const rule of ['slow_route', 'slow_call', 'unanswered_requests', 'failed_calls']) assert.deepEqual(findingsOf(result, rule), []);
  assert.match(result.stdout, /Requests held open on purpose/);
});

test('routes survive a scanner and a proxy, and other traffic is owned up to', async (t) => {
  const app = await startApp(t);
  const older = await connect(t, app);
  await older.ask(head('/events'), 'first');
  const nodeprof = await attach(t, app, [], { outputs: ['prom', 'json'] });
  await app.command('publish');
  await older.expect('next');
  older.destroy();
  await untilOpen(app, 0);
  const scanner = await connect(t, app);
  const names = Array.from({ length: 1200 }, (_, i) => `/status/404/${nameOf(i % 400)}/${nameOf(Math.floor(i / 400))}`);
  for (let i = 0; i < names.length; i += 200) await scanner.ask(names.slice(i, i + 200).map((path) => head(path)).join(''), 'hello', 200);
  const proxy = await connect(t, app, 'proxied');
  await proxy.ask(`PROXY TCP4 192.0.2.1 192.0.2.2 56324 80\r\n${head('/status/200/users')}`);
  await proxy.ask(head('/status/200/health'));
  await (await connect(t, app, 'echo')).ask('\x10\x04MQTT hello');
  const result = await nodeprof.stop();

  assert.deepEqual(served(result.metrics, { http_response_status_code: 200 }), { 'GET /status/:id/users 200': 1, 'GET /status/:id/health 200': 1 });
  const missing = served(result.metrics, { http_response_status_code: 404 });
  assert.deepEqual([Object.keys(missing).length, missing['GET _OTHER 404']], [51, 1150]);
  assert.deepEqual(drops(result.metrics), { http_route_not_found: 1150, http_not_understood: 1 });
  assert.equal(findingsOf(result, 'not_measured')[0].missing, 'traffic');
});

test('over its budget the service counts on, weights its histograms, and recovers', async (t) => {
  const app = await startApp(t);
  const service = await serve(t, ['-p', app.pid, '--max-overhead', 0.6]);
  const ratio = async () => (await service.metrics()).sum('nodeprof_measured_ratio', { event: 'http.server' });
  const urls = ['/status/200', '/status/500'].map((path) => `http://127.0.0.1:${app.ready.http}${path}`);
  assert.equal(await ratio(), 1);
  let sent = 0;
  await until(async () => {
    const { stdout } = await start(t, 'h2load', ['--h1', '-n', 40_000, '-c', 20, ...urls]).wait();
    assert.match(stdout, /20000 2xx, 0 3xx, 0 4xx, 20000 5xx/);
    sent += 40_000;
    return await ratio() < 0.1;
  }, 'the thinnest step');
  await app.command('settle');

  const metrics = await service.metrics();
  assert.equal(metrics.sum('nodeprof_http_server_requests_total'), sent);
  assertNear(metrics.sum('http_server_request_duration_seconds_count'), sent, sent * 0.02, 'the histogram\'s count');
  assertNear(served(metrics)['GET /status/:id 500'], sent / 2, sent * 0.02, 'failures');
  assert.deepEqual(metrics.find('nodeprof_probe_up').filter(({ value }) => !value), []);
  await until(async () => await ratio() === 1, 'the full measure');
});
