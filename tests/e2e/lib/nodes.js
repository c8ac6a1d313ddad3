// The Node builds to test on: the one that runs the tests, and those that tools/setup.sh installs.
// NODES=a:b adds binaries, and ONLY_NODES=a:b replaces them all.
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const CACHE = process.env.NODEPROF_CACHE ?? '/var/cache/nodeprof';
const MAJORS = [16, 18, 20, 22, 24, 26];

const split = (list = '') => list.split(/[:\s]+/).filter(Boolean);

const DESCRIBE = 'JSON.stringify([process.versions.node, process.execPath, fs.readFileSync("/proc/self/maps", "utf8")])';

// Read here because a guest has no readelf.
function hasSymtab(file) {
  const SHT_SYMTAB = 2;
  const elf = fs.readFileSync(file);
  const [table, size, count] = [Number(elf.readBigUInt64LE(40)), elf.readUInt16LE(58), elf.readUInt16LE(60)];
  return Array.from({ length: count }, (_, i) => elf.readUInt32LE(table + i * size + 4)).includes(SHT_SYMTAB);
}

// Debian's is stripped, and its V8 and libuv are libraries. Some events then cannot work.
function describe(binary, origin) {
  const [version, file, maps] = JSON.parse(execFileSync(binary, ['-p', DESCRIBE], { encoding: 'utf8' }));
  const library = (name) => maps.match(new RegExp(`/.*/${name}\\.so.*`))?.[0];
  return {
    path: path.isAbsolute(binary) ? binary : file,
    version,
    major: parseInt(version),
    name: `Node ${version} (${origin})`,
    libnode: library('libnode'),
    get isStripped() {
      return !hasSymtab(library('libuv') ?? file);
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
