// `nodeprof heap` beside v8.writeHeapSnapshot(), on one heap: how long each takes, how long it stops
// the event loop, and what it adds to the process's memory.
// Usage: sudo node tools/bench/heap.js [MEGABYTES [NODE]]. It needs GNU time.
'use strict';

const { execFile, fork } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { promisify } = require('node:util');
const v8 = require('node:v8');
const { printRow, startTable } = require('./table');

// A snapshot of a large heap takes minutes, and over ten times that heap's memory.
const LONGEST_SNAPSHOT_MS = 50_000;
const LEAST_FREE_BYTES = 1.5e9;
const NODEPROF = path.resolve(__dirname, '../../build/nodeprof');

/** @type {Map<string, object>} */
const sessions = new Map();

class Session {
  /** @param {number} id */
  constructor(id) {
    this.token = id.toString(36).padStart(12, '0');
    this.cart = [{ item: id, quantity: 1 }];
  }
}

/**
 * Fills its heap, then answers each message with the longest pause since the one before.
 * @param {number} megabytes
 */
function subject(megabytes) {
  while (sessions.size % 10_000 || v8.getHeapStatistics().used_heap_size < megabytes * 1e6) {
    const session = new Session(sessions.size);
    sessions.set(session.token, session);
  }
  globalThis.gc?.();
  let last = performance.now();
  let longest = 0;
  const tick = () => {
    longest = Math.max(longest, performance.now() - last);
    last = performance.now();
  };
  setInterval(tick, 1);
  process.on('message', (snapshot) => {
    if (snapshot) v8.writeHeapSnapshot(String(snapshot));
    tick();
    process.send?.({ longest, sessions: sessions.size });
    longest = 0;
  });
}

/** @param {number | undefined} pid @param {string} field @returns {number} in megabytes */
const memoryOf = (pid, field) =>
  Number(fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(new RegExp(`${field}:\\s*(\\d+)`))?.[1]) * 1.024e-3;

/** @param {number} megabytes @param {string} node */
async function compare(megabytes, node) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'nodeprof-bench-'));
  const file = path.join(directory, 'out.heapsnapshot');
  const child = fork(__filename, [`${megabytes}`], {
    execPath: node,
    execArgv: ['--expose-gc', `--max-old-space-size=${4 * megabytes}`],
  });
  const ask = async (snapshot = '') => (child.send(snapshot), (await once(child, 'message'))[0]);
  const { sessions: expected } = await ask();

  /** @param {string} title @param {() => Promise<{ peak?: number, longest?: number }>} action */
  async function measure(title, action) {
    await ask();
    fs.writeFileSync(`/proc/${child.pid}/clear_refs`, '5'); // forgets its peak so far
    const before = memoryOf(child.pid, 'VmRSS');
    const start = performance.now();
    const { peak, longest = 0 } = await action();
    const seconds = (performance.now() - start) / 1000;
    const pause = Math.max(longest, (await ask()).longest);
    const memory = `${before.toFixed(0)} → ${memoryOf(child.pid, 'VmHWM').toFixed(0)} MB`;
    printRow([title, `${seconds.toFixed(2)} s`, `${pause.toFixed(0)} ms`, memory, peak ? `${peak.toFixed(0)} MB` : '']);
  }

  /** @param {string[]} args */
  async function census(...args) {
    const command = ['-f', '%M', NODEPROF, 'heap', '-p', `${child.pid}`, '--json', ...args];
    const { stdout, stderr } = await promisify(execFile)('time', command);
    /** @type {{ name: string, count: number }[]} */
    const classes = JSON.parse(stdout).heaps[0].classes;
    const count = classes.find(({ name }) => name === 'Session')?.count;
    if (count !== expected) throw new Error(`it counted ${count} sessions of ${expected}`);
    return { peak: Number(stderr.trim().split('\n').pop()) * 1.024e-3 };
  }

  async function snapshot() {
    const start = performance.now();
    const before = memoryOf(child.pid, 'VmRSS');
    const measured = measure('`writeHeapSnapshot()`', () => ask(file)).then(() => true);
    while (performance.now() - start < LONGEST_SNAPSHOT_MS && os.freemem() > LEAST_FREE_BYTES) {
      if (await Promise.race([measured, sleep(100, false)])) return;
    }
    const time = `over ${((performance.now() - start) / 1000).toFixed(0)} s`;
    printRow(['`writeHeapSnapshot()`, cut short', time, time, `${before.toFixed(0)} → ${memoryOf(child.pid, 'VmHWM').toFixed(0)} MB`, '']);
  }

  try {
    await sleep(1000); // for the collector to give memory back
    startTable(`A heap of ${megabytes} MB`, ['', 'time', 'longest pause', "the process's RSS, and its peak", "nodeprof's peak"]);
    await measure('nothing', () => sleep(1000, {}));
    await measure('`nodeprof heap`', census);
    if (megabytes < 500) await measure('`nodeprof heap -o`', () => census('-o', file));
    await snapshot();
  } finally {
    child.kill('SIGKILL');
    fs.rmSync(directory, { recursive: true });
  }
}

if (process.send) subject(Number(process.argv[2]));
else compare(Number(process.argv[2] ?? 100), process.argv[3] ?? process.execPath);
