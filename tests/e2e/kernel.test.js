// The oldest kernel that nodeprof supports, whose verifier is the strictest. `make test-vm` does more.
'use strict';

const assert = require('node:assert/strict');
const path = require('node:path');
const { test } = require('node:test');
const { NODEPROF } = require('./lib/nodeprof');
const { ROOT, start } = require('./lib/process');

const GUEST = process.arch === 'arm64' ? '6.1-arm64' : '6.1';

test('on Linux 6.1 every program loads, and every event counts', async (t) => {
  const command = ['env', `NODEPROF=${NODEPROF}`, process.execPath, '--test-reporter=tap', 'tests/vm/events.js'];
  const guest = start(t, path.join(ROOT, 'tests/vm/run.sh'), [GUEST, ...command], { env: { GUEST_TIMEOUT: '500' } });
  const { status, stdout, stderr } = await guest.exited;

  assert.equal(status, 0, stdout + stderr);
  assert.match(stdout, /^ok 1 - every event works on Linux 6\.1\./m);
});
