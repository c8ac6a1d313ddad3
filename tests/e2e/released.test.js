// What a release stored is read whole: this build finds in it all that the release itself found.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const zlib = require('node:zlib');
const { run } = require('./lib/nodeprof');
const { ROOT, scratch } = require('./lib/process');
const { readRelease } = require('../released/reading');

const RELEASED = path.join(ROOT, 'tests/released');
// A later build may derive more series and points from the same files, but no more of the rest.
const MAY_GROW = ['series', 'points'];

// Objects may have gained keys. Everything else is equal.
function covers(actual, expected) {
  if (typeof expected !== 'object' || !actual) return actual === expected;
  if (Array.isArray(expected) && actual.length !== expected.length) return false;
  return Object.keys(expected).every((key) => covers(actual[key], expected[key]));
}

function assertAllFound(actual, expected, kind) {
  const left = [...actual];
  for (const record of expected) {
    // The order of settings matters: the last one wins.
    const index = (kind === 'settings' ? left.slice(0, 1) : left).findIndex((each) => covers(each, record));
    assert.notEqual(index, -1, `lost or changed among the ${kind}: ${JSON.stringify(record)}`);
    left.splice(index, 1);
  }
  if (!MAY_GROW.includes(kind)) assert.deepEqual(left, [], `${kind} that the release did not find`);
}

for (const version of fs.readdirSync(RELEASED).filter((name) => /^\d/.test(name))) {
  const release = path.join(RELEASED, version);

  test(`the files of ${version} are read whole`, async (t) => {
    const expected = JSON.parse(zlib.brotliDecompressSync(fs.readFileSync(path.join(release, 'expected.json.br'))));
    const actual = readRelease(release, scratch(t));
    for (const [file, kinds] of Object.entries(expected)) {
      await t.test(file, () => {
        for (const [kind, records] of Object.entries(kinds)) assertAllFound(actual[file][kind], records, kind);
      });
    }
  });

  // Reading stops at the first mistake, so a complaint about an added last line clears all before it.
  test(`serve takes every setting in the configurations of ${version}`, async (t) => {
    for (const name of fs.readdirSync(path.join(release, 'config'))) {
      const file = path.join(scratch(t), name);
      const text = fs.readFileSync(path.join(release, 'config', name), 'utf8');
      fs.writeFileSync(file, `${text}\nlast-line = 1\n`);
      const { status, stderr } = await run(t, ['serve', '--config', file]);
      assert.equal(status, 2, stderr);
      assert.match(stderr, /no setting 'last-line'/, name);
    }
  });
}
