'use strict';
// A process that the benchmark started, and talks to in lines.

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const readline = require('node:readline');

const ROOT = path.resolve(__dirname, '../..');
const SCRATCH = fs.mkdtempSync(path.join(os.tmpdir(), 'nodeprof-bench-'));

/** @type {Set<number>} */
const running = new Set();

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
process.on('exit', () => {
  for (const pid of running) process.kill(-pid, 'SIGKILL');
  fs.rmSync(SCRATCH, { recursive: true, force: true });
});

class Child {
  /**
   * @param {string} command
   * @param {(string | number)[]} args
   * @param {NodeJS.ProcessEnv} [env]
   */
  constructor(command, args, env) {
    this.process = spawn(command, args.map(String), { cwd: SCRATCH, detached: true, env: { ...process.env, ...env } });
    this.pid = /** @type {number} */ (this.process.pid);
    this.stderr = '';
    this.process.stderr.on('data', (text) => (this.stderr += text));
    this.lines = readline.createInterface({ input: this.process.stdout })[Symbol.asyncIterator]();
    if (this.pid) running.add(this.pid);
    this.exited = once(this.process, 'exit').then(() => running.delete(this.pid));
  }

  /** @returns {Promise<any>} the next line of JSON that it prints */
  async next() {
    for (;;) {
      const { value, done } = await this.lines.next();
      if (done) throw new Error(`${this.process.spawnargs.join(' ')} ended: ${this.stderr}`);
      if (value.includes('{"') || value === '{}') return JSON.parse(value.slice(value.indexOf('{')));
    }
  }

  /** @param {string} line */
  ask(line) {
    this.process.stdin.write(`${line}\n`);
    return this.next();
  }

  /** @param {RegExp} pattern to appear on its standard error */
  async says(pattern) {
    while (!pattern.test(this.stderr)) {
      const ended = await Promise.race([once(this.process.stderr, 'data').then(() => false), this.exited.then(() => true)]);
      if (ended) throw new Error(`${this.process.spawnargs.join(' ')} ended: ${this.stderr}`);
    }
  }

  /** @param {NodeJS.Signals} signal */
  async end(signal) {
    if (running.has(this.pid)) process.kill(-this.pid, signal);
    await this.exited;
  }
}

/** @param {number} pid @returns {number} nanoseconds that its live threads have run */
function cpuTime(pid) {
  return fs.readdirSync(`/proc/${pid}/task`)
    .reduce((sum, tid) => sum + parseInt(fs.readFileSync(`/proc/${pid}/task/${tid}/schedstat`, 'latin1')), 0);
}

module.exports = { Child, ROOT, SCRATCH, cpuTime };
