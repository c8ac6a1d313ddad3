// Services are named as their owners know them, whatever starts them.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { defaultNode } = require('./lib/nodes');
const { attach } = require('./lib/nodeprof');
const { scratch, start, until } = require('./lib/process');
const { serve } = require('./lib/service');

const UNIFIED = fs.readFileSync('/proc/mounts', 'utf8').match(/^\S+ (\S+) cgroup2 /m)[1];
const SECRET = 'hunter2-swordfish';

// Takes the title in TITLE, and starts the scripts in CHILDREN.
const SCRIPT = `const { TITLE, CHILDREN, ...env } = process.env;
  if (TITLE) process.title = TITLE;
  for (const child of CHILDREN?.split(' ') ?? []) require('child_process').fork(child, { env });
  console.log(JSON.stringify(process.pid));
  setInterval(() => {}, 1000);`;

// A directory with these scripts, and with packages of these names.
function makeTree(t, scripts, packages = {}) {
  const root = scratch(t);
  const write = (file, text) => {
    fs.mkdirSync(path.dirname(path.join(root, file)), { recursive: true });
    fs.writeFileSync(path.join(root, file), text);
  };
  for (const script of scripts) write(script, SCRIPT);
  for (const [directory, name] of Object.entries(packages)) write(`${directory}/package.json`, JSON.stringify({ name }));
  return root;
}

// Resolves to its PID, and those of its children.
async function launch(t, cwd, script, env = {}, unit) {
  const join = unit ? `echo $$ >${unit.group}/cgroup.procs && ` : '';
  const app = start(t, 'sh', ['-c', `${join}exec "$@"`, 'sh', defaultNode.path, script, `--key=${SECRET}`],
    { cwd, env: { API_KEY: SECRET, ...env } });
  const pids = [await app.next()];
  while (pids.length <= (env.CHILDREN?.split(' ').length ?? 0)) pids.push(await app.next());
  return pids;
}

let units = 0;

function makeUnit(t) {
  const name = `nodeprof-names-${process.pid}-${units++}`;
  const group = path.join(UNIFIED, `${name}.service`);
  fs.mkdirSync(group);
  t.after(async () => {
    fs.writeFileSync(path.join(group, 'cgroup.kill'), '1');
    await until(() => fs.readFileSync(path.join(group, 'cgroup.events'), 'utf8').includes('populated 0'), 'the unit to end');
    fs.rmdirSync(group);
  });
  return { name, group };
}

const namesIn = (metrics, pids) => pids.map((pid) => metrics.find('nodeprof_target_up', { pid })[0]?.labels.service);

async function recordedNames(t, pids) {
  const nodeprof = await attach(t, ['-p', pids.join()], ['-e', 'cpu'], { outputs: ['prom'] });
  return namesIn((await nodeprof.stop()).metrics, pids);
}

test('pm2\'s applications have their own names, in the unprivileged service too', async (t) => {
  const root = makeTree(t, ['app.js', 'pm2/lib/Daemon.js', 'pm2/lib/ProcessContainer.js'], { '.': 'deploy' });
  const unit = makeUnit(t);
  const inherited = { name: 'outer', pm_id: '9' };
  const pids = [
    await launch(t, root, `${root}/pm2/lib/Daemon.js`, { ...inherited, TITLE: 'PM2 v7.0.4: God Daemon (/root/.pm2)' }, unit),
    await launch(t, root, 'pm2/lib/Daemon.js', {}, unit),
    await launch(t, root, 'app.js', { name: 'mailer', pm_id: '0', CHILDREN: 'app.js' }, unit),
    await launch(t, root, 'pm2/lib/ProcessContainer.js',
      { ...inherited, pm2_env: JSON.stringify({ env: { name: SECRET }, name: 'shop' }) }, unit),
    await launch(t, root, 'app.js', { name: SECRET }),
  ].flat();
  const expected = ['pm2', 'pm2', 'mailer', 'mailer', 'shop', 'deploy'];

  assert.deepEqual(await recordedNames(t, pids), expected);
  const service = await serve(t, ['-p', pids.join(), '-e', 'cpu']);
  assert.deepEqual(namesIn(await service.metrics(), pids), expected);
  assert.ok(!((await service.get('/metrics')).text + service.stdout + service.stderr).includes(SECRET));
});

test('a title that gives the script leads to its package, and shows no argument', async (t) => {
  const root = makeTree(t, ['billing/app.js'], { billing: 'billing', deploy: 'deploy' });
  const script = `${root}/billing/app.js`;
  const pids = await launch(t, `${root}/deploy`, script, { TITLE: `node ${script} /${SECRET}` });
  assert.deepEqual(await recordedNames(t, pids), ['billing']);
});

test('a unit with one application keeps its name, with its copies, children and launcher', async (t) => {
  const root = makeTree(t, ['shop/server.js', 'shop/job.js', 'bin/npm-cli.js'], { '.': 'workspace', shop: 'shop' });
  const unit = makeUnit(t);
  const pids = [
    await launch(t, root, 'bin/npm-cli.js', { CHILDREN: 'shop/server.js' }, unit),
    await launch(t, root, 'shop/server.js', { CHILDREN: `shop/job.js ${root}/shop/server.js ${root}/shop/server.js` }, unit),
    await launch(t, `${root}/shop`, 'server.js', {}, unit),
  ].flat();
  assert.deepEqual(await recordedNames(t, pids.slice(1)), Array(6).fill(unit.name));
});

test('each of a unit\'s several applications is a service, whichever is seen first', async (t) => {
  const root = makeTree(t, ['billing/index.js', 'billing/job.js', 'shop/api.js', 'shop/mailer.js', 'a/main.js', 'b/main.js'],
    { billing: '@acme/billing', shop: 'shop' });
  const unit = makeUnit(t);
  const pids = [await launch(t, `${root}/billing`, 'index.js', { CHILDREN: 'job.js' }, unit)].flat();
  for (const script of ['shop/api.js', 'shop/mailer.js', 'a/main.js', 'b/main.js']) pids.push(...await launch(t, root, script, {}, unit));
  const expected = ['@acme/billing', '@acme/billing', 'api', 'mailer', 'a', 'b'];

  assert.deepEqual(await recordedNames(t, pids), expected);
  assert.deepEqual(await recordedNames(t, [pids[3], pids[1]]), [expected[3], expected[1]]);
  const service = await serve(t, ['--unit', unit.name, '-e', 'cpu']);
  await until(async () => namesIn(await service.metrics(), pids).every(Boolean), 'every process');
  assert.deepEqual(namesIn(await service.metrics(), pids), expected);
});
