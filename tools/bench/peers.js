'use strict';
// nodeprof beside other tools, end to end: short slices of work, interleaved, on warm processes.

const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { attach } = require('./agent');
const { Child, cpuTime } = require('./child');
const { change, printRow, startTable } = require('./table');
const { startSubject } = require('./workloads');

const ROUNDS = Number(process.env.ROUNDS ?? 8);
const node = process.execPath;

/** @param {string} name */
const preloaded = (name) => [node, '-r', path.join(__dirname, 'peers', name)];

/** @param {string} command @param {(string | number)[]} args @param {RegExp} ready */
async function outside(command, args, ready) {
  const tool = new Child(command, args);
  await tool.says(ready);
  await sleep(300);
  return tool;
}

/**
 * One either attaches to the plain subject for a slice, or needs a process started its own way.
 * @typedef {{ name: string, attach?: (pid: number) => Promise<Child>, command?: string[] }} Contender
 * @type {Contender[]}
 */
const contenders = [
  { name: 'control: nothing' },
  { name: 'nodeprof', attach: (pid) => attach(pid) },
  { name: 'nodeprof -e cpu', attach: (pid) => attach(pid, ['-e', 'cpu']) },
  { name: 'perf record -g (names no JavaScript)', attach: (pid) => outside('perf', ['record', '-g', '-F', 99, '-p', pid], /^/) },
  {
    name: 'bpftrace (names no JavaScript)',
    attach: (pid) => outside('sh', ['-c', `exec bpftrace -B none -e 'profile:hz:99 /pid == ${pid}/ { @[ustack] = count(); }' >&2`], /Attach/),
  },
  { name: 'control: a second process', command: [node] },
  { name: 'node --cpu-prof', command: [node, '--cpu-prof'] },
  { name: '0x', command: [node, path.join(__dirname, 'peers/node_modules/0x/cmd.js'), '-q', '--', node] },
  { name: '@datadog/pprof', command: preloaded('datadog.js') },
  { name: 'prom-client', command: preloaded('prom-client.js') },
  { name: 'OpenTelemetry HTTP', command: preloaded('opentelemetry.js') },
];

/**
 * @param {import('./workloads').Workload} workload
 * @param {import('./workloads').Subject} subject
 * @param {Contender['attach']} [attachTool]
 */
async function measure(workload, subject, attachTool) {
  const tool = await attachTool?.(subject.pid);
  const cpu = () => cpuTime(subject.pid) + (tool ? cpuTime(tool.pid) : 0);
  const before = cpu();
  const { units, p99 } = await workload.slice(subject);
  const cost = (cpu() - before) / units;
  await tool?.end('SIGKILL');
  return { cost, p99 };
}

/** @param {import('./workloads').Workload} workload */
async function besidePeers(workload) {
  const plain = await startSubject(workload);
  /** @type {(Contender & { subject: typeof plain, costs: number[], p99s: number[] })[]} */
  const entrants = [];
  // A process is stopped between its turns, or its own profiler would disturb the others.
  for (const contender of contenders) {
    const subject = contender.command ? await startSubject(workload, contender.command) : plain;
    entrants.push({ ...contender, subject, costs: [], p99s: [] });
    if (subject !== plain) process.kill(subject.pid, 'SIGSTOP');
  }

  for (let round = 0; round < ROUNDS; round++) {
    const off = await measure(workload, plain);
    for (const entrant of round % 2 ? [...entrants].reverse() : entrants) {
      if (entrant.subject !== plain) process.kill(entrant.subject.pid, 'SIGCONT');
      const on = await measure(workload, entrant.subject, entrant.attach);
      if (entrant.subject !== plain) process.kill(entrant.subject.pid, 'SIGSTOP');
      entrant.costs.push(on.cost / off.cost);
      if (on.p99 && off.p99) entrant.p99s.push(on.p99 / off.p99);
    }
  }

  startTable(`Beside its peers: ${workload.name}, ${ROUNDS} rounds`, ['tool', `CPU a ${workload.unit}`, 'p99 latency']);
  for (const { name, subject, costs, p99s } of entrants) {
    printRow([name, change(costs), p99s.length ? change(p99s) : '']);
    await subject.child.end('SIGKILL');
    fs.rmSync(`/tmp/perf-${subject.pid}.map`, { force: true });
  }
}

module.exports = { besidePeers };
