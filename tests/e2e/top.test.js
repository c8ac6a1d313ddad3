// `nodeprof top`, in tmux's pseudo-terminal and through a pipe.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { test } = require('node:test');
const { NODEPROF, run, startNodeprof } = require('./lib/nodeprof');
const { scratch, start, startWorkload, until } = require('./lib/process');
const { request } = require('./lib/service');

/** Runs a shell command in a terminal of 80 by 24, on a tmux server that ends with the test. */
async function openTerminal(t, command, locale) {
  const socket = `${scratch(t)}/tmux`;
  const env = { ...process.env, LC_ALL: 'C.UTF-8', TMUX: undefined };
  const tmux = (...args) => execFileSync('tmux', ['-u', '-S', socket, ...args], { encoding: 'utf8', env });
  start(t, 'tmux', ['-D', '-u', '-f', '/dev/null', '-S', socket], { env });
  await until(() => fs.existsSync(socket), 'tmux');
  tmux('new-session', '-d', '-x', '80', '-y', '24', 'env', `LC_ALL=${locale}`, 'sh', '-c', `${command}; read line`);
  const screen = () => tmux('capture-pane', '-p');
  const shows = (pattern) => until(() => screen().match(pattern)?.input, () => `${pattern} in\n${screen()}`);
  return { tmux, screen, shows };
}

test('it shows the load and a blocked loop, survives resizes, and restores the terminal', async (t) => {
  const workload = await startWorkload(t, 'hang.js');
  const release = `${scratch(t)}/release`;
  const { tmux, screen, shows } = await openTerminal(t,
    `echo earlier; before=$(stty -g); '${NODEPROF}' top -p ${workload.pid}; echo "status $?"; [ "$(stty -g)" = "$before" ] && echo restored`,
    'C.UTF-8');

  await shows(/HTTP in +[1-9]\d*\/s +p50.*\d% +grind .*hang\.js:\d+/s);
  for (const row of ['CPU', 'Loop busy', 'GC', 'HTTP in', 'HTTP out', 'Connections', 'Bytes', 'Memory']) {
    await shows(new RegExp(`^${row} .*[▁-▇]$`, 'm'));
  }
  await shows(/^(.*\n){23}q quit/);

  workload.send(release);
  await shows(/LOOP BLOCKED for [\d.]+ s, .*hang%1B\[2J\s+\S*hang\.js:\d+/);
  for (const [columns, lines] of [[12, 3], [1, 1], [130, 40]]) tmux('resize-window', '-x', columns, '-y', lines);
  await shows(/^(.*\n){39}q quit/);
  fs.writeFileSync(release, '');
  await shows(/^(?!.*LOOP BLOCKED).*Stalls +lasted.*\d:\d\d +[\d.]+ s +\d+ (cpu|starved) +hang%1B/s);

  tmux('send-keys', 'n');
  await shows(/Hottest native code/);
  tmux('send-keys', 'p');
  await shows(/PAUSED/);
  tmux('send-keys', 'q');
  await shows(/status 0\nrestored/);
  // tmux itself may leave a line behind when it reflows a screen of one cell.
  assert.match(screen(), /earlier\nnodeprof: attached.*\nstatus 0\nrestored\s*$/);
  assert.equal(tmux('display-message', '-p', '#{alternate_on} #{cursor_flag}'), '0 1\n');
});

test('without UTF-8 it draws in ASCII, and it ends with its target', async (t) => {
  const workload = await startWorkload(t, 'hang.js');
  const { shows } = await openTerminal(t, `'${NODEPROF}' top -p ${workload.pid} </dev/null; echo "status $?"`, 'C');
  assert.match(await shows(/^CPU .*[_.:=+*#-]$/m), /^[ -~\n]*$/);
  await workload.kill();
  await shows(/was ended by SIGTERM\.\nnodeprof: the target has ended\.\nstatus 0/);
});

test('piped, it prints plain lines, and ends quietly when the reader does', async (t) => {
  const workload = await startWorkload(t, 'hang.js');
  const top = startNodeprof(t, ['top', '-p', workload.pid]);
  await top.waitFor(/^\d\d:\d\d:\d\d {2}CPU [\d.]+% .*HTTP in \d+\/s .*hottest \d+% grind .*hang\.js:\d+$/m);
  assert.ok(!top.stdout.includes('\x1b'));
  top.child.stdout.destroy();
  const { status, stderr } = await top.wait();
  assert.equal(status, 0, stderr);
  assert.doesNotMatch(stderr, /pipe/i);
});

test('it asks for a target', async (t) => {
  const { status, stderr } = await run(t, ['top']);
  assert.equal(status, 2);
  assert.match(stderr, /which process\?/);
});

test('piped, it prints a finding once', async (t) => {
  const app = await startWorkload(t, 'scenarios.js', { args: ['failingServer'] });
  const top = startNodeprof(t, ['top', '-p', app.pid]);
  await top.waitFor(/attached/, 'stderr');
  await request({ port: app.ready.port, path: '/pay' });
  await top.waitFor(/GET \/pay failed 1 of 1 time, with 500\n[^]*CPU[^]*CPU/);
  assert.equal(top.stdout.match(/failed/g).length, 1);
});
