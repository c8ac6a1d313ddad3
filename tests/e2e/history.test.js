// What the service keeps, as `nodeprof report` reads it.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');
const zlib = require('node:zlib');
const { NODEPROF, run } = require('./lib/nodeprof');
const { assertNear, weigh } = require('./lib/parse');
const { scratch, start, until } = require('./lib/process');
const { connect, readHistory, serve, serveArguments, startApp } = require('./lib/service');

const SERVED = 'http_server_request_duration_seconds_count';
const stalledRoute = { http_route: '/stall/:id' };
const plantedStall = (history) => history?.events.find((event) =>
  event.event === 'stall' && !event.ongoing && event.stack?.some((frame) => frame.function === 'crunchNumbers'));

function linesOn(state, shelf) {
  const directory = path.join(state, 'history', shelf);
  return fs.readdirSync(directory).filter((name) => name.endsWith('.jsonl.gz'))
    .map((name) => zlib.gunzipSync(fs.readFileSync(path.join(directory, name)))).join('');
}

describe('history', { concurrency: true }, () => {
  test('outlives a killed target and a killed service, and counts once what two services saw', async (t) => {
    const app = await startApp(t);
    const state = scratch(t);
    const args = ['-p', app.pid, '--name', 'shop', '--max-overhead', '0'];
    const services = await Promise.all([1, 2].map(() => serve(t, args, { state })));
    assert.deepEqual(fs.readdirSync(path.join(state, 'history')).sort(), ['1', '2']);

    await app.getMany('/users/7', 10);
    const began = Date.now();
    await app.get('/stall/600');
    const waited = (Date.now() - began) / 1000;
    const stall = await until(async () => plantedStall(await readHistory(t, state)), 'the stall');
    assert.ok(stall.duration_seconds >= 0.59, JSON.stringify(stall));
    assertNear(Date.parse(stall.time), began, waited * 1000, 'its start');

    const { rss } = await app.ask('grow');
    await until(async () => (await services[0].metrics()).sum('process_resident_memory_bytes') > rss * 0.9, 'the growth');
    await services[1].metrics();
    await app.kill('SIGKILL');
    await until(() => ['1', '2'].every((shelf) => linesOn(state, shelf).includes('"event":"exit"')), 'the exit');
    await Promise.all(services.map((service) => service.kill('SIGKILL')));

    const history = await readHistory(t, state, ['--last', '1h', '--service', 'shop']);
    assert.equal(history.metrics.sum(SERVED, { http_route: '/users/:id' }), 10);
    assert.ok(weigh(history.stacks, /^crunchNumbers /) > 0);
    assertNear(history.metrics.sum('process_resident_memory_bytes'), rss, rss / 10, 'its last memory');
    const ends = history.events.filter((event) => event.event === 'exit');
    assert.deepEqual(ends.map((event) => [event.signal, event.out_of_memory]), [['SIGKILL', false]]);

    const early = await run(t, ['report', '--state-dir', state, '--until', '2020-01-01T00:00:00Z']);
    assert.equal(early.status, 1);
    assert.match(early.stderr, /nothing from that range\. It reaches from/);
  });

  test('a full disk damages nothing, and writing resumes', async (t) => {
    const app = await startApp(t);
    const state = scratch(t);
    const wrapper = ['--mount', 'sh', '-c', 'mount -t tmpfs -o size=1m none "$0" && exec "$@"', state, NODEPROF];
    const wrapped = start(t, 'unshare', [...wrapper, ...serveArguments(state, ['-p', app.pid, '--max-overhead', '0'])]);
    const inside = `/proc/${wrapped.pid}/root${state}`;
    const service = await connect(wrapped, inside);

    await app.get('/stall/300');
    await until(async () => (await readHistory(t, inside))?.metrics.sumOrZero(SERVED, stalledRoute), 'the stall');
    assert.throws(() => fs.writeFileSync(`${inside}/filler`, Buffer.alloc(2 << 20)), { code: 'ENOSPC' });
    await app.get('/stall/100');
    await service.waitFor(/cannot write history: No space left/, 'stderr');
    assert.ok((await service.metrics()).sum('nodeprof_dropped_total', { reason: 'history_segment' }) >= 1);
    const history = await readHistory(t, inside);
    assert.ok(history.metrics.sum(SERVED, stalledRoute) >= 1);
    assert.doesNotMatch(history.text, /could not be read/);

    fs.rmSync(`${inside}/filler`);
    await app.get('/stall/100');
    await service.waitFor(/history is being written again/, 'stderr');
  });
});
