// Runs in a guest whose kernel has the fix for the usercopy lock-up, and hardening on. With
// `setarch --uname-2.6` its version is too old to show that, as where the fix was backported.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { test } = require('node:test');
const { NODEPROF } = require('../e2e/lib/nodeprof');
const { scratch, start } = require('../e2e/lib/process');

assert.ok(process.env.EMULATED, 'this turns kprobes off, so run it through tests/vm/run.sh');

const RECORD = ['--all', '-e', 'gc', '-d', '0.1', '-o', 'out.prom'];
const REMEDY = /may lock up.*Update the kernel.*hardened_usercopy=off/;

const runAsOld = (t, args) => start(t, 'setarch', ['--uname-2.6', NODEPROF, ...args], { cwd: scratch(t) }).wait();

test('a kernel that shows a backport of the fix is accepted', async (t) => {
  const { status, stderr } = await runAsOld(t, RECORD);
  assert.equal(status, 0, stderr);
});

test('one that cannot show it is refused with the remedy, unless its version clears it', async (t) => {
  const directory = '/sys/kernel/debug';
  execFileSync('mount', ['-t', 'debugfs', 'debug', directory]);
  fs.writeFileSync(`${directory}/kprobes/enabled`, '0');

  const refused = await runAsOld(t, RECORD);
  assert.equal(refused.status, 1);
  assert.match(refused.stderr, REMEDY);

  const doctor = await runAsOld(t, ['doctor']);
  assert.equal(doctor.status, 1);
  assert.match(doctor.stdout, /FAILED +usercopy\n/);
  assert.match(doctor.stdout, REMEDY);

  const { status, stderr } = await start(t, NODEPROF, RECORD, { cwd: scratch(t) }).wait();
  assert.equal(status, 0, stderr);
});
