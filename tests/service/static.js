// `make check-static`: each command of the static binary, in a root that holds nothing else.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { NODEPROF, run } = require('../e2e/lib/nodeprof');
const { parseFolded, weigh } = require('../e2e/lib/parse');
const { ROOT, scratch, start, until } = require('../e2e/lib/process');
const { connect, startApp } = require('../e2e/lib/service');

const MOUNT = process.env.EMULATED ? '/run/busybox mount' : 'mount';
const ENTER = `${MOUNT} -t proc proc proc && ${MOUNT} -t sysfs sys sys && exec chroot . /nodeprof "$@"`;

function emptyRoot(t) {
  const root = scratch(t);
  fs.chmodSync(root, 0o755);
  for (const name of ['proc', 'sys']) fs.mkdirSync(path.join(root, name));
  fs.copyFileSync(NODEPROF, path.join(root, 'nodeprof'));
  const begin = (...args) => start(t, 'unshare', ['--mount', 'sh', '-c', ENTER, 'sh', ...args], { cwd: root });
  const output = async (...args) => {
    const { status, stdout, stderr } = await begin(...args).wait();
    assert.equal(status, 0, `${args.join(' ')}: ${stdout}${stderr}`);
    return stdout;
  };
  return { root, begin, output };
}

test('it records, and reads what it wrote', async (t) => {
  const { root, begin, output } = emptyRoot(t);
  const app = await startApp(t);
  const recorder = begin('-p', app.pid, '-o', 'a.nodeprof', '-o', 'a.html', '-o', 'a.pb.gz');
  await recorder.waitFor(/^nodeprof: attached/m, 'stderr');
  await app.getMany('/ok', 1);
  await app.getMany('/stall/1500', 1);
  const { status, stdout, stderr } = await recorder.kill('SIGINT');
  assert.equal(status, 0, stderr);
  assert.match(stdout, /Event loop blocked[^]* in crunchNumbers /);

  const folded = await output('report', 'a.nodeprof', '-o', '-');
  assert.ok(weigh(parseFolded(folded), /^crunchNumbers /) > 0);
  fs.writeFileSync(path.join(root, 'utf-16'), Buffer.from(`\ufeff${folded}`, 'utf16le'));
  assert.equal(await output('report', 'utf-16', '-o', '-'), folded);
  assert.match(await output('diff', 'a.pb.gz', 'a.pb.gz'), /Before/);
});

test('its other commands work', async (t) => {
  const { output } = emptyRoot(t);
  const app = await startApp(t);
  assert.match(await output('list'), new RegExp(`\\b${app.pid}\\b`));
  assert.equal(JSON.parse(await output('dump', '-p', app.pid, '--json')).threads[0].thread, 'main');
  assert.ok(JSON.parse(await output('heap', '-p', app.pid, '--json')).heaps[0].used_bytes > 1e6);
  assert.match(await output('top', '-p', app.pid, '-d', '2'), /CPU/);
  await output('trace', '-p', app.pid, '-e', 'gc', '-d', '0.2');
  assert.match(await output('doctor'), /BTF/);
});

test('it serves, and keeps a history', async (t) => {
  const { root, begin, output } = emptyRoot(t);
  const app = await startApp(t);
  const agent = begin('serve', '-p', app.pid, '--listen', '127.0.0.1:0', '--state-dir', '/state');
  const service = await connect(agent, path.join(root, 'state'));
  await until(async () => (await service.metrics()).sumOrZero('nodeprof_target_up'), () => `the target\n${agent.stderr}`);
  await app.getMany('/ok', 1);
  await app.getMany('/stall/1500', 1);
  await agent.waitFor(/stall: .* in crunchNumbers /, 'stderr');
  assert.equal((await service.metrics()).sum('http_server_request_duration_seconds_count'), 2);
  assert.match((await service.getWithToken('/')).text, /<script/);
  assert.equal((await agent.kill()).status, 0, agent.stderr);
  assert.match(await output('report', '--state-dir', '/state', '--last', '1h', '-o', '-'), /crunchNumbers /);
});

test('it holds a command, and explains its start-up', async (t) => {
  const script = `const s = require('express')().listen(0, () => s.close())`;
  const { status, stdout, stderr } = await run(t, ['-e', 'cpu', '--', process.execPath, '-e', script], { env: { NODE_PATH: path.join(ROOT, 'node_modules') } });
  assert.equal(status, 0, stderr);
  assert.match(stdout, /^Start-up took .* on port \d+[^]*s {2}express$/m);
  assert.doesNotMatch(stdout, /cannot/);
});

test('a command gets the home and the groups of the user who ran sudo', { skip: process.env.EMULATED }, async (t) => {
  const directory = scratch(t);
  fs.writeFileSync(path.join(directory, 'passwd'), 'root:x:0:0::/root:/bin/sh\nada:x:4100:4100::/home/ada:/bin/sh\n');
  fs.writeFileSync(path.join(directory, 'group'), 'ada:x:4100:\nops:x:4200:bob,ada\nweb:x:4300:adam\n');
  const script = 'mount --bind passwd /etc/passwd && mount --bind group /etc/group && exec "$0" -e cpu -o - -- sh -c \'echo $HOME $(id -G) >&2\'';
  const options = { cwd: directory, env: { SUDO_UID: '4100', SUDO_GID: '4100' } };
  assert.match((await start(t, 'unshare', ['--mount', 'sh', '-c', script, NODEPROF], options).wait()).stderr, /^\/home\/ada 4100 4200$/m);
  assert.match((await run(t, ['serve', '--config', '/dev/null', '-p', process.pid, '--user', 'no-such-user'])).stderr, /there is no user/);
});
