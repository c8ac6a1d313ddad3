'use strict';
// nodeprof, and what the kernel can tell of it.

const fs = require('node:fs');
const path = require('node:path');
const { Child, ROOT } = require('./child');
const { sum } = require('./table');

const NODEPROF = path.join(ROOT, 'build/nodeprof');
const CALIBRATE = path.join(ROOT, 'build/bench/calibrate');
const PROGRAM_TYPES = { uprobe: 2, timer: 7 };

/** @param {number} pid @param {(string | number)[]} args @param {NodeJS.ProcessEnv} [env] */
async function attach(pid, args = [], build = NODEPROF, env = undefined) {
  const agent = new Child(build, ['-p', pid, '-o', 'out.prom', '-o', 'out.folded', ...args], env);
  await agent.says(/^nodeprof: attached/m);
  return agent;
}

/** @param {number} pid */
const descriptorsOf = (pid) => fs.readdirSync(`/proc/${pid}/fdinfo`).map((fd) => fs.readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'latin1'));

/** @param {number} pid */
const hooksCalls = (pid) => descriptorsOf(pid).some((text) => /^tp_name:\s+sys_(enter|exit)$/m.test(text));

/**
 * The numbers in the fdinfo of each BPF program or map that a process holds.
 * @param {number} pid
 * @param {'prog' | 'map'} kind
 */
function bpfObjects(pid, kind) {
  const objects = descriptorsOf(pid)
    .map((text) => Object.fromEntries([...text.matchAll(/^(\w+):\s+(\d+)$/gm)].map(([, key, value]) => [key, Number(value)])))
    .filter((info) => `${kind}_type` in info);
  return [...new Map(objects.map((info) => [info[`${kind}_id`], info])).values()];
}

/**
 * In bytes. `resident` and its `peak` include shared libraries, and the ring buffer twice, since it is
 * mapped so; `own` is the rest.
 * @param {number} pid
 */
function memory(pid) {
  const status = fs.readFileSync(`/proc/${pid}/status`, 'latin1');
  const [peak, resident, own] = ['VmHWM', 'VmRSS', 'RssAnon'].map((name) => parseInt(status.split(`${name}:`)[1]) * 1024);
  return { peak, resident, own, maps: sum(bpfObjects(pid, 'map').map((map) => map.memlock)) };
}

/** @typedef {{ uprobe: number, timer: number, call: number, emptyRun: number }} Traps nanoseconds for one of each */

/** @param {number} pid @returns {number} nearly all of a busy server's system calls */
function readsAndWrites(pid) {
  const counts = fs.readFileSync(`/proc/${pid}/io`, 'latin1').match(/(?<=^sysc[rw]: )\d+/gm) ?? [];
  return sum(counts.map(Number));
}

/**
 * Nanoseconds so far in its BPF programs, in any process, and in what led the target to them.
 * `trapped` is the part of `programs` that timers and uprobes ran.
 * @param {number} pid
 * @param {number} target
 * @param {Traps} traps
 */
function kernelTime(pid, target, traps) {
  let programs = 0;
  let trapped = 0;
  let entries = 0;
  for (const { prog_type: type, run_time_ns: time, run_cnt: runs } of bpfObjects(pid, 'prog')) {
    programs += time - runs * traps.emptyRun;
    if (Object.values(PROGRAM_TYPES).includes(type)) trapped += time - runs * traps.emptyRun;
    if (type === PROGRAM_TYPES.uprobe) entries += runs * traps.uprobe;
    if (type === PROGRAM_TYPES.timer) entries += runs * traps.timer;
  }
  return { programs, trapped, entries, calls: hooksCalls(pid) ? readsAndWrites(target) * traps.call : 0 };
}

/** @param {string} mode */
const calibrate = (mode) => new Child(CALIBRATE, [mode]);

module.exports = { NODEPROF, attach, calibrate, kernelTime, memory };
