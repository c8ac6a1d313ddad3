// A reload waits 30 s for a worker that makes no progress, which is too long for `make test`.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { scratch } = require('../e2e/lib/process');
const { serve, startApp } = require('../e2e/lib/service');

test('a worker that never stops is killed, and the reload goes on', async (t) => {
  const app = await startApp(t);
  const config = path.join(scratch(t), 'nodeprof.conf');
  fs.writeFileSync(config, '');
  const service = await serve(t, ['--config', config, '-p', app.pid, '-e', 'cpu,gc']);
  process.kill(service.workerPid(), 'SIGSTOP');
  fs.writeFileSync(config, '# changed\n');
  service.child.kill('SIGHUP');
  await service.waitFor(/killing the worker[^]*reloaded/, 'stderr');
  assert.equal((await service.get('/healthz')).status, 200);
});
