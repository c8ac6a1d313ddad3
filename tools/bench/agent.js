'use strict';
// nodeprof, and what the kernel can tell of it.

const fs = require('node:fs');
const path = require('node:path');
const { Child, ROOT } = require('./child');

const NODEPROF = path.join(ROOT, 'build/nodeprof');
const CALIBRATE = path.join(ROOT, 'build/bench/calibrate');
const PROGRAM_TYPES = { uprobe: 2, timer: 7 };

/** @param {number} pid @param {(string | number)[]} args */
async function attach(pid, args = []) {
  const agent = new Child(NODEPROF, ['-p', pid, '-o', 'out.prom', '-o', 'out.folded', ...args]);
  await agent.says(/^nodeprof: attached/m);
  return agent;
}

/**
 * The numbers in the fdinfo of each BPF program or map that a process holds.
 * @param {number} pid
 * @param {'prog' | 'map'} kind
 */
function bpfObjects(pid, kind) {
  const objects = fs.readdirSync(`/proc/${pid}/fdinfo`).map((fd) => {
    const text = fs.readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'latin1');
    return Object.fromEntries([...text.matchAll(/^(\w+):\s+(\d+)$/gm)].map(([, key, value]) => [key, Number(value)]));
  }).filter((info) => `${kind}_type` in info);
  return [...new Map(objects.map((info) => [info[`${kind}_id`], info])).values()];
}

/** @param {number} pid @returns {{ resident: number, maps: number }} in bytes; the first is the peak */
function memory(pid) {
  const peak = fs.readFileSync(`/proc/${pid}/status`, 'latin1').match(/VmHWM:\s+(\d+)/);
  return { resident: Number(peak?.[1]) * 1024, maps: bpfObjects(pid, 'map').reduce((sum, map) => sum + map.memlock, 0) };
}

/**
 * Nanoseconds in its BPF programs so far, and in the traps and interrupts that led to them.
 * @param {number} pid
 * @param {{ uprobe: number, timer: number }} traps what one of each costs
 */
function kernelTime(pid, traps) {
  let programs = 0;
  let entries = 0;
  for (const { prog_type: type, run_time_ns: time, run_cnt: runs } of bpfObjects(pid, 'prog')) {
    programs += time;
    if (type === PROGRAM_TYPES.uprobe) entries += runs * traps.uprobe;
    if (type === PROGRAM_TYPES.timer) entries += runs * traps.timer;
  }
  return { programs, entries };
}

/** @param {string} mode */
const calibrate = (mode) => new Child(CALIBRATE, [mode]);

module.exports = { attach, calibrate, kernelTime, memory };
