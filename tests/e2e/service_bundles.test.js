// Processes that run one bundle share its parsed source map, and no others do.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { parseFolded } = require('./lib/parse');
const { scratch, start, until } = require('./lib/process');
const { footprint, serve } = require('./lib/service');
const { encodeLine } = require('./lib/source_map');

const SEGMENTS = 2_000_000;
const PARSED_MEGABYTES = (12 * SEGMENTS) / 2 ** 20;
const SPIN = 'function(){for(let i=0;i<1e7;i++)globalThis.k=Math.sqrt(i)}';

// Bundles differ only in the original name of their function, and have the same size and time.
function writeBundle(directory, name) {
  const start = 'process.stdin.on("data",';
  fs.writeFileSync(path.join(directory, 'app.js'), `${start}${SPIN});console.log("{}")${'\n'.repeat(10_000)}${' '.repeat(SEGMENTS)}`);
  fs.writeFileSync(path.join(directory, 'app.js.map'), JSON.stringify({
    version: 3,
    sources: ['source.js'],
    sourcesContent: [`function ${name}() {}`],
    mappings: `${encodeLine([[start.length, 0, 0, 0]])}${';'.repeat(10_000)}AAAA${',CAAA'.repeat(SEGMENTS - 2)}`,
  }));
  for (const file of ['app.js', 'app.js.map']) fs.utimesSync(path.join(directory, file), 0, 0);
}

test('replicas share a parsed map, and a container with other files at the same path has its own', async (t) => {
  const [ours, theirs] = [scratch(t), scratch(t)];
  writeBundle(ours, 'ourOwnWork');
  writeBundle(theirs, 'theirsWork');
  const apps = [ours, ours, ours, ours, theirs, ours].map((directory) =>
    start(t, 'unshare', ['--mount', 'sh', '-c', 'mount --bind "$1" "$2" && exec "$3" "$2/app.js"', 'sh', directory, ours, process.execPath]));
  await Promise.all(apps.map((app) => app.next()));
  const service = await serve(t, [...apps.flatMap((app) => ['-p', app.pid]), '-e', 'cpu', '--max-overhead', '0']);
  const nameIn = (app) => until(async () => {
    app.send();
    const { status, text } = await service.getWithToken('/api/download?format=folded');
    if (status === 404) return null; // there is no sample yet
    return parseFolded(text).filter(({ frames }) => frames[0].endsWith(`-${app.pid}`))
      .flatMap(({ frames }) => frames).find((frame) => frame.includes('/source.js'))?.split(' ')[0];
  }, 'a sample with its original name');

  assert.equal(await nameIn(apps[0]), 'ourOwnWork');
  const before = footprint(service).megabytes;
  for (const app of apps.slice(1, 4)) assert.equal(await nameIn(app), 'ourOwnWork');
  const growth = footprint(service).megabytes - before;
  t.diagnostic(`three more replicas took ${growth.toFixed(1)} MB; one parsed map is ${PARSED_MEGABYTES.toFixed(1)}`);
  // Without sharing it is three times that. The allocator may keep the buffers that the files were read into.
  assert.ok(growth < 1.5 * PARSED_MEGABYTES);

  assert.equal(await nameIn(apps[4]), 'theirsWork');
  await apps[0].kill();
  writeBundle(ours, 'editedWork');
  assert.equal(await nameIn(apps[5]), 'editedWork');
  assert.equal(await nameIn(apps[1]), 'ourOwnWork');
});
