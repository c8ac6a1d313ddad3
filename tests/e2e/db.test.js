// The `db` event, against real servers and their usual clients.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const http = require('node:http');
const { describe, test } = require('node:test');
const zlib = require('node:zlib');
const { SECRET, SLOW_SECONDS } = require('../fixtures/db_clients');
const { startDatabase } = require('./lib/databases');
const { attach, run, startNodeprof } = require('./lib/nodeprof');
const { parseEvents, total } = require('./lib/parse');
const { fixture, sleep, startWorkload, until } = require('./lib/process');
const { readHistory, serve } = require('./lib/service');

const CALLS = 'db_client_operation_duration_seconds';
const APP = fixture('db_app.js');

// `counted` has, for each of the server's own counts, the series that add up to it.
const ok = (...operations) => operations.map((name) => ({ db_operation_name: name, error_type: undefined }));
const any = (...operations) => operations.map((name) => ({ db_operation_name: name }));
const of = (...summaries) => summaries.map((name) => ({ db_query_summary: name }));
const SYSTEMS = {
  postgresql: {
    counted: { SELECT: ok('SELECT', 'EXECUTE'), UPDATE: ok('UPDATE'), SET: ok('SET'), LISTEN: ok('LISTEN') },
    one: 'SELECT name FROM items WHERE id = ?', slow: 'SELECT pg_sleep(?) FROM items WHERE id = ?',
    fail: 'INSERT INTO items VALUES (?, ?)', failSummary: 'INSERT items', error: '23505',
    texts: ['UPDATE items SET name = ? WHERE id IN (?)', 'SELECT id FROM items WHERE id = ?', '[prepared before attach]'],
  },
  mysql: {
    counted: { SELECT: any('SELECT', 'EXECUTE'), UPDATE: any('UPDATE'), INSERT: any('INSERT'), SET_OPTION: any('SET') },
    one: 'SELECT name FROM items WHERE id = ?', slow: 'SELECT sleep(?) FROM items WHERE id = ?',
    fail: 'INSERT INTO items VALUES (?, ?)', failSummary: 'INSERT items', error: '1062',
    texts: ['SELECT ?, ?, ?, ?, _utf8? FROM items', 'SELECT id FROM items WHERE id = ?', '[prepared before attach]'],
  },
  redis: {
    counted: Object.fromEntries(['GET', 'EXISTS', 'HSET', 'HGETALL', 'MULTI', 'EXEC', 'EVAL', 'LPUSH', 'BLPOP', 'SUBSCRIBE'].map((name) => [name, any(name)])),
    one: 'GET', slow: 'EVAL', fail: 'LPUSH', failSummary: 'LPUSH', error: 'WRONGTYPE',
    texts: ['AUTH'], held: ['BLPOP', 'SUBSCRIBE', 'UNSUBSCRIBE', 'XREAD'],
  },
  mongodb: {
    // The look at the counts is itself one read.
    counted: { reads: of('find items', 'aggregate items', 'getMore items'), writes: of('insert items', 'update items') }, own: { reads: 1 },
    one: 'find items', slow: 'sleep', fail: 'insert items', failSummary: 'insert items', error: '11000',
    texts: ['usersInfo', 'getMore items'], held: ['getMore'],
  },
};

async function startShop(t, { place }) {
  const app = await startWorkload(t, 'db_app.js', { args: [JSON.stringify(place)] });
  return Object.assign(app, { command: (...line) => app.ask(JSON.stringify(line)) });
}

function sumOf(metrics, filters) {
  const matches = (labels) => filters.some((filter) => Object.entries(filter).every(([name, value]) => labels[name] === value));
  return total(metrics.find(`${CALLS}_count`).filter(({ labels }) => matches(labels)).map(({ value }) => value));
}

const dropsOf = (metrics) => Object.fromEntries(metrics.find('nodeprof_dropped_total')
  .filter(({ labels, value }) => value && labels.reason.startsWith('db_')).map(({ labels, value }) => [labels.reason, value]));
const findingsOf = (result) => JSON.parse(fs.readFileSync(result.file('json'), 'utf8')).findings;
const lineOf = (mark) => fs.readFileSync(APP, 'utf8').split('\n').findIndex((line) => line.endsWith(`// ${mark}`)) + 1;

