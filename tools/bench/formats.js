// How `report` and `diff` scale: CPU time and peak memory for an input, and for ten times as much.
// Usage: node tools/bench/formats.js [STACKS]. It needs GNU time.
'use strict';

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const NODEPROF = path.resolve(__dirname, '../../build/nodeprof');
const STACKS = Number(process.argv[2] ?? 10_000);
const JOBS = [
  'report in.folded -o in.pb.gz',
  'report in.folded -o in.cpuprofile',
  'report in.folded -o out.svg',
  'report in.pb.gz -o out.folded',
  'report in.cpuprofile -o out.folded',
  'report in.folded in.pb.gz',
  'diff in.folded in.pb.gz -o out.html',
];

/**
 * Distinct stacks of 30 frames, which share their first 20 or so with others, as a server's do.
 * @param {number} count
 */
function foldedStacks(count) {
  const lines = [];
  for (let stack = 0; stack < count; stack++) {
    const frames = Array.from({ length: 30 }, (_, depth) => {
      const id = (Math.floor(stack / 1.5 ** (29 - depth)) * 31 + depth) % Math.ceil(count / 5);
      return `f${id} /srv/app/lib/file${id >> 4}.js:${(id % 16) + 1}_[j]`;
    });
    lines.push(`main;${frames.join(';')} ${(stack % 3) + 1}\n`);
  }
  return lines.join('');
}

/**
 * @param {string} job
 * @param {string} cwd
 * @param {number} runs since time counts in hundredths of a second
 */
function measure(job, cwd, runs) {
  const args = ['-f', '%U %S %M', '-o', 'usage', 'sh', '-ec', `"$0" ${job};`.repeat(runs), NODEPROF];
  const { status, stderr, error } = spawnSync('time', args, { cwd, encoding: 'utf8' });
  if (status !== 0) throw error ?? new Error(stderr);
  const [user, system, kilobytes] = fs.readFileSync(path.join(cwd, 'usage'), 'utf8').split(' ').map(Number);
  return { seconds: (user + system) / runs, megabytes: kilobytes / 1024 };
}

const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'nodeprof-bench-'));
try {
  const [small, large] = [STACKS, 10 * STACKS].map((count) => {
    fs.writeFileSync(path.join(directory, 'in.folded'), foldedStacks(count));
    return JOBS.map((job) => measure(job, directory, (30 * STACKS) / count));
  });
  console.log(`${10 * STACKS} stacks, and the ratio to ${STACKS}:`);
  JOBS.forEach((job, i) => {
    const time = `${large[i].seconds.toFixed(2)} s (${(large[i].seconds / small[i].seconds).toFixed(1)}x)`;
    const memory = `${large[i].megabytes.toFixed(0)} MB (${(large[i].megabytes / small[i].megabytes).toFixed(1)}x)`;
    console.log(`${job.padEnd(38)}${time.padStart(16)}${memory.padStart(16)}`);
  });
} finally {
  fs.rmSync(directory, { recursive: true });
}
