// The Node builds to test on: the one that runs the tests, and those that tools/setup.sh installs.
// NODES=a:b adds binaries, and ONLY_NODES=a:b replaces them all.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const CACHE = process.env.NODEPROF_CACHE ?? '/var/cache/nodeprof';
const MAJORS = [16, 18, 20, 22, 24, 26];

const split = (list = '') => list.split(/[:\s]+/).filter(Boolean);

const DESCRIBE = 'JSON.stringify([process.versions.node, process.execPath, process.report.getReport().sharedObjects])';

// Debian's is stripped, and its V8 and libuv are libraries. Some events then cannot work.
function describe(binary, origin) {
  const [version, file, libraries] = JSON.parse(execFileSync(binary, ['-p', DESCRIBE], { encoding: 'utf8' }));
  const libuv = libraries.find((library) => /\/libuv\.so/.test(library)) ?? file;
  return {
    path: path.isAbsolute(binary) ? binary : file,
    version,
    major: parseInt(version),
    name: `Node ${version} (${origin})`,
    libnode: libraries.find((library) => /\/libnode\.so/.test(library)),
    get isStripped() {
      return !execFileSync('readelf', ['--sections', libuv], { encoding: 'utf8' }).includes('.symtab');
    },
  };
}

function installedBuilds() {
  // In CI a missing build must fail the tests, which describe() sees to.
  return MAJORS.map((major) => path.join(CACHE, `node-${major}/bin/node`))
    .filter((binary) => process.env.CI || fs.existsSync(binary))
    .map((binary) => describe(binary, 'conda-forge'));
}

const named = (list) => split(list).map((binary) => describe(binary, binary));
const only = named(process.env.ONLY_NODES);
const defaultNode = only[0] ?? describe(process.execPath, 'system');
const matrix = only.length ? only : [defaultNode, ...installedBuilds(), ...named(process.env.NODES)];

module.exports = { CACHE, defaultNode, matrix };
