'use strict';
// `run.js [PART]... [WORKLOAD]...` runs those parts of the benchmark on those workloads, or all.
// docs/performance.md explains the method.

const os = require('node:os');
const { accuracy } = require('./accuracy');
const { defaultsBeside, hooksBeside, samplingBeside } = require('./beside');
const { countedCost, fixedCosts } = require('./counted');
const { besidePeers } = require('./peers');
const { besideSamplers } = require('./samplers');
const { workloads } = require('./workloads');

/**
 * @template {{ name: string }} T
 * @param {T[]} all
 * @returns {T[]} those named on the command line; all of them where it names none
 */
function chosen(all) {
  const named = all.filter(({ name }) => process.argv.includes(name));
  return named.length ? named : all;
}

/** @param {string} wanted */
const workload = (wanted) => workloads.filter(({ name }) => name === wanted)[0];

const parts = [
  { name: 'express', run: () => defaultsBeside(workload('express-saturated')) },
  { name: 'bare', run: () => defaultsBeside(workload('bare-saturated')) },
  { name: 'http2', run: () => hooksBeside(workload('http2-saturated')) },
  { name: 'sampling', run: () => samplingBeside(workload('express-saturated')) },
  { name: 'counted', run: () => countedCost(chosen(workloads)) },
  { name: 'fixed', run: fixedCosts },
  { name: 'samplers', run: () => besideSamplers(workload('express-saturated')) },
  { name: 'accuracy', run: accuracy },
  {
    name: 'peers',
    async run() {
      for (const each of chosen(workloads)) if (!each.hasNoPeers) await besidePeers(each);
    },
  },
];

async function main() {
  const names = [...parts, ...workloads].map(({ name }) => name);
  const unknown = process.argv.slice(2).find((word) => !names.includes(word));
  if (unknown) throw new Error(`'${unknown}' is no part or workload. Choose from ${names.join(', ')}.`);

  console.log(`${os.cpus().length} × ${os.cpus()[0].model}, Linux ${os.release()}, Node ${process.version}`);
  for (const part of chosen(parts)) await part.run();
}

main().then(() => process.exit(0), (error) => {
  console.error(error);
  process.exit(1);
});
