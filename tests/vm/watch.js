// Runs a command in a guest, keeps the guest's console, and fails if its kernel faults or hangs:
//   node tests/vm/watch.js newest console.log node tests/vm/cycles.js
'use strict';

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const os = require('node:os');
const path = require('node:path');
const readline = require('node:readline');

// A guest that has beaten once and then not for this long is hung, however busy the host is.
const SILENCE_MS = Number(process.env.SILENCE_MS ?? 120_000);
const KERNEL_OPTIONS = 'loglevel=7 unknown_nmi_panic softlockup_all_cpu_backtrace=1 panic_print=0x40';
const HEARTBEAT = /\] heartbeat$/;
const FAULT = new RegExp([
  'Kernel panic', 'Oops', 'BUG:', 'kernel BUG', 'WARNING:', 'general protection fault', 'Call Trace:',
  '(soft|hard) (lockup|LOCKUP)', 'rcu.*stall', 'blocked for more than', 'Out of memory',
].join('|'));

// An NMI reaches a CPU that has interrupts off. The kernel then panics, and shows where it was.
function interrupt(monitor) {
  net.connect(monitor).on('error', () => {}).resume().end('nmi\n');
}

async function main([guest, logPath, ...command]) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'nodeprof-guest-'));
  const env = {
    ...process.env,
    GUEST_MONITOR: path.join(directory, 'monitor'),
    GUEST_OPTIONS: `${KERNEL_OPTIONS} ${process.env.GUEST_OPTIONS ?? ''}`,
  };
  fs.mkdirSync(path.dirname(logPath), { recursive: true });
  // Straight to a file: the kernel does not wait for a full pipe, and a panic would lose its text.
  const run = spawn(path.join(__dirname, 'run.sh'), [guest, 'tests/vm/heartbeat.sh', ...command], {
    env, stdio: ['ignore', fs.openSync(logPath, 'w'), 'inherit'],
  });
  const follower = spawn('tail', ['--lines=+1', '--follow', `--pid=${run.pid}`, logPath]);
  const closed = once(run, 'close');

  const faults = [];
  let [beats, lastBeat, longestSilence, silence] = [0, 0, 0];
  const onSilence = () => {
    faults.push(`no heartbeat for ${SILENCE_MS / 1000} s`);
    interrupt(env.GUEST_MONITOR);
  };
  for await (const line of readline.createInterface({ input: follower.stdout })) {
    if (HEARTBEAT.test(line)) {
      if (beats++) longestSilence = Math.max(longestSilence, performance.now() - lastBeat);
      lastBeat = performance.now();
      clearTimeout(silence);
      silence = setTimeout(onSilence, SILENCE_MS).unref();
    } else if (!/\[ *\d+\.\d+\]/.test(line)) {
      console.log(line);
    } else if (FAULT.test(line)) {
      faults.push(line);
    }
  }
  const [status] = await closed;
  clearTimeout(silence);
  fs.rmSync(directory, { recursive: true });

  if (!beats) faults.push('no heartbeat at all');
  console.log(`${beats} heartbeats, at most ${(longestSilence / 1000).toFixed(0)} s apart. The console is in ${logPath}.`);
  console.log(faults.length ? `The kernel failed:\n${faults.slice(0, 20).join('\n')}` : 'The kernel reported no fault.');
  process.exitCode = faults.length || status !== 0 ? 1 : 0;
}

main(process.argv.slice(2));
