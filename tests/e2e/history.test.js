// What the service keeps, as `nodeprof report` reads it.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { describe, test } = require('node:test');
const zlib = require('node:zlib');
const { NODEPROF, attach, run } = require('./lib/nodeprof');
const { assertNear, parseEvents, parseMetrics, weigh } = require('./lib/parse');
const { ROOT, scratch, sleep, start, until } = require('./lib/process');
const { connect, readHistory, serve, serveArguments, startApp } = require('./lib/service');

const SERVED = 'http_server_request_duration_seconds_count';
const stalledRoute = { http_route: '/stall/:id' };
const plantedStall = (history) => history?.events.find((event) =>
  event.event === 'stall' && !event.ongoing && event.stack?.some((frame) => frame.function === 'crunchNumbers'));

const filesIn = (state, ...directory) => {
  const place = path.join(state, 'history', ...directory);
  return fs.existsSync(place) ? fs.readdirSync(place).filter((name) => name.endsWith('.nodeprof')).map((name) => path.join(place, name)) : [];
};
const hasText = (state, store, text) => filesIn(state, store).some((file) => zlib.gunzipSync(fs.readFileSync(file)).includes(text));
const pageData = async (service, query = '') => JSON.parse((await service.getWithToken(`/api/recording?${query}`)).text);

// Starts a service whose state directory is a small filesystem that only it has mounted.
async function serveOnSmallDisk(t, size, args, prepare = 'true') {
  const state = scratch(t);
  const script = `mount -t tmpfs -o size=${size} none "$0" && ${prepare} && exec "$@"`;
  const wrapped = start(t, 'unshare', ['--mount', 'sh', '-c', script, state, NODEPROF, ...serveArguments(state, args)]);
  return connect(wrapped, `/proc/${wrapped.pid}/root${state}`);
}

// A state directory with 70 minutes of segments, cloned from real ones, and no summary yet.
async function unsummarisedHistory(t) {
  const app = await startApp(t);
  const service = await serve(t, ['-p', app.pid, '--name', 'old', '--max-overhead', '0']);
  await app.getMany('/users/7', 10);
  await app.get('/stall/200');
  await app.kill('SIGKILL');
  await until(() => hasText(service.state, '1', 'SIGKILL'), 'the exit');
  await service.kill();
  const state = scratch(t);
  fs.mkdirSync(path.join(state, 'history'));
  execFileSync(path.join(ROOT, 'build/fixtures/history_clone'), [path.join(service.state, 'history/1'), path.join(state, 'history'), 'segments', '70']);
  const { uid, gid } = fs.statSync(path.join(service.state, 'history/1'));
  execFileSync('chown', ['-R', `${uid}:${gid}`, path.join(state, 'history/1')]);
  return state;
}

