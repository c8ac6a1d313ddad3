// Running nodeprof as its user does.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { parseEvents, parseFolded, parseMetrics } = require('./parse');
const { ROOT, scratch, start } = require('./process');

const NODEPROF = process.env.NODEPROF ?? path.join(ROOT, 'build/nodeprof');

const startNodeprof = (t, args, options = {}) => start(t, NODEPROF, args, { cwd: scratch(t), ...options });

// Resolves to { status, signal, stdout, stderr }.
const run = (t, args, options) => startNodeprof(t, args, options).wait();

// Resolves once the probes are live. `target` is a process, or the arguments that choose some.
// stop() is Ctrl-C, and finish() waits for nodeprof to end by itself. Both resolve to the results.
async function attach(t, target, args = [], { outputs = ['folded', 'prom'], ...options } = {}) {
  const directory = scratch(t);
  const file = (extension) => path.join(directory, `out.${extension}`);
  const read = (extension) => fs.readFileSync(file(extension), 'utf8');
  const nodeprof = startNodeprof(t, [
    ...outputs.flatMap((extension) => ['-o', file(extension)]),
    ...args,
    ...(Array.isArray(target) ? target : ['-p', target.pid]),
  ], options);
  await nodeprof.waitFor(/^nodeprof: attached/m, 'stderr');

  nodeprof.finish = async (expectedStatus = 0) => {
    const result = await nodeprof.wait();
    assert.equal(result.status, expectedStatus, `${result.signal ?? ''} ${result.stderr}`);
    return {
      ...result,
      file,
      stacks: outputs.includes('folded') ? parseFolded(read('folded')) : undefined,
      metrics: outputs.includes('prom') ? parseMetrics(read('prom')) : undefined,
      events: outputs.includes('jsonl') ? parseEvents(read('jsonl')) : undefined,
    };
  };
  nodeprof.stop = () => {
    nodeprof.child.kill('SIGINT');
    return nodeprof.finish();
  };
  return nodeprof;
}

module.exports = { NODEPROF, attach, run, startNodeprof };
