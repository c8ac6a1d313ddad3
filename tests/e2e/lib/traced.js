// Driving tests/fixtures/traced.js, and reading what nodeprof says of its calls.
'use strict';

const assert = require('node:assert/strict');
const { buildAddon } = require('./addon');
const { startNodeprof } = require('./nodeprof');
const { startWorkload } = require('./process');

const DURATION = 'nodeprof_event_duration_seconds';

// call(name, ...arguments) runs one of its commands. The addon needs only Node-API, so one build serves all.
async function startTraced(t, { withAddon = true, flags = [], ...options } = {}) {
  const workload = await startWorkload(t, 'traced.js', {
    flags: ['--expose-gc', ...flags],
    args: withAddon ? [buildAddon('traced.cc')] : [],
    ...options,
  });
  workload.call = (...command) => workload.ask(JSON.stringify(command));
  return workload;
}

async function startTrace(t, workload, args, options) {
  const trace = startNodeprof(t, ['trace', '-p', workload.pid, ...args], options);
  await trace.waitFor(/^nodeprof: attached/m, 'stderr');
  return trace;
}

const countOf = (metrics, event, name) => metrics.sum(`${DURATION}_count`, { event, name });
const secondsOf = (metrics, event, name) => metrics.sum(`${DURATION}_sum`, { event, name });
const countUpTo = (metrics, event, name, le) => metrics.sum(`${DURATION}_bucket`, { event, name, le });

// A planted delay is the least that a call can take, and the caller's own clock the most.
function assertBetween(actual, least, most, what) {
  assert.ok(actual >= least && actual <= most, `${what}: ${actual} is not between ${least} and ${most}`);
}

const calledBy = (event, name) => event.stack?.some((frame) => frame.function === name);

module.exports = { assertBetween, calledBy, countOf, countUpTo, secondsOf, startTrace, startTraced };
