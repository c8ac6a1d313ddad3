// The heap whose totals tools/v8-record.sh records. It prints what V8 says of them.
'use strict';

const UNIT = 64 * 1024; // printing allocates, so sizes are compared in these
const kept = [Array.from({ length: 200_000 }, (_, i) => ({ i })), Buffer.alloc(30e6)];
const server = require('node:net').createServer().listen(0, '127.0.0.1');
require('node:v8').setFlagsFromString('--expose-gc');
require('node:vm').runInNewContext('gc')();

function describe() {
  const lines = require('node:v8').getHeapSpaceStatistics()
    .filter((space) => /^(new|old|code|large_object|new_large_object)_space/.test(space.space_name))
    .map((space) => [space.space_name.slice(0, -6), ...['size', 'used_size', 'available_size'].map((field) => Math.round(space[`space_${field}`] / UNIT))]);
  const { external, arrayBuffers } = process.memoryUsage();
  lines.push(['external', Math.round((parseInt(process.versions.node) >= 26 ? arrayBuffers : external) / UNIT)], ['TCP', Number(server.listening)]);
  return lines.map((line) => `usage ${line.join(' ')}\n`).join('');
}

setTimeout(() => {
  kept.push(new Array(50_000).fill(1), describe());
  require('node:fs').writeSync(1, describe());
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}, 300);
