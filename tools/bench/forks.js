'use strict';
// The longest fork on the host while nodeprof attaches to many processes, while they end, and while it exits.
// It is a storm of attaches, so `make bench-forks` runs it in a guest. Its arguments are the builds to compare.

const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { Child, ROOT } = require('./child');
const { printRow, startTable } = require('./table');

const TARGETS = Number(process.env.TARGETS ?? 100);
const EVENTS = process.env.EVENTS ?? 'pool';
const NODE = process.env.TARGET_NODE ?? process.execPath;
const POLL_MS = 500;
const IDLE_MS = 2000;

// Answers a number with the PIDs of that many copies of itself.
const CLONER = `const clone = require(${JSON.stringify(path.join(ROOT, 'build/bench/clones.node'))});
  process.stdin.on('data', (count) => console.log(JSON.stringify({ pids: Array.from({ length: Number(count) }, clone) })));`;

/** @param {number} pid @param {RegExp} kind @returns {number} */
function countDescriptors(pid, kind) {
  return fs.readdirSync(`/proc/${pid}/fd`).filter((fd) => {
    try {
      return kind.test(fs.readlinkSync(`/proc/${pid}/fd/${fd}`));
    } catch {
      return false; // closed meanwhile
    }
  }).length;
}

/** @param {number} pid */
const watchedCount = (pid) => countDescriptors(pid, /^\/proc\/\d+\/mem$/);

/** @param {number} pid @returns {number} the links that it holds, and those that its other threads are closing */
const heldLinks = (pid) => countDescriptors(pid, /bpf.link/) + fs.readdirSync(`/proc/${pid}/task`).length - 1;

/** @param {Child} timer @param {() => Promise<unknown>} phase @returns {Promise<string>} */
async function measure(timer, phase) {
  const start = performance.now();
  await timer.ask('');
  await phase();
  const { longest } = await timer.ask('');
  return `${longest.toFixed(0)} ms, in ${((performance.now() - start) / 1000).toFixed(1)} s`;
}

/** @param {string} build @param {Child} cloner @param {Child} timer */
async function measureBuild(build, cloner, timer) {
  // One lot ends while it is watched. The other is still there when nodeprof exits.
  const [{ pids: leaving }, { pids: staying }] = [await cloner.ask(`${TARGETS}`), await cloner.ask(`${TARGETS >> 1}`)];
  const idle = await measure(timer, () => sleep(IDLE_MS));
  const agent = new Child(build, ['-e', EVENTS, '-o', 'out.prom', '-p', cloner.pid, '--children']);
  let links = 0;

  const coming = await measure(timer, async () => {
    await agent.says(/^nodeprof: attached/m);
    while (watchedCount(agent.pid) < 1 + leaving.length + staying.length) await sleep(POLL_MS);
    for (let before = -1; links !== before; await sleep(IDLE_MS)) [before, links] = [links, heldLinks(agent.pid)];
  });
  const each = Math.floor(links / (1 + leaving.length + staying.length));
  const going = await measure(timer, async () => {
    for (const pid of leaving) process.kill(pid, 'SIGKILL');
    while (heldLinks(agent.pid) > links - each * leaving.length) await sleep(POLL_MS);
  });
  const exiting = await measure(timer, () => agent.end('SIGINT'));
  for (const pid of staying) process.kill(pid, 'SIGKILL');
  printRow([build, each, idle, coming, going, exiting]);
}

async function main() {
  const timer = new Child(path.join(ROOT, 'build/bench/fork_timer'), []);
  const cloner = new Child(NODE, ['-e', CLONER]);

  startTable(`The longest fork, under -e ${EVENTS}`,
    ['build', 'links a target', 'idle', 'targets come', `${TARGETS} go`, `nodeprof exits with ${TARGETS >> 1}`]);
  for (const build of process.argv.slice(2)) await measureBuild(path.resolve(build), cloner, timer);
  await Promise.all([timer.end('SIGKILL'), cloner.end('SIGKILL')]);
}

main();