// One client for each path asks again and again, until stop().
function browse(app, paths, pauseMs = 20) {
  const agent = new http.Agent({ keepAlive: true });
  let isOn = true;
  const clients = paths.map(async (path) => {
    for (; isOn; await sleep(pauseMs)) {
      await new Promise((resolve, reject) => {
        http.get({ agent, host: '127.0.0.1', port: app.ready.port, path }, (response) => response.resume().on('end', resolve)).on('error', reject);
      });
    }
  });
  return async () => {
    isOn = false;
    await Promise.all(clients);
    agent.destroy();
  };
}

function assertFinding(findings, rule, statement, route, mark) {
  const finding = findings.find((each) => each.rule === rule && each.statement === statement);
  assert.ok(finding, `no ${rule} for ${statement} in\n${findings.map(({ text }) => text).join('\n')}`);
  assert.equal(finding.route, route, finding.text);
  assert.ok(finding.text.includes(`${APP}:${lineOf(mark)}`), finding.text);
  return finding;
}

async function checkCounts(t, system, database) {
  const expected = SYSTEMS[system];
  const app = await startShop(t, database);
  for (const transport of ['tcp', 'tls']) {
    await app.command('connect', `old ${transport}`, transport);
    await app.command('run', `old ${transport}`, 'prepared');
  }
  const outputs = ['prom', 'jsonl', 'json', 'folded', 'html', 'nodeprof', 'pb.gz'];
  const nodeprof = await attach(t, app, ['-e', '+db'], { outputs });
  const before = await database.counts();
  const names = ['old tcp', 'old tls', 'tcp', 'tls', 'unix'];
  for (const transport of names.slice(2)) await app.command('connect', transport, transport);
  const slowSeconds = [];
  for (const name of names) {
    for (const [work, count] of [['prepared', 7], ['one', 50], ['fail', 3], ['mixed', 1]]) await app.command('run', name, work, count);
    slowSeconds.push(...await app.command('run', name, 'slow'));
  }
  await app.command('run', 'tcp', 'large');
  await app.command('run', 'tcp', 'wait');
  const after = await database.counts();
  const result = await nodeprof.stop();
  const { metrics } = result;
  const events = result.events.filter(({ event }) => event === 'db');

  for (const [name, filters] of Object.entries(expected.counted)) {
    assert.ok(after[name] > (before[name] ?? 0), name);
    assert.equal(sumOf(metrics, filters), after[name] - (before[name] ?? 0) - (expected.own?.[name] ?? 0), name);
  }
  assert.equal(events.length, metrics.sum(`${CALLS}_count`, { db_system_name: system }));
  const failures = { db_query_summary: expected.failSummary, error_type: expected.error };
  assert.equal(metrics.sum(`${CALLS}_count`, failures), 3 * names.length);
  assert.equal(metrics.sum(`${CALLS}_count`, { ...failures, server_address: database.place.socket }), 3);

  // The server's clock starts when the write does, and nodeprof's may start only as that returns.
  const slow = events.filter(({ statement, error }) => statement === expected.slow && !error).map((event) => event.duration_seconds);
  assert.equal(slow.length, names.length);
  slow.forEach((seconds, index) => assert.ok(seconds <= slowSeconds[index], `${seconds} of ${slowSeconds[index]}`));
  assert.ok(slow.sort((a, b) => a - b)[2] > 0.95 * SLOW_SECONDS, `${slow}`);

  const texts = new Set(events.map(({ statement }) => statement));
  for (const text of [expected.one, ...expected.texts]) assert.ok(texts.has(text), `${text} is not among\n${[...texts].join('\n')}`);
  const held = events.filter((event) => event.held && !/^(hello|ismaster)$/.test(event.operation)).map(({ operation }) => operation);
  assert.deepEqual([...new Set(held)].sort(), expected.held ?? []);
  // Two of PostgreSQL's statements have a string whose end is in doubt.
  assert.deepEqual(dropsOf(metrics), system === 'postgresql' ? { db_statement_unreadable: 2 * names.length } : {});

  const reopened = await run(t, ['report', result.file('nodeprof'), '-o', result.file('again.jsonl'), '-o', result.file('again.folded')]);
  assert.equal(reopened.status, 0, reopened.stderr);
  const written = [...outputs, 'again.jsonl', 'again.folded'].map((extension) => fs.readFileSync(result.file(extension)))
    .map((bytes) => (bytes[0] === 0x1f ? zlib.gunzipSync(bytes) : bytes));
  for (const text of [result.stdout, result.stderr, reopened.stdout, ...written]) assert.doesNotMatch(`${text}`, new RegExp(SECRET.slice(0, 6), 'i'));
  assert.doesNotMatch(fs.readFileSync(result.file('prom'), 'utf8'), /db_query_text|WHERE/);
}

