// Processes and directories that end with the test that made them.
'use strict';

const { spawn } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { defaultNode } = require('./nodes');

const ROOT = path.resolve(__dirname, '../../..');
const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 60_000);

const fixture = (name) => path.resolve(ROOT, 'tests/fixtures', name);

const cleanUps = new WeakMap();

// As t.after(), but the latest first: a process must be gone before its directory is.
function atEnd(t, cleanUp) {
  if (!cleanUps.has(t)) {
    cleanUps.set(t, []);
    t.after(async () => {
      for (const each of cleanUps.get(t).reverse()) await each();
    });
  }
  cleanUps.get(t).push(cleanUp);
}

function scratch(t) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'nodeprof-test-'));
  atEnd(t, () => fs.rmSync(directory, { recursive: true, force: true }));
  return directory;
}

// Resolves to the first truthy result of `check`.
async function until(check, what, patience = PATIENCE_MS) {
  for (const deadline = Date.now() + patience; ; await sleep(10)) {
    const result = await check();
    if (result) return result;
    if (Date.now() > deadline) {
      throw new Error(`gave up waiting for ${typeof what === 'function' ? what() : what}`);
    }
  }
}

class Process {
  stdout = '';
  stderr = '';
  #consumed = 0;
  #closed = false;

  constructor(t, command, args, options) {
    // Runs started by hand under sudo must behave as those in CI do.
    const env = { ...process.env, SUDO_UID: undefined, SUDO_GID: undefined, ...options.env };
    delete env.NODE_TEST_CONTEXT;
    this.child = spawn(command, args, { detached: true, ...options, env });
    this.pid = this.child.pid;
    this.title = [command, ...args].join(' ');
    this.child.stdin?.on('error', () => {});
    for (const stream of ['stdout', 'stderr']) {
      this.child[stream]?.setEncoding('utf8').on('data', (text) => (this[stream] += text));
    }
    this.exited = new Promise((resolve, reject) => {
      this.child.on('error', reject).on('close', (status, signal) => {
        this.#closed = true;
        resolve({ status, signal, stdout: this.stdout, stderr: this.stderr });
      });
    });
    atEnd(t, () => this.#killGroup());
  }

  async #killGroup() {
    try {
      if (!this.#closed) process.kill(-this.pid, 'SIGKILL');
    } catch {
      // The whole group has ended already.
    }
    await Promise.race([this.exited, sleep(5000, null, { ref: false })]);
    fs.rmSync(`/tmp/perf-${this.pid}.map`, { force: true });
  }

  #until(check, what) {
    const explain = () => `${what} from ${this.title}\n${this.stdout.slice(-2000)}\n${this.stderr.slice(-4000)}`;
    return until(() => {
      const result = check();
      if (!result && this.#closed) throw new Error(`it ended before ${explain()}`);
      return result;
    }, explain);
  }

  waitFor(pattern, stream = 'stdout') {
    return this.#until(() => this[stream].match(pattern), pattern);
  }

  // The next line of its standard output, as JSON.
  async next() {
    const end = await this.#until(() => this.stdout.indexOf('\n', this.#consumed) + 1, 'a line');
    const line = this.stdout.slice(this.#consumed, end);
    this.#consumed = end;
    return JSON.parse(line);
  }

  send(line = '') {
    this.child.stdin.write(`${line}\n`);
  }

  ask(line) {
    this.send(line);
    return this.next();
  }

  async wait() {
    await this.#until(() => this.#closed, 'an exit');
    return this.exited;
  }

  kill(signal = 'SIGTERM') {
    this.child.kill(signal);
    return this.wait();
  }
}

const start = (t, command, args = [], options = {}) => new Process(t, command, args.map(String), options);

// Starts a fixture, and waits for its first line of JSON, which becomes `ready`.
async function startWorkload(t, name, { node = defaultNode, flags = [], args = [], ...options } = {}) {
  const workload = start(t, node.path, [...flags, fixture(name), ...args], { cwd: scratch(t), ...options });
  workload.ready = await workload.next();
  return workload;
}

// Puts a process ahead of everything else that wants a CPU.
function favour(workload) {
  for (const tid of fs.readdirSync(`/proc/${workload.pid}/task`)) os.setPriority(Number(tid), -20);
  const group = `/proc/${workload.pid}/autogroup`;
  if (fs.existsSync(group)) fs.writeFileSync(group, '-20');
  return workload;
}

module.exports = { ROOT, atEnd, favour, fixture, scratch, sleep, start, startWorkload, until };
