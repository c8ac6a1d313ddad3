// What systemd hears from the service while a reload is slow, and while the worker hangs.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { scratch, sleep, start, until } = require('./lib/process');
const { serve, startApp } = require('./lib/service');

// Node has no Unix datagram sockets, and every Debian has Perl.
const LISTEN = `
  $| = 1;
  $listener = IO::Socket::UNIX->new(Type => SOCK_DGRAM, Local => $ARGV[0]) or die;
  for ($message = "listening"; ; $listener->recv($message, 4096)) { print "$message\\n" }`;

async function serveUnderWatchdog(t) {
  const directory = scratch(t);
  const [socket, config] = ['notify', 'nodeprof.conf'].map((name) => path.join(directory, name));
  const systemd = start(t, 'perl', ['-MIO::Socket::UNIX', '-e', LISTEN, socket]);
  await systemd.waitFor(/listening/);
  const app = await startApp(t);
  fs.writeFileSync(config, '');
  const service = await serve(t, ['--config', config, '-p', app.pid, '-e', 'cpu,gc'], {
    env: { NOTIFY_SOCKET: socket, WATCHDOG_USEC: '60000000' },
  });
  await systemd.waitFor(/^READY=1$/m);
  return {
    service,
    heard: (line) => systemd.stdout.split('\n').filter((heard) => heard.startsWith(line)).length,
    reload() {
      fs.appendFileSync(config, '# changed\n');
      service.child.kill('SIGHUP');
    },
  };
}

test('a worker that hangs starves the watchdog, and one that is slow to stop does not', async (t) => {
  const { service, heard, reload } = await serveUnderWatchdog(t);
  const worker = service.workerPid();
  process.kill(worker, 'SIGSTOP');
  // A heartbeat may have been on its way.
  const beforeHang = heard('WATCHDOG=1');
  await sleep(3000);
  assert.ok(heard('WATCHDOG=1') <= beforeHang + 1);

  const extensions = heard('EXTEND_TIMEOUT_USEC=');
  reload();
  await until(() => heard('WATCHDOG=1') >= beforeHang + 8, 'the watchdog to be fed');
  assert.ok(heard('EXTEND_TIMEOUT_USEC=') > extensions);
  assert.equal(heard('READY=1'), 1);
  process.kill(worker, 'SIGCONT');
  await until(() => heard('READY=1') === 2, 'the reload to end');
  assert.doesNotMatch(service.stderr, /killing/);
});
