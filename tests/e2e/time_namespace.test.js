// BPF's clock is the host's, whatever time namespace nodeprof or its target is in.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { NODEPROF } = require('./lib/nodeprof');
const { defaultNode } = require('./lib/nodes');
const { parseEvents, parseFolded, parseMetrics, weigh } = require('./lib/parse');
const { fixture, scratch, start } = require('./lib/process');
const { connect, request, serveArguments } = require('./lib/service');

const STALL_MS = 600;
const SLACK_MS = 20; // for rounding, and for the system's clock being slewed

// Each gives the words that start a command there.
const onHost = () => [];
const ahead = () => ['unshare', '--time', '--monotonic=100000', '--boottime=500000'];
// As after a restore: the clocks start again, so earlier processes began before their zero.
function behind() {
  const monotonic = Math.floor(Number(process.hrtime.bigint()) / 1e9);
  return ['unshare', '--time', `--monotonic=-${monotonic}`, `--boottime=-${Math.floor(os.uptime())}`];
}

function startIn(t, place, command) {
  const [program, ...args] = [...place(), ...command];
  return start(t, program, args, { cwd: scratch(t) });
}

async function timed(work) {
  const from = Date.now();
  const result = await work();
  return { from: from - SLACK_MS, until: Date.now() + SLACK_MS, result };
}

async function startApp(t, place) {
  const started = await timed(async () => {
    const app = startIn(t, place, [defaultNode.path, fixture('service_app.js')]);
    return Object.assign(app, await app.next());
  });
  const app = started.result;
  app.stall = () => timed(() => request({ port: app.port, path: `/stall/${STALL_MS}` }).then(() => app.ask()));
  app.assertStartTime = (metrics) => {
    const seconds = metrics.sum('process_start_time_seconds');
    assert.ok(seconds >= Math.floor(started.from / 1000) && seconds <= started.until / 1000, `${seconds}, not ${started.from}`);
  };
  // So that it began before the zero of behind(), which is rounded to a second.
  await request({ port: app.port, path: '/wait/1100' });
  return app;
}

for (const [ofNodeprof, ofTarget] of [[ahead, onHost], [behind, onHost], [onHost, ahead], [ahead, behind]]) {
  test(`names and times are right with nodeprof ${ofNodeprof.name} and its target ${ofTarget.name}`, async (t) => {
    const app = await startApp(t, ofTarget);
    const directory = scratch(t);
    const file = (extension) => path.join(directory, `out.${extension}`);
    const read = (extension) => fs.readFileSync(file(extension), 'utf8');
    const outputs = ['folded', 'prom', 'jsonl'].flatMap((extension) => ['-o', file(extension)]);
    const nodeprof = startIn(t, ofNodeprof, [NODEPROF, '-p', app.pid, ...outputs]);
    await nodeprof.waitFor(/^nodeprof: attached/m, 'stderr');
    const { from, until } = await app.stall();
    const { status, stderr } = await nodeprof.kill('SIGINT');
    assert.equal(status, 0, stderr);

    const stacks = parseFolded(read('folded'));
    assert.ok(weigh(stacks, /^crunchNumbers .*service_app\.js/) > weigh(stacks) / 2, read('folded'));
    const [stall] = parseEvents(read('jsonl')).filter(({ event }) => event === 'stall')
      .sort((a, b) => b.duration_seconds - a.duration_seconds);
    const [began, lasted] = [Date.parse(stall.time), stall.duration_seconds * 1000];
    assert.ok(began >= from && lasted >= STALL_MS - SLACK_MS && began + lasted <= until,
      `${stall.time} for ${lasted} ms, but it ran from ${new Date(from).toISOString()} for ${until - from} ms`);
    app.assertStartTime(parseMetrics(read('prom')));
  });
}

for (const place of [ahead, behind]) {
  test(`the service answers with fresh figures from a time namespace that is ${place.name}`, async (t) => {
    const app = await startApp(t, onHost);
    const state = scratch(t);
    const service = await connect(startIn(t, place, [NODEPROF, ...serveArguments(state, ['-p', app.pid])]), state);
    for (let served = 1; served <= 5; served++) {
      await request({ port: app.port, path: '/' });
      await app.ask();
      assert.equal((await service.metrics()).sum('http_server_request_duration_seconds_count'), served);
    }
    app.assertStartTime(await service.metrics());
  });
}
