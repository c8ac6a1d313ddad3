// Slow clients and slow work hold up nothing else, and cost a target nothing.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');
const path = require('node:path');
const { test } = require('node:test');
const { scratch, startWorkload, until } = require('./lib/process');
const { footprint, freePort, serve } = require('./lib/service');

const DOWNLOAD = '/api/download?format=folded';
const OVERHEAD = 'nodeprof_overhead_seconds_total';

const childrenOf = (pid) => fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);

test('slow work', async (t) => {
  const app = await startWorkload(t, 'deep_stacks.js');
  const config = path.join(scratch(t), 'nodeprof.conf');
  fs.writeFileSync(config, '');
  const service = await serve(t, [
    '--config', config, '--listen', await freePort(), '-p', app.pid, '--name', 'deep', '-e', 'cpu', '-F', '999', '--max-overhead', '0',
  ]);
  const ask = (url) => http.get({
    host: '127.0.0.1', port: service.port(), path: url, agent: false, headers: { authorization: `Bearer ${service.token()}` },
  }).on('error', () => {});
  const reload = async () => {
    const before = service.stderr.length;
    fs.appendFileSync(config, '# changed\n');
    service.child.kill('SIGHUP');
    await until(() => /reloaded$/m.test(service.stderr.slice(before)), () => `a reload in ${service.stderr}`);
  };
  // Each sample adds about 32 KB to a download, which must be far more than the sockets can hold.
  let samples = 0;
  while (samples < 1300) {
    await app.ask(300);
    samples = (await service.metrics()).sum('nodeprof_samples_total');
  }

  await t.test('profiles end when their clients leave', async () => {
    const statusOfOneMore = async () => (await service.getWithToken('/debug/pprof/profile?seconds=1')).status;
    const profiles = Array.from({ length: 33 }, () => ask('/debug/pprof/profile?seconds=600'));
    const [refusal] = await Promise.any(profiles.map((profile) => once(profile, 'response')));
    assert.equal(refusal.statusCode, 429);
    for (const profile of profiles) profile.destroy();
    await until(async () => (await statusOfOneMore()) === 200, 'room for a profile');
  });

  await t.test("a query's CPU time is the service's own", async () => {
    const read = async () => ({ metrics: await service.metrics(), used: footprint(service).cpuSeconds });
    const before = await read();
    await until(async () => (await service.getWithToken(DOWNLOAD)) && footprint(service).cpuSeconds > before.used + 1, 'a second of work');
    const after = await read();
    const charged = (name) => after.metrics.sum(OVERHEAD, { service: name }) - before.metrics.sum(OVERHEAD, { service: name });
    const used = after.used - before.used;
    assert.ok(charged('deep') < used / 4 && charged('nodeprof') > used / 2, `of ${used} s: ${charged('deep')} and ${charged('nodeprof')}`);
  });

  await t.test('a download outlasts scrapes, a crowd and a reload, and holds up none of them', async (t) => {
    const [download] = await once(ask(DOWNLOAD), 'response');
    const size = Number(download.headers['content-length']);
    assert.ok(size > 32 << 20, `${size} bytes`);
    assert.equal((await service.get('/healthz')).status, 200);
    for (let i = 0; i < 300; i++) {
      const idle = net.connect(service.port(), '127.0.0.1').on('error', () => {});
      t.after(() => idle.destroy());
      await once(idle, 'connect');
    }
    await service.metrics();
    await reload();
    assert.ok((await service.metrics()).sum('nodeprof_samples_total') >= samples);
    assert.equal(childrenOf(service.pid).length, 2);

    let received = 0;
    for await (const chunk of download) received += chunk.length;
    assert.equal(received, size);
    await until(() => childrenOf(service.pid).length === 1, 'the old worker to end');
    assert.deepEqual(fs.readdirSync(path.join(service.state, 'history')), ['1']);
  });

  await t.test('abandoned queries hold no reload, and a profile under way gives what it has', async () => {
    const profile = service.getWithToken('/debug/pprof/profile?seconds=600');
    const queries = Array.from({ length: 100 }, () => ask(DOWNLOAD));
    await Promise.any(queries.map((query) => once(query, 'response')));
    for (const query of queries) query.destroy();
    await reload();
    assert.equal((await profile).status, 200);
    assert.ok((await service.metrics()).sum('nodeprof_samples_total') >= samples);
    assert.doesNotMatch(service.stderr, /killing|start again from zero/);
  });

  await t.test('a download that nobody reads does not hold up the end', async () => {
    await once(ask(DOWNLOAD), 'response');
    assert.equal((await service.kill()).status, 0);
    assert.doesNotMatch(service.stderr, /killing/);
  });
});
