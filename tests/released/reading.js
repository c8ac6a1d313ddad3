// What a build reads in a release's files, as data. Nothing here depends on a report's wording.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { NODEPROF } = require('../e2e/lib/nodeprof');
const { parseEvents, parseMetrics } = require('../e2e/lib/parse');
const { parsePprof } = require('../e2e/lib/pprof');
const { ROOT } = require('../e2e/lib/process');

const PRINT = process.env.RELEASED_PRINT ?? path.join(ROOT, 'build/fixtures/released_print');

const print = (...args) => parseEvents(execFileSync(PRINT, args, { encoding: 'utf8' }));

function convert(input, directory) {
  const out = (extension) => path.join(directory, `out.${extension}`);
  execFileSync(NODEPROF, ['report', ...input, ...['pb.gz', 'jsonl', 'prom'].flatMap((each) => ['-o', out(each)])], { stdio: 'pipe' });
  const { start, duration, processes, samples } = parsePprof(fs.readFileSync(out('pb.gz')));
  return {
    span: [{ start, duration }],
    processes,
    samples,
    events: parseEvents(fs.readFileSync(out('jsonl'), 'utf8')),
    series: parseMetrics(fs.readFileSync(out('prom'), 'utf8')).all,
  };
}

// By file and then by kind of data, a list of records.
function readRelease(release, directory) {
  const state = path.join(release, 'state');
  const reading = { state: { ...convert(['--state-dir', state], directory), points: print('points', state) } };
  for (const name of fs.readdirSync(release).filter((each) => each.startsWith('record.'))) {
    reading[name] = convert([path.join(release, name)], directory);
  }
  for (const name of fs.readdirSync(path.join(release, 'config'))) {
    reading[`config/${name}`] = { settings: print('settings', path.join(release, 'config', name)) };
  }
  return reading;
}

module.exports = { readRelease };
