'use strict';
// What the tracepoints cost a request, from inside a warm server. Each build's links are attached
// and detached around small batches, and each batch is compared with its neighbours, which have none.

const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const path = require('node:path');
const { attach } = require('./agent');
const { ROOT, SCRATCH } = require('./child');
const { estimate, trimmedMean } = require('./table');
const { COOKIE, TARGET, startSubject } = require('./workloads');

const SECONDS = Number(process.env.SECONDS_PAIRED ?? 60);
const CONNECTIONS = 20;
const [WARM_UP, MEASURED] = [1, 4]; // requests on each connection, in a batch
const RING_WORDS = 8192;
const TIMES = path.join(SCRATCH, 'call-times');
const TRACEPOINTS = 'sys_enter sys_exit tcp_rcv_space_adjust tcp_probe sched_switch';
const REQUEST = `GET ${TARGET} HTTP/1.1\r\nHost: 127.0.0.1\r\nUser-Agent: bench\r\n${COOKIE}\r\n\r\n`;

/** @param {string} name */
const library = (name) => path.join(ROOT, 'build/bench', name);

/** @param {net.Socket[]} sockets @param {number} count each response comes in one piece */
const ask = (sockets, count) => Promise.all(sockets.map(async (socket) => {
  for (let i = 0; i < count; i++) {
    socket.write(REQUEST);
    await once(socket, 'data');
  }
}));

/** @param {number} pid @returns {Promise<number>} nanoseconds that its main thread has run, once it sleeps */
async function settledCpu(pid) {
  while (!fs.readFileSync(`/proc/${pid}/task/${pid}/stat`, 'latin1').includes(') S '));
  return parseInt(fs.readFileSync(`/proc/${pid}/task/${pid}/schedstat`, 'latin1'));
}

/** @returns {Uint32Array} */
const readRing = () => new Uint32Array(new Uint8Array(fs.readFileSync(TIMES)).buffer);

/**
 * @param {number} pid
 * @param {net.Socket[]} sockets
 * @returns {Promise<{ calls: number, thread: number }>} nanoseconds a request: in its two calls, and in all
 */
async function batch(pid, sockets) {
  await ask(sockets, WARM_UP);
  const before = await settledCpu(pid);
  const [first] = readRing();
  await ask(sockets, MEASURED);
  const thread = (await settledCpu(pid) - before) / (CONNECTIONS * MEASURED);
  const ring = readRing();
  const words = Array.from({ length: ring[0] - first }, (_, i) => ring[1 + ((first + i) % RING_WORDS)]);
  const [reads, writes] = [0, 1].map((kind) => trimmedMean(words.filter((word) => word % 2 === kind)) / 2);
  return { calls: reads + writes, thread };
}

/** @param {import('./child').Child} agent @param {boolean} isOn */
async function switchLinks(agent, isOn) {
  agent.stderr = '';
  process.kill(agent.pid, isOn ? 'SIGUSR2' : 'SIGUSR1');
  await agent.says(/links o/);
}

/**
 * @typedef {import('./table').Estimate} Estimate
 * @param {import('./workloads').Workload} workload
 * @param {string[]} builds
 * @returns {Promise<{ request: number, costs: { calls: Estimate, thread: Estimate }[] }>} nanoseconds.
 *   The last cost is that of a control, which attaches this build and detaches it before the batch.
 */
async function pairedCosts(workload, builds) {
  const subject = await startSubject(workload,
    ['taskset', '-c', '0', 'env', `LD_PRELOAD=${library('call_timer.so')}`, `CALL_TIMES=${TIMES}`, process.execPath]);
  const sockets = Array.from({ length: CONNECTIONS }, () => net.connect(subject.port, '127.0.0.1').setNoDelay());
  const agents = [];
  for (const build of builds) {
    agents.push(await attach(subject.pid, [], build, { LD_PRELOAD: library('link_switch.so'), TRACEPOINTS }));
    await ask(sockets, 100);
    await switchLinks(agents[agents.length - 1], false);
  }

  /** @type {{ agent: import('./child').Child, isControl: boolean, calls: number[], thread: number[] }[]} */
  const entrants = [...agents, agents[0]].map((agent, i) => ({ agent, isControl: i === agents.length, calls: [], thread: [] }));
  const requests = [];
  let before = await batch(subject.pid, sockets);
  for (const end = Date.now() + 1000 * SECONDS; Date.now() < end;) {
    const entrant = entrants[Math.floor(Math.random() * entrants.length)];
    await switchLinks(entrant.agent, true);
    if (entrant.isControl) await switchLinks(entrant.agent, false);
    const on = await batch(subject.pid, sockets);
    if (!entrant.isControl) await switchLinks(entrant.agent, false);
    const after = await batch(subject.pid, sockets);
    entrant.calls.push(on.calls - (before.calls + after.calls) / 2);
    entrant.thread.push(on.thread - (before.thread + after.thread) / 2);
    requests.push(after.thread);
    before = after;
  }

  for (const socket of sockets) socket.destroy();
  for (const child of [...agents, subject.child]) await child.end('SIGKILL');
  return { request: trimmedMean(requests), costs: entrants.map(({ calls, thread }) => ({ calls: estimate(calls), thread: estimate(thread) })) };
}

module.exports = { pairedCosts };
