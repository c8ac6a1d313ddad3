'use strict';
// Builds native addons for the tests, with g++ alone.

const { execFileSync } = require('node:child_process');
const crypto = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');

const ROOT = path.resolve(__dirname, '../../..');
const FIXTURES = path.join(ROOT, 'tests/fixtures');

/**
 * Builds `source` against the headers that come with `node`, unless that was done before.
 * @param {string} source a file in tests/fixtures, or an absolute path
 * @param {string} [node] the path of a Node binary
 * @param {string[]} [flags] more for g++
 * @returns {string} the path of the addon, under build/
 */
function buildAddon(source, node = process.execPath, flags = []) {
  const file = path.resolve(FIXTURES, source);
  const headers = path.resolve(fs.realpathSync(node), '../../include/node');
  const options = ['-std=c++20', '-O2', '-shared', '-fPIC', '-isystem', headers, ...flags];
  const key = crypto.createHash('sha256').update(fs.readFileSync(file)).update(options.join('\0'));
  const directory = path.join(ROOT, 'build/addons', key.digest('hex').slice(0, 12));
  const addon = path.join(directory, `${path.parse(file).name}.node`);

  if (!fs.existsSync(addon)) {
    const temporary = `${addon}.${process.pid}`;
    fs.mkdirSync(directory, { recursive: true });
    execFileSync('g++', [...options, file, '-o', temporary], { stdio: 'inherit' });
    fs.renameSync(temporary, addon);
  }
  return addon;
}

/**
 * Gives a Node the USDT probes of a build made --with-dtrace.
 * @param {string} [node] the path of a Node binary
 * @returns {{flags: string[], env: Record<string, string>}} to add when starting it
 */
function withNodeProbes(node) {
  return {
    flags: ['--require', path.join(FIXTURES, 'node_probes.js')],
    env: { NODE_PROBES_ADDON: buildAddon('node_probes.cc', node) },
  };
}

module.exports = { buildAddon, withNodeProbes };
