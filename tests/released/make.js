// Makes a release's files, and that release's own reading of them. See README.md.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const zlib = require('node:zlib');
const { buildAddon } = require('../e2e/lib/addon');
const { attach, startNodeprof } = require('../e2e/lib/nodeprof');
const { scratch, sleep, start } = require('../e2e/lib/process');
const { readRelease } = require('./reading');

const release = path.resolve(process.argv[2]);
const EVERY_EVENT = 'cpu,gc,stall,http.server,http.client,net,offcpu,fs,dns,pool,alloc,deopt,syscall:*stat*,' +
  'func:traced.node:planted::nap,usdt:traced:values,usdt:traced:begin..end:join=1/2:label=2';

async function startApp(t, service) {
  const directory = `/srv/app/${service}`;
  fs.mkdirSync(directory, { recursive: true });
  fs.writeFileSync(`${directory}/package.json`, JSON.stringify({ name: service }));
  fs.copyFileSync(path.join(__dirname, 'app.js'), `${directory}/app.js`);
  const app = start(t, '/srv/node', ['--expose-gc', `${directory}/app.js`], { cwd: directory });
  await app.next();
  return app;
}

test('a neutral home', () => {
  fs.mkdirSync('/srv/app');
  fs.copyFileSync(process.execPath, '/srv/node');
  fs.copyFileSync(buildAddon('traced.cc'), '/srv/app/traced.node');
});

test('a recording', async (t) => {
  const app = await startApp(t, 'shop');
  const outputs = ['pb.gz', 'jsonl', 'folded', 'cpuprofile'];
  const nodeprof = await attach(t, app, ['-e', EVERY_EVENT], { outputs });
  await app.ask();
  const { file } = await nodeprof.stop();
  fs.copyFileSync(file('pb.gz'), `${release}/record.pb.gz`);
  for (const extension of outputs.slice(1)) {
    fs.writeFileSync(`${release}/record.${extension}.gz`, zlib.gzipSync(fs.readFileSync(file(extension))));
  }
});

test('a history of two services, of which one exits and one is killed', async (t) => {
  const apps = [await startApp(t, 'shop'), await startApp(t, 'billing')];
  const pids = apps.map((app) => app.pid).join();
  const service = startNodeprof(t, ['serve', '-p', pids, '-e', '+fs,dns,pool', '--max-overhead', 0, '--state-dir', '/srv/state']);
  await service.waitFor(/^nodeprof: attached/m, 'stderr');
  for (const app of apps) await app.ask();
  await sleep(3000);
  apps[0].child.stdin.end();
  await apps[1].kill('SIGKILL');
  await sleep(3000);
  await service.kill();
  fs.cpSync('/srv/state/history', `${release}/state/history`, { recursive: true });
});

test('what the release reads in them', (t) => {
  fs.writeFileSync(`${release}/expected.json.br`, zlib.brotliCompressSync(JSON.stringify(readRelease(release, scratch(t)))));
});
