// The size of a week of history, and what reading it costs, from real segments of history_shop.js.
// Usage: [BEFORE=a build of 0.1.0] [KEEP=DIRECTORY] node tools/bench/history.js [SECONDS to record]
// With KEEP, what an earlier run recorded and cloned there is used again. It needs root and GNU time.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { Child, ROOT, SCRATCH } = require('./child');
const { median, printRow, startTable, sum } = require('./table');

const NODEPROF = path.join(ROOT, 'build/nodeprof');
const { BEFORE, KEEP } = process.env;
const SECONDS = Number(process.argv[2] ?? 240);
const SEGMENTS_AN_HOUR = 450;

/** @param {string[]} parts */
const at = (...parts) => path.join(KEEP || SCRATCH, ...parts);

async function record() {
  const shop = new Child(process.execPath, [path.join(__dirname, 'history_shop.js')]);
  const client = new Child(process.execPath, [path.join(__dirname, 'history_shop.js'), (await shop.next()).port]);
  await sleep(5000);
  const services = Object.entries({ now: NODEPROF, before: BEFORE }).flatMap(([name, build]) => (build
    ? new Child(build, ['serve', '--config', '/dev/null', '-p', shop.pid, '--name', 'shop', '--max-overhead', 0,
      '--stall', '2s', '--listen', '127.0.0.1:0', '--state-dir', at(name)])
    : []));
  await sleep(1000 * SECONDS);
  for (const child of [...services, client, shop]) await child.end('SIGTERM');
}

function cloneWeek() {
  fs.mkdirSync(at('week/history'), { recursive: true });
  execFileSync(path.join(ROOT, 'build/fixtures/history_clone'), [at('now/history/1'), at('week/history'), 'summarised', '168']);
}

/** Links will do: the times inside stay the same, which only spares that build some timeline. */
function cloneDayBefore() {
  const spans = fs.readdirSync(at('before/history/1')).filter((name) => name.endsWith('.jsonl.gz'))
    .map((name) => name.split(/\D/, 2).map(Number)).filter(([start, end]) => end - start > 7500);
  fs.mkdirSync(at('day-before/history/1'), { recursive: true });
  for (let i = 0, end = Date.now(); i < 24 * SEGMENTS_AN_HOUR; i++, end -= 8000) {
    for (const suffix of ['.pb.gz', '.jsonl.gz']) {
      fs.linkSync(at('before/history/1', spans[i % spans.length].join('-') + suffix), at('day-before/history/1', `${end - 8000}-${end}${suffix}`));
    }
  }
}

/** @param {string} directory @returns {number[]} the room that each file in it takes, in MB */
const sizesIn = (directory) => fs.readdirSync(directory).filter((name) => /^\d+-/.test(name))
  .map((name) => fs.statSync(path.join(directory, name)).blocks / 2048);

/** @param {string} build @param {string} state @param {string} last @param {number} runs */
function measure(build, state, last, runs) {
  const end = fs.readdirSync(at(state, 'history/1')).reduce((latest, name) => Math.max(latest, Number(name.split(/\D/)[1]) || 0), 0);
  const range = ['--last', last, '--until', new Date(end).toISOString()];
  const results = Array.from({ length: runs }, () => {
    execFileSync('time', ['-f', '%U %S %M', '-o', at('usage'), build, 'report', '--state-dir', at(state), ...range]);
    return fs.readFileSync(at('usage'), 'utf8').split(' ').map(Number);
  });
  return { seconds: median(results.map(([user, system]) => user + system)), megabytes: Math.max(...results.map((row) => row[2])) / 1024 };
}

function printSizes() {
  const segments = sizesIn(at('week/history/1'));
  const perHour = (sum(segments) / segments.length) * SEGMENTS_AN_HOUR;
  let summaries = 0;
  startTable('A week of history', ['files', 'count', 'MB']);
  for (const level of ['1d', '1h', '5m']) {
    const sizes = sizesIn(at('week/history/1', level));
    printRow([level, sizes.length, sum(sizes).toFixed(0)]);
    summaries += sum(sizes);
  }
  printRow(['segments, an hour', SEGMENTS_AN_HOUR, perHour.toFixed(1)]);
  if (BEFORE) printRow(['segments of 0.1.0, an hour', 2 * SEGMENTS_AN_HOUR, (sum(sizesIn(at('day-before/history/1'))) / 24).toFixed(1)]);
  console.log(`\nBeside all the summaries, 95% of 1 GB has room for ${((0.95 * 1024 - summaries) / perHour).toFixed(0)} hours of segments.`);
}

function printCosts() {
  const day = measure(NODEPROF, 'week', '24h', 5);
  /** @type {(title: string, cost: typeof day) => void} */
  const row = (title, { seconds, megabytes }) => printRow([title, seconds.toFixed(2), (seconds / day.seconds).toFixed(2), megabytes.toFixed(0)]);
  startTable('nodeprof report', ['--last', 'CPU seconds', 'ratio to 24h', 'peak MB']);
  row('24h', day);
  for (const last of ['7d', '10m']) row(last, measure(NODEPROF, 'week', last, 5));
  if (BEFORE) row('24h, by 0.1.0', measure(BEFORE, 'day-before', '24h', 1));
}

async function main() {
  if (!fs.existsSync(at('now'))) await record();
  if (!fs.existsSync(at('week'))) cloneWeek();
  if (BEFORE && !fs.existsSync(at('day-before'))) cloneDayBefore();
  printSizes();
  printCosts();
}

main();
