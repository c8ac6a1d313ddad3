// A directory in which a test runs `nodeprof report`, and the tools that judge it.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { NODEPROF } = require('./nodeprof');
const { scratch } = require('./process');

function workspace(t) {
  const cwd = scratch(t);
  const attempt = (args, input) => spawnSync(NODEPROF, ['report', ...args], { cwd, input, encoding: 'utf8', maxBuffer: Infinity });
  return {
    attempt,
    path: (name) => path.join(cwd, name),
    read: (name) => fs.readFileSync(path.join(cwd, name), 'utf8'),
    write: (name, content) => fs.writeFileSync(path.join(cwd, name), content),
    tool: (command, ...args) => execFileSync(command, args, { cwd, encoding: 'utf8', stdio: 'pipe', maxBuffer: Infinity, env: { ...process.env, HOME: cwd } }),
    report(args, input) {
      const result = attempt(args, input);
      assert.equal(result.status, 0, result.stderr);
      return result;
    },
  };
}

// From `pprof -top`: the total, and by function its own and its whole weight.
function pprofTop(space, file, ...options) {
  const text = space.tool('go', 'tool', 'pprof', '-top', '-nodefraction=0', '-symbolize=none', ...options, file);
  const rows = [...text.matchAll(/^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*)$/gm)];
  return {
    total: Number(text.match(/of (\d+)\w* total/)[1]),
    functions: Object.fromEntries(rows.map(([, self, whole, name]) => [name, [Number(self), Number(whole)]])),
  };
}

module.exports = { pprofTop, workspace };
