// `make check-image`: the image, run by runc with the DaemonSet's capabilities, profiles a Node in
// another container. Both are under a PID namespace of this test's, which stands for the host.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { ROOT, fixture, scratch, start, until } = require('../e2e/lib/process');
const { connect, request } = require('../e2e/lib/service');

const CONTAINER_ID = 'c0ffee'.padEnd(64, '0');
const manifest = fs.readFileSync(path.join(ROOT, 'deploy/kubernetes/daemonset.yaml'), 'utf8');
const capabilities = manifest.match(/add: \[(.*)\]/)[1].split(', ').map((name) => `CAP_${name}`);

assert.equal(process.pid, 1, 'run this through make');

function runContainer(t, bundle, id, change) {
  const file = path.join(bundle, 'config.json');
  const config = JSON.parse(fs.readFileSync(file, 'utf8'));
  config.process.terminal = false;
  config.root.readonly = true;
  config.linux.namespaces = config.linux.namespaces.filter(({ type }) => type !== 'network');
  change(config);
  fs.writeFileSync(file, JSON.stringify(config));
  const runc = ['--root', path.join(bundle, 'runc')];
  return Object.assign(start(t, 'runc', [...runc, 'run', '--bundle', bundle, id]), {
    remove: () => execFileSync('runc', [...runc, 'delete', '--force', id]),
  });
}

function makeAppBundle(t) {
  const bundle = scratch(t);
  const libraries = execFileSync('ldd', [process.execPath], { encoding: 'utf8' }).match(/\/\S+/g);
  const copy = (from, to) => fs.cpSync(fs.realpathSync(from), path.join(bundle, 'rootfs', to));
  for (const library of libraries) copy(library, library);
  copy(process.execPath, '/node');
  copy(fixture('service_app.js'), '/srv/app.js');
  execFileSync('runc', ['spec'], { cwd: bundle });
  return bundle;
}

test('the image', async (t) => {
  const [state, logs, bundle] = [scratch(t), scratch(t), path.join(scratch(t), 'bundle')];
  fs.chmodSync(logs, 0o755);
  fs.symlinkSync('nowhere', path.join(logs, `web-1_shop_api-${CONTAINER_ID}.log`));
  execFileSync('umoci', ['unpack', '--image', process.env.IMAGE, bundle]);

  const app = runContainer(t, makeAppBundle(t), CONTAINER_ID, (config) => {
    Object.assign(config.process, { args: ['/node', '/srv/app.js'], user: { uid: 1000, gid: 1000 } });
  });
  const agent = runContainer(t, bundle, 'nodeprof', (config) => {
    config.process.args.push('--listen=127.0.0.1:0', '--pod-logs=/logs');
    config.process.capabilities = { bounding: capabilities, effective: capabilities, permitted: capabilities };
    delete config.process.rlimits;
    config.linux.namespaces = config.linux.namespaces.filter(({ type }) => type !== 'pid');
    config.mounts.push(...[[state, '/var/lib/nodeprof'], [logs, '/logs']]
      .map(([source, destination]) => ({ source, destination, type: 'bind', options: ['bind'] })));
  });
  try {
    const { port } = await app.next();
    const service = await connect(agent, state);
    const pod = { namespace: 'shop', pod: 'web-1', container: 'api' };
    await until(async () => (await service.metrics()).sumOrZero('nodeprof_target_up', pod), () => `the pod\n${agent.stderr}`);

    await request({ port, path: '/stall/1000' });
    await agent.waitFor(/stall: shop\/web-1\/api.* in crunchNumbers \/srv\/app\.js/, 'stderr');
    assert.equal((await service.metrics()).sum('http_server_request_duration_seconds_count', pod), 1);
    assert.match((await service.getWithToken('/api/download?format=folded')).text, /crunchNumbers \/srv\/app\.js/);
    t.diagnostic(agent.stderr);
  } finally {
    agent.remove();
    app.remove();
  }
});