// All that summaries must keep of the service "old".
async function essence(t, state) {
  const history = await readHistory(t, state, ['--service', 'old']);
  assert.doesNotMatch(history.text, /could not be read/);
  return {
    requests: history.metrics.sum(SERVED),
    stallCount: history.metrics.sum('nodeprof_eventloop_stalls_total'),
    samples: weigh(history.stacks, /^crunchNumbers /),
    events: history.events,
  };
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
    await until(() => ['1', '2'].every((store) => hasText(state, store, 'SIGKILL')), 'the exit');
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
    const service = await serveOnSmallDisk(t, '1m', ['-p', app.pid, '--max-overhead', '0']);
    const inside = service.state;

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
    assert.match((await readHistory(t, inside)).text, /segments? of history could not be written/);
  });

  test('summarising loses nothing to SIGKILL or a full disk', async (t) => {
    const [state, app] = await Promise.all([unsummarisedHistory(t), startApp(t)]);
    const args = ['-p', app.pid, '--name', 'new', '-e', 'cpu'];
    const expected = await essence(t, state);
    assert.ok(expected.requests > 1000 && expected.samples > 0 && expected.events.length > 100);

    const full = await serveOnSmallDisk(t, '32m', args,
      `cp -a ${state}/history "$0" && echo ${'x'.repeat(32)} > "$0/token" && chmod 600 "$0/token" && ` +
      'head -c 40000 /dev/zero > "$0/room" && (cat /dev/zero > "$0/filler"; rm "$0/room")');
    await full.waitFor(/cannot summarise history: No space left/, 'stderr');
    assert.deepEqual(await essence(t, full.state), expected);
    await full.kill();

    // It is killed as the first summary appears, and again as the fifth does.
    for (const count of [1, 5]) {
      const service = start(t, NODEPROF, serveArguments(state, args));
      await until(() => filesIn(state, '1/5m').length >= count, 'summaries');
      process.kill(-service.pid, 'SIGKILL');
      await service.wait();
      assert.deepEqual(await essence(t, state), expected);
    }
    const service = await serve(t, args, { state });
    assert.deepEqual(await essence(t, state), expected, 'while it summarises');
    await until(() => filesIn(state, '1/1h').some((file) => file.includes(`-${(70 * 60) / 8}.`)), 'the summary of the last segment');
    await service.kill();
    for (const file of filesIn(state, '1')) {
      if (zlib.gunzipSync(fs.readFileSync(file)).includes('\x03old')) fs.rmSync(file);
    }
    assert.deepEqual(await essence(t, state), expected, 'from the summaries alone');
  });

  test('a second service that measures less hides nothing, in the report or on either page', async (t) => {
    const app = await startApp(t);
    const args = ['-p', app.pid, '--name', 'shop', '--max-overhead', '0'];
    const poor = await serve(t, [...args, '-e', 'cpu']);
    const full = await serve(t, [...args, '-e', '+alloc'], { state: poor.state });
    await app.get('/stall/300');
    await app.getMany('/users/7', 300);
    await until(async () => (await pageData(full)).stalls.length, 'the stall');
    await full.kill();
    const download = async (query) => (await poor.getWithToken(`/api/download?${query}`)).text;
    assert.equal(parseMetrics(await download('format=prom&service=sh*')).sum(SERVED, { http_route: '/users/:id' }), 300);
    assert.match(await download('format=folded&event=alloc'), / \d+$/m);
    await poor.kill();

    const history = await readHistory(t, poor.state);
    assert.equal(history.metrics.sum(SERVED, { http_route: '/users/:id' }), 300);
    assert.ok(plantedStall(history));

    const later = await serve(t, ['-p', app.pid, '--name', 'other', '-e', 'cpu'], { state: poor.state });
    assert.deepEqual(JSON.parse((await later.getWithToken('/api/services')).text).services, ['other', 'shop']);
    assert.equal((await later.getWithToken('/api/recording?from=1&to=2')).status, 200);
    assert.equal((await later.getWithToken('/api/download?from=1&to=2&format=folded')).status, 404);
    assert.match((await later.getWithToken('/api/recording?from=2&to=1')).text, /ends before it starts/);

    fs.mkdirSync(path.join(poor.state, 'history/9'), { mode: 0o700 });
    const beside = await later.getWithToken('/api/download?format=json');
    assert.match(JSON.parse(beside.text).notes.join(), /history\/9 is left out/);
  });

  test('a stall is in every range that it overlaps, and is not ongoing after a restart', async (t) => {
    const release = path.join(scratch(t), 'release');
    const app = await startApp(t, { env: { RELEASE: release } });
    const args = ['-p', app.pid, '--max-overhead', '0'];
    const stallsOf = async (service, range = '') =>
      parseEvents((await service.getWithToken(`/api/download?format=jsonl&${range}`)).text).filter((event) => event.duration_seconds > 1);
    const service = await serve(t, args);
    const began = Date.now();
    const answered = app.get('/stuck');
    await sleep(7000);
    const [stall, ...others] = await stallsOf(service, `from=${began + 3000}&to=${began + 3500}`);
    assert.deepEqual(others, []);
    assert.ok(stall.ongoing && stall.duration_seconds > 5, JSON.stringify(stall));

    await service.kill();
    fs.writeFileSync(release, '');
    await answered;
    const after = await stallsOf(await serve(t, args, { state: service.state }));
    assert.deepEqual(after.map((event) => [Boolean(event.ongoing), event.duration_seconds > 5]), [[false, true]]);
  });

  test('a .nodeprof file gives the report and the files of the run that wrote it', async (t) => {
    const app = await startApp(t);
    const outputs = ['nodeprof', 'folded', 'prom', 'jsonl'];
    const nodeprof = await attach(t, app, ['-d', '60'], { outputs });
    await app.getMany('/users/7', 50);
    await app.get('/stall/400');
    const live = await nodeprof.stop();
    const cwd = scratch(t);
    const again = await run(t, ['report', live.file('nodeprof'), ...outputs.slice(1).flatMap((extension) => ['-o', `out.${extension}`])], { cwd });
    assert.match(live.stdout, /crunchNumbers/);
    assert.equal(again.stdout, live.stdout);
    for (const extension of outputs.slice(1)) {
      assert.equal(fs.readFileSync(path.join(cwd, `out.${extension}`), 'utf8'), fs.readFileSync(live.file(extension), 'utf8'), extension);
    }
  });
});
