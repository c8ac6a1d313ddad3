// The service's endpoints, its guards and its privilege split.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const { test } = require('node:test');
const zlib = require('node:zlib');
const { NODEPROF, run } = require('./lib/nodeprof');
const { parseFolded, weigh } = require('./lib/parse');
const { ROOT, fixture, scratch, start, until } = require('./lib/process');
const { checkMetrics } = require('./lib/promtool');
const { connect, procStatus, request, serve, serveArguments, startApp } = require('./lib/service');

const SERVED = 'http_server_request_duration_seconds_count';
const isGone = (pid) => !fs.existsSync(`/proc/${pid}/fdinfo/0`);

async function openSocket(t, port, text) {
  const socket = net.connect(port, '127.0.0.1').on('error', () => {});
  t.after(() => socket.destroy());
  await once(socket, 'connect');
  socket.write(text);
  return socket;
}

async function statusOf(t, port, text) {
  const socket = await openSocket(t, port, text);
  let answer = '';
  await new Promise((resolve) => socket.on('data', (data) => resolve((answer += data))).on('close', resolve));
  return Number(answer.split(' ')[1] ?? 0);
}

test('one service, through the broker', async (t) => {
  const release = path.join(scratch(t), 'release');
  const app = await startApp(t, { env: { RELEASE: release } });
  const service = await serve(t, ['-p', app.pid, '--name', 'shop', '--max-overhead', '0']);
  const longProfile = service.getWithToken('/debug/pprof/profile?seconds=11');

  await t.test('the worker has no privilege, and the broker no port or BPF object', async () => {
    const worker = service.workerPid();
    for (const thread of fs.readdirSync(`/proc/${worker}/task`)) {
      for (const key of ['CapEff', 'CapPrm', 'CapBnd']) assert.match(procStatus(thread, key), /^0+$/);
      assert.doesNotMatch(procStatus(thread, 'Uid'), /\b0\b/);
      assert.equal(procStatus(thread, 'Seccomp'), '2');
    }
    // It holds a uprobe for the moment in which it hands it over.
    await until(() => {
      const { stdout } = spawnSync('find', [`/proc/${service.pid}/fd`, '!', '-name', '[012]', '-printf', '%l\n'], { encoding: 'utf8' });
      return !/bpf|perf_event/.test(stdout) && stdout.match(/^socket:/gm).length === 1;
    }, 'the broker to hold only its channel');
    assert.equal(fs.statSync(path.join(service.state, 'token')).mode & 0o777, 0o600);
  });

  await t.test('a scrape holds all that happened before it, and resets nothing', async () => {
    await app.getMany('/users/7', 25);
    await app.ask('gc');
    for (let scrape = 0; scrape < 2; scrape++) {
      const metrics = await service.metrics();
      assert.equal(metrics.sum(SERVED, { service: 'shop', http_route: '/users/:id', http_response_status_code: 200 }), 25);
      assert.ok(metrics.sum('nodejs_gc_duration_seconds_count', { kind: 'major' }) >= 1);
      assert.equal(metrics.sum('nodeprof_target_up', { pid: app.pid }), 1);
      assert.deepEqual(metrics.find('nodeprof_probe_up').filter((series) => !series.value), []);
    }
  });

  await t.test('/metrics comes as text, gzip or protobuf', async () => {
    const packed = await service.get('/metrics', { 'accept-encoding': 'br, gzip' });
    assert.equal(packed.headers['content-encoding'], 'gzip');
    checkMetrics(zlib.gunzipSync(packed.body));
    assert.equal((await service.get('/metrics', { 'accept-encoding': 'gzip;q=0' })).headers['content-encoding'], undefined);

    const protobuf = 'application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited';
    const typeFor = async (accept) => (await service.get('/metrics', { accept })).headers['content-type'];
    assert.match(await typeFor(`${protobuf},text/plain;version=0.0.4;q=0.5`), /protobuf/);
    assert.match(await typeFor(`text/plain;q=0.5,${protobuf};q=0.2`), /^text\/plain/);
  });

  await t.test('it answers while the target is stuck, and overlapping profiles both show why', async () => {
    const stalled = app.get('/stuck');
    await until(async () => (await service.metrics()).sumOrZero('nodeprof_eventloop_blocked_seconds') > 0.2, 'a stall');
    const profiles = await Promise.all(['', '&service=shop', '&service=other']
      .map((filter) => service.getWithToken(`/debug/pprof/profile?seconds=2${filter}`)));
    fs.writeFileSync(release, '');
    await stalled;
    await service.waitFor(/^nodeprof: stall: shop\[\d+\] main stalled for .* in crunchNumbers .*service_app\.js:\d+/m, 'stderr');

    const weights = [];
    for (const { status, body } of profiles) {
      assert.equal(status, 200);
      const file = path.join(scratch(t), 'profile.pb.gz');
      fs.writeFileSync(file, body);
      const { stdout } = await run(t, ['report', file, '-o', '-']);
      weights.push(weigh(parseFolded(stdout), /^crunchNumbers /));
      assert.ok(zlib.gunzipSync(body).includes('nanoseconds'));
    }
    assert.deepEqual(weights.map((weight) => weight > 0), [true, true, false]);
  });

  await t.test('the page gets what is on disk and what is not yet, once each', async () => {
    await app.getMany('/users/8', 5);
    assert.deepEqual(JSON.parse((await service.getWithToken('/api/services')).text).services, ['shop']);
    assert.match((await service.getWithToken('/api/recording')).text, /crunchNumbers/);
    const download = await service.getWithToken('/api/download?format=prom&from=0');
    assert.match(download.headers['content-disposition'], /\.prom"/);
    assert.match(download.text, new RegExp(`^${SERVED}.*"/users/:id".* 30$`, 'm'));
  });

  await t.test('what should be refused is', async () => {
    const statusFor = async (...args) => (await service.get(...args)).status;
    const token = service.token();
    for (const url of ['/', '/api/services', '/api/recording', '/api/download?format=folded', '/debug/pprof/profile?seconds=1']) {
      assert.equal(await statusFor(url), 401, url);
      assert.equal(await statusFor(url, { authorization: `Bearer ${token.slice(0, -1)}` }), 401, url);
    }
    assert.equal(await statusFor(`/?token=${token}`), 200);
    assert.equal(await statusFor('/?token='), 401);
    assert.equal(await statusFor(`/api/recording?token=${token}`), 401);
    for (const host of ['example.com', 'localhost.example.com', '127.0.0.1.example.com:80']) {
      assert.equal(await statusFor('/metrics', { host }), 403, host);
    }
    for (const host of ['localhost', 'LOCALHOST:80', '[::1]:9']) assert.equal(await statusFor('/healthz', { host }), 200, host);
    for (const url of ['/debug/pprof/profile?seconds=0', '/debug/pprof/profile?seconds=601', '/api/recording?from=x', '/api/download?format=exe']) {
      assert.equal((await service.getWithToken(url)).status, 400, url);
    }
    assert.equal(await statusFor('/../../etc/passwd'), 404);

    const port = service.port();
    assert.equal(await statusOf(t, port, 'POST /metrics HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n'), 405);
    assert.equal(await statusOf(t, port, 'GET /metrics HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n'), 413);
    // The connection may be reset before the refusal is read.
    assert.ok([431, 0].includes(await statusOf(t, port, `GET /metrics HTTP/1.1\r\nHost: localhost\r\nX: ${'x'.repeat(40_000)}\r\n\r\n`)));
  });

  await t.test('more stuck clients than it has room for stop neither scrapes nor sampling', async () => {
    const before = (await service.metrics()).sumOrZero('nodeprof_samples_total');
    for (let i = 0; i < 300; i++) {
      await openSocket(t, service.port(), i % 2 ? 'GET /metr' : 'GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n');
    }
    await until(async () => {
      await app.get('/stall/40');
      return (await service.metrics()).sumOrZero('nodeprof_samples_total') > before;
    }, 'more samples');
    assert.equal((await service.get('/healthz')).status, 200);
  });

  await t.test('a profile may take longer than a client may be silent', async () => {
    assert.equal((await longProfile).status, 200);
  });

  await t.test('the end of the target is shown, and Ctrl-C ends the service well', async () => {
    await app.kill('SIGKILL');
    await service.waitFor(/exit: shop\[\d+\] was ended by signal SIGKILL/, 'stderr');
    await service.metrics();
    const metrics = await service.metrics();
    assert.deepEqual(metrics.find('nodeprof_target_up').map((series) => series.value), [0]);
    assert.deepEqual(metrics.find('process_resident_memory_bytes'), []);
    assert.equal(metrics.sum(SERVED, { http_route: '/users/:id' }), 30);
    assert.equal((await service.kill('SIGINT')).status, 0);
  });
});

test('the death of either process ends the other', async (t) => {
  const app = await startApp(t);
  const [first, second] = await Promise.all([1, 2].map(() => serve(t, ['-p', app.pid, '-e', 'cpu,gc'])));

  const worker = first.workerPid();
  first.child.kill('SIGKILL');
  await until(() => isGone(worker), 'the worker to end');

  process.kill(second.workerPid(), 'SIGKILL');
  const { status, stderr } = await second.wait();
  assert.equal(status, 1);
  assert.match(stderr, /the worker was ended by a signal/);
  await app.ask('gc');
  assert.equal((await app.get('/')).status, 200);
});

test('a reload keeps the counters, and a failed one the settings', async (t) => {
  const app = await startApp(t);
  const config = path.join(scratch(t), 'nodeprof.conf');
  const reload = async (text, expected) => {
    const seen = service.stderr.length;
    fs.writeFileSync(config, `pid = ${app.pid}\r\nevents = cpu,http.server\r\n${text}`);
    service.child.kill('SIGHUP');
    await until(() => expected.test(service.stderr.slice(seen)), () => `${expected} in ${service.stderr}`);
  };
  fs.writeFileSync(config, `pid = ${app.pid}\r\nevents = cpu,http.server\r\n`);
  const service = await serve(t, ['--config', config, '--max-overhead', '0']);
  await app.getMany('/', 3);

  const worker = service.workerPid();
  await reload('', /nothing has changed/);
  await reload('\nstall = soon', /nodeprof\.conf:4: stall: 'soon' is not a duration.*old settings stay/);
  assert.equal(service.workerPid(), worker);

  await reload('user = no-such-user', /no user 'no-such-user'[^]*old settings stay[^]*serving on/);
  await app.getMany('/', 2);
  assert.equal((await service.metrics()).sum(SERVED), 5);

  await reload('Metric_Prefix = np_\nmetrics-auth = yes', /serving on[^]*reloaded/);
  await app.getMany('/', 2);
  assert.equal((await service.get('/metrics')).status, 401);
  assert.match((await service.getWithToken('/metrics')).text, new RegExp(`^np_${SERVED}.* 7$`, 'm'));
});

test('with no option at all it finds every Node process, and counters outlast a restart', async (t) => {
  // Its own processes, network and files, so that the defaults touch nothing of this machine's.
  const namespaces = start(t, 'unshare', ['--pid', '--net', '--fork', '--kill-child', '--mount-proc', 'bash', '-ec', `
    mount -t tmpfs none /var/lib
    [ ! -d /etc/nodeprof ] || mount -t tmpfs none /etc/nodeprof
    ip link set lo up
    scrape() { curl -sf 127.0.0.1:19464/metrics; }
    "$1" serve &
    for run in 1 2; do
      PORT=8080 "$2" "$3" & app=$!
      until scrape | grep -q "^nodeprof_target_up.*pid=.$app.} 1" && curl -s 127.0.0.1:8080/ready; do sleep 0.1; done
      curl -s 127.0.0.1:8080/counted
      kill $app; wait $app || true
    done >/dev/null
    scrape
    stat -c '# %n %a' /var/lib/nodeprof /var/lib/nodeprof/token`, 'bash', NODEPROF, process.execPath, fixture('service_app.js')]);
  const { status, stdout, stderr } = await namespaces.wait();
  assert.equal(status, 0, stderr);
  assert.match(stdout, new RegExp(`^${SERVED}.*"/counted".* 2$`, 'm'));
  assert.match(stdout, /nodeprof 700\n.*token 600\n$/);
});

test('a Unix socket needs no token, and a command gives its status', async (t) => {
  const state = scratch(t);
  const socketPath = path.join(state, 'socket');
  const service = await connect(start(t, NODEPROF, serveArguments(state, [
    '--listen', `unix:${socketPath}`, '-e', 'cpu', '--', process.execPath, '-e', 'process.stdin.on("data", () => process.exit(3))',
  ])), state);
  assert.equal(fs.statSync(socketPath).mode & 0o777, 0o600);
  await until(async () => JSON.parse((await request({ socketPath, path: '/api/services' })).text).services.length, 'the command');
  service.send();
  assert.equal((await service.wait()).status, 3);
});

test('bad input says what to do', async (t) => {
  const taken = net.createServer().listen(0, '127.0.0.1');
  t.after(() => taken.close());
  await once(taken, 'listening');
  const sleeper = start(t, 'sleep', [60]);
  const cases = [
    [['--listen', 'example.com:80'], 2, /not an address to listen on/],
    [['--history-size', '5'], 2, /not a size/],
    [['--config', '/no/such/file'], 2, /cannot read \/no\/such\/file/],
    [['--token-file', '/dev/null'], 1, /holds no token/],
    [['--user', 'root'], 1, /is root/],
    [['--listen', taken.address().port], 1, /Address already in use.*--listen/],
    [['--state-dir', '/dev/null/x'], 1, /cannot keep state.*--state-dir/],
    [[], 1, /is sleep, not a Node\.js process/],
  ];
  for (const [args, expectedStatus, message] of cases) {
    const { status, stderr } = await run(t, serveArguments(scratch(t), ['-p', sleeper.pid, '-e', 'cpu', ...args]));
    assert.match(stderr, message);
    assert.equal(status, expectedStatus, stderr);
  }
});

test('the rules fire, and the unit is hardened', () => {
  const cwd = path.join(ROOT, 'deploy');
  execFileSync('promtool', ['check', 'config', 'prometheus/prometheus.yml'], { cwd });
  execFileSync('promtool', ['test', 'rules', 'prometheus/alerts_test.yml'], { cwd });
  const { stdout, stderr } = spawnSync('systemd-analyze', ['security', '--offline=true', './nodeprof.service'], { cwd, encoding: 'utf8' });
  assert.ok(Number(stdout.match(/exposure level.*: ([\d.]+)/)?.[1]) <= 3.5, stdout + stderr);
});
