// No id in a path reaches any output, and values that prove to be variables leave the live series.
'use strict';

const assert = require('node:assert/strict');
const crypto = require('node:crypto');
const fs = require('node:fs');
const { test } = require('node:test');
const zlib = require('node:zlib');
const { connect, head, served, startApp } = require('./lib/http');
const { attach, run } = require('./lib/nodeprof');
const { until } = require('./lib/process');
const { nameOf } = require('./lib/route_words');
const { readHistory, serve } = require('./lib/service');

const bytes = (seed) => crypto.createHash('sha256').update(`${seed}`).digest();
const KINDS = {
  recovery: (i) => bytes(i).toString('base64url').slice(0, 22),
  invitations: (i) => [...bytes(i).subarray(0, 16)].map((byte) => String.fromCharCode(97 + byte % 26)).join(''),
  keys: (i) => `sk_live_${bytes(i).toString('hex').slice(0, 12)}`,
  users: (i) => `${nameOf(i)}@example.org`,
  hosts: (i) => `192.168.${i}.7`,
  phones: (i) => `+1555010${1000 + i}`,
};
const EACH = 150;

// The service also starts each route's count of errors at 0.
const answered = (metrics) => served(metrics, { http_response_status_code: 200 });

async function request(t, app, paths, kind = 'http') {
  const socket = await connect(t, app, kind);
  await socket.ask(paths.map((path) => head(path)).join(''), 'hello', paths.length);
  await app.command('settle');
}

// Sends ids of every kind, and one whose handler stalls. Resolves to them, and to their routes.
async function sendIds(t, app) {
  const ids = [KINDS.recovery('stall')];
  const routes = { 'GET /burn/:id/:id 200': 1, 'GET /recovery/help 200': 1 };
  for (const [name, make] of Object.entries(KINDS)) {
    const more = Array.from({ length: EACH }, (_, i) => make(i));
    await request(t, app, more.map((id) => `/${name}/${id}/confirm`), name === 'keys' ? 'https' : 'http');
    ids.push(...more);
    routes[`GET /${name}/:id/confirm 200`] = EACH;
  }
  await request(t, app, ['/recovery/help']);
  await (await connect(t, app)).ask(head(`/burn/300/${ids[0]}`), '\r\n\r\n');
  await app.command('settle');
  return { ids, routes };
}

function assertShowsOnlyTemplates(text, ids, what) {
  assert.match(text, /\/burn\/:id\/:id/, what);
  assert.deepEqual(ids.filter((id) => text.includes(id)), [], what);
}

test('ids are :id from their first request, in every file of a recording', async (t) => {
  const app = await startApp(t);
  const nodeprof = await attach(t, app, [], { outputs: ['prom', 'jsonl', 'pb.gz'] });
  const { ids, routes } = await sendIds(t, app);
  const { metrics, file, stdout } = await nodeprof.stop();

  assert.deepEqual(served(metrics), routes);
  assertShowsOnlyTemplates(stdout, ids, 'the report');
  assertShowsOnlyTemplates(fs.readFileSync(file('jsonl'), 'utf8'), ids, 'the events');
  assertShowsOnlyTemplates(zlib.gunzipSync(fs.readFileSync(file('pb.gz'))).toString('latin1'), ids, 'the profile');
});

test('the service shows no id on /metrics, in its journal or in its history', async (t) => {
  const app = await startApp(t);
  const service = await serve(t, ['-p', app.pid]);
  const { ids, routes } = await sendIds(t, app);

  assert.deepEqual(answered(await service.metrics()), routes);
  await until(() => (service.stdout + service.stderr).includes('/burn/'), 'the stall in the journal');
  const { stdout, stderr } = await service.kill();
  assertShowsOnlyTemplates(stdout + stderr, ids, 'the journal');
  const history = await readHistory(t, service.state);
  assert.deepEqual(answered(history.metrics), routes);
  assertShowsOnlyTemplates(JSON.stringify(history.events), ids, 'the history');
});

test('a service\'s hundredth value folds its earlier ones, whichever process had them', async (t) => {
  const apps = [await startApp(t), await startApp(t)];
  const service = await serve(t, ['-p', apps.map(({ pid }) => pid).join(), '-e', 'http.server']);
  const tags = (from, count) => Array.from({ length: count }, (_, i) => `/tags/${nameOf(from + i)}/posts`);

  await request(t, apps[0], [...tags(0, 60), '/health']);
  await request(t, apps[1], tags(60, 39));
  assert.equal(Object.keys(answered(await service.metrics())).length, 100);
  await request(t, apps[1], tags(99, 1));
  assert.deepEqual(answered(await service.metrics()), { 'GET /tags/:id/posts 200': 100, 'GET /health 200': 1 });
  await request(t, apps[0], tags(50, 20));
  assert.deepEqual(answered(await service.metrics()), { 'GET /tags/:id/posts 200': 120, 'GET /health 200': 1 });
  assert.ok(!(await service.get('/metrics')).text.includes(nameOf(0)));
});

test('--route takes the spellings of file-based routers, and refuses what it cannot mean', async (t) => {
  const app = await startApp(t);
  const nodeprof = await attach(t, app, ['-e', 'http.server', '--route', '/users/[id]', '--route', '/docs/[...rest]']);
  await request(t, app, ['/users/ann', '/docs/guide/start']);
  assert.deepEqual(served((await nodeprof.stop()).metrics), { 'GET /users/[id] 200': 1, 'GET /docs/[...rest] 200': 1 });

  const { status, stderr } = await run(t, ['-p', app.pid, '--route', '/users/[id].json']);
  assert.equal(status, 2);
  assert.match(stderr, /a variable is a whole segment/);
});