async function checkFindings(t, system, database) {
  const expected = SYSTEMS[system];
  const app = await startShop(t, database);
  await app.command('connect', 'pool', 'tcp', 4);
  const nodeprof = await attach(t, app, [], { outputs: ['json'] });
  // Seldom, so that its many awaits do not spend the window before it has seen the other routes.
  const stops = [browse(app, ['/orders/1'], 700), browse(app, ['/report', '/add', '/users/1'], 50)];
  await sleep(3500);
  await Promise.all(stops.map((stop) => stop()));
  const findings = findingsOf(await nodeprof.stop());

  assertFinding(findings, 'slow_call', expected.slow, '/report', 'slow');
  assert.equal(assertFinding(findings, 'failed_calls', expected.fail, '/add', 'failing').error_type, expected.error);
  const repeated = assertFinding(findings, 'repeated_calls', expected.one, '/orders/:id', 'repeated');
  assert.ok(repeated.calls_per_request >= 30 && repeated.calls_per_request <= 40, repeated.text);
  assert.equal(findings.filter(({ rule }) => rule === 'repeated_calls').length, 1);
  assert.deepEqual(findings.filter(({ text }) => text.includes('The peer')), []);
}

const EXTRAS = {
  postgresql: {
    async 'an N+1 through knex and through Sequelize has its line'(t, database) {
      const app = await startShop(t, database);
      for (const orm of ['knex', 'sequelize']) await app.command(orm);
      const nodeprof = await attach(t, app, ['-e', 'db'], { outputs: ['json', 'prom', 'folded'] });
      const before = await database.counts();
      const stop = browse(app, ['/builder', '/model'], 100);
      await sleep(1500);
      await stop();
      const after = await database.counts();
      const result = await nodeprof.stop();

      assert.equal(sumOf(result.metrics, ok('SELECT')), after.SELECT - before.SELECT);
      assertFinding(findingsOf(result), 'repeated_calls', 'select * from "items" where "id" = ?', '/builder', 'knex');
      assertFinding(findingsOf(result), 'repeated_calls', 'SELECT "id", "name" FROM "items" AS "item" WHERE "item"."id" = ?', '/model', 'sequelize');
    },

    async 'with a full pool, no call goes to the wrong route or line'(t, database) {
      const app = await startShop(t, database);
      await app.command('connect', 'pool', 'tcp', 2);
      const nodeprof = await attach(t, app, ['-e', 'db'], { outputs: ['jsonl'] });
      const stop = browse(app, ['/orders/1', '/orders/2', '/orders/3', '/add', '/users/1', '/users/2'], 1);
      await sleep(1000);
      await stop();
      const calls = (await nodeprof.stop()).events.filter(({ event, route }) => event === 'db' && route);

      const seen = calls.map(({ statement, route, stack }) => [statement, route, stack.find(({ file }) => file === APP).line].join(' '));
      assert.deepEqual([...new Set(seen)].sort(), [
        `${SYSTEMS.postgresql.fail} /add ${lineOf('failing')}`,
        `SELECT id FROM items WHERE id = ? /users/:id ${lineOf('healthy')}`,
        `${SYSTEMS.postgresql.one} /orders/:id ${lineOf('repeated')}`,
      ]);
    },

    async 'the service has the summary in /metrics, and the statement and its line in history'(t, database) {
      const app = await startShop(t, database);
      await app.command('connect', 'pool', 'tcp', 1);
      const service = await serve(t, ['-p', app.pid]);
      const stop = browse(app, ['/add']);
      await until(async () => (await service.metrics()).sumOrZero(`${CALLS}_count`, { db_query_summary: 'INSERT items' }), 'a call');
      await sleep(2000);
      await stop();
      assert.doesNotMatch((await service.get('/metrics')).text, /db_query_text|VALUES/);
      await service.kill();
      const { text } = await readHistory(t, service.state);

      assert.ok(text.includes(SYSTEMS.postgresql.fail) && text.includes(`GET /add awaits it at addItem ${APP}:${lineOf('failing')}`), text);
    },

    async 'trace shows the calls that are longer than --min'(t, database) {
      const app = await startShop(t, database);
      await app.command('connect', 'client', 'tcp');
      const trace = startNodeprof(t, ['trace', '-p', app.pid, '-e', 'db', '--min', '100ms', '--json']);
      await trace.waitFor(/^nodeprof: attached/m, 'stderr');
      await app.command('run', 'client', 'one', 20);
      await app.command('run', 'client', 'slow');
      await until(() => trace.stdout.includes('pg_sleep'), 'the slow call');
      const lines = parseEvents((await trace.kill('SIGINT')).stdout);

      assert.deepEqual(lines.filter((line) => line.duration_seconds < 0.1), []);
      const { system, operation, statement, server_address, server_port } = lines.at(-1);
      assert.deepEqual([system, operation, statement, server_address, server_port],
        ['postgresql', 'SELECT', SYSTEMS.postgresql.slow, '127.0.0.1', database.place.port]);
    },
  },
  mysql: {
    async 'endless distinct statements are all counted, in a bounded number of series'(t, database) {
      const count = Number(process.env.DISTINCT_STATEMENTS ?? 5000);
      const app = await startShop(t, database);
      await app.command('connect', 'client', 'unix');
      const nodeprof = await attach(t, app, ['-e', 'db'], { outputs: ['prom'] });
      await app.command('distinct', 'client', count);
      const { metrics } = await nodeprof.stop();

      assert.equal(metrics.sum(`${CALLS}_count`, { db_operation_name: 'SELECT', error_type: 1146 }), count);
      assert.equal(metrics.find(`${CALLS}_count`).length, 502);
      assert.deepEqual(dropsOf(metrics), { db_statements_full: count - 2000, db_summary_overflow: 1500 });
    },
  },
  redis: {
    async 'replies that come before the hook for TLS is back shift no later ones'(t, database) {
      const app = await startShop(t, database);
      for (const transport of ['tcp', 'tls']) await app.command('connect', transport, transport);
      const nodeprof = await attach(t, app, ['-e', 'db'], { outputs: ['prom'] });
      await app.command('run', 'tcp', 'prepared', 200);
      await sleep(300);
      // Stopped, nodeprof cannot put back the hook that those plain reads have made it take away.
      nodeprof.child.kill('SIGSTOP');
      await app.command('run', 'tls', 'one', 5);
      nodeprof.child.kill('SIGCONT');
      await sleep(1500);
      await app.command('run', 'tls', 'fail', 3);
      await app.command('run', 'tls', 'prepared', 3);
      const { metrics } = await nodeprof.stop();

      assert.equal(sumOf(metrics, any('GET')) + (dropsOf(metrics).db_framing_lost ?? 0), 5);
      assert.deepEqual([ok('EXISTS'), any('LPUSH'), ok('LPUSH')].map((filters) => sumOf(metrics, filters)), [203, 3, 0]);
    },

    async 'an idle BullMQ worker raises nothing'(t, database) {
      const app = await startShop(t, database);
      await app.command('worker');
      const nodeprof = await attach(t, app, [], { outputs: ['json', 'prom'] });
      const before = await database.counts();
      await until(async () => (await database.counts()).BZPOPMIN >= (before.BZPOPMIN ?? 0) + 3, 'three waits');
      const result = await nodeprof.stop();

      assert.ok(result.metrics.sum(`${CALLS}_sum`, { db_operation_name: 'BZPOPMIN', held: true }) >= 1);
      assert.deepEqual(findingsOf(result).filter(({ rule }) => /call/.test(rule)), []);
    },
  },
};

describe('db', { concurrency: 2 }, () => {
  for (const system of Object.keys(SYSTEMS)) {
    test(system, { concurrency: 1 }, async (t) => {
      const database = await startDatabase(t, system);
      await t.test("counts are the server's own, over every transport, and no value is kept", (t) => checkCounts(t, system, database));
      await t.test('a slow, a failing and a repeated statement have their route and line', (t) => checkFindings(t, system, database));
      for (const [name, check] of Object.entries(EXTRAS[system] ?? {})) await t.test(name, (t) => check(t, database));
    });
  }
});
