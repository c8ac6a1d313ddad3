// Past a limit of docs/limits.md, nodeprof refuses at once and names it, under a cap on memory and time.
'use strict';

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const zlib = require('node:zlib');
const { NODEPROF } = require('./lib/nodeprof');
const { ROOT, scratch } = require('./lib/process');

const MB = 1 << 20;
const each = (count, make) => Array.from({ length: count }, (_, i) => make(i + 1));

function capped(cwd, args, megabytes = 256) {
  return spawnSync('prlimit', [`--as=${megabytes * MB}`, '--cpu=10', NODEPROF, ...args.map(String)], { cwd, encoding: 'utf8' });
}

function assertRefused({ status, stderr }, expectedStatus, message) {
  assert.match(stderr, message);
  assert.equal(status, expectedStatus, stderr);
}

const varint = (number) => (number < 128 ? [number] : [number | 128, ...varint(number >> 7)].map((byte) => byte & 255));
const message = (field, bytes) => [field << 3 | 2, ...varint(bytes.length), ...bytes];
const pprof = (...parts) => Buffer.from([...parts.flat(), ...message(6, [])]);

test('options', (t) => {
  const cwd = scratch(t);
  const cases = [
    [['-p', each(1025, String).join()], /processes: the limit is 1024/],
    [['-e', each(33, (i) => `func:f${i}`).join()], /events: the limit is 32/],
    [['-e', `func:${'f'.repeat(251)}`], /limit of 255 bytes/],
    [['-F', 10001], /from 1 to 10000/],
    [['-d', '3651d'], /limit is 3650d/],
    [each(17, (i) => ['-o', `${i}.folded`]).flat(), /files: the limit is 16/],
    [each(257, (i) => ['--route', `/${i}`]).flat(), /patterns: the limit is 256/],
    [['--name', 'n'.repeat(128)], /limit of 127 bytes/],
  ];
  // With no target, or a second one, it could not start even if it took the option.
  for (const [args, expected] of cases) assertRefused(capped(cwd, args[0] === '-p' ? [...args, '--all'] : args), 2, expected);
});

test('files that report reads', (t) => {
  const cwd = scratch(t);
  const input = path.join(cwd, 'input');
  const report = (content, megabytes) => {
    if (content) fs.writeFileSync(input, content);
    return capped(cwd, ['report', input], megabytes);
  };
  const deep = (frames) => `${each(frames, (i) => `f${i}`).join(';')} 1\n`;
  const events = (count) => each(count, (pid) => JSON.stringify({ time: '2026-03-01T10:15:02Z', event: 'gc', pid, duration_seconds: 1 })).join('\n');
  const cases = [
    [deep(16385), /deeper than 16384 frames/],
    [`{"nodes":${'['.repeat(5000)}${']'.repeat(5000)}}`, /nested deeper than 4096/],
    [`{"nodes":[${'0,'.repeat(50e6)}0]}`, /more than 50000000 JSON values/],
    [events(20001), /more than 20000 processes/],
    [`a ${2 ** 53}\nb 1\n`, /more than 2\^53/],
    [pprof(...each(257, () => message(1, []))), /more than 256 sample types/],
    [pprof(message(1, []), message(4, [8, 1, ...each(1025, () => message(4, [8, 1])).flat()])), /more than 1024 inlined frames/],
  ];
  for (const [content, expected] of cases) assertRefused(report(content), 1, expected);
  for (const content of [deep(16384), events(20000)]) assert.equal(report(content).status, 0);

  fs.truncateSync(input, 1024 * MB + 1);
  assertRefused(report(), 1, /larger than 1024 MB, the limit/);
  const member = zlib.gzipSync(Buffer.alloc(MB, 'a'));
  assertRefused(report(Buffer.concat(each(1025, () => member)), 4096), 1, /unpacks to more than 1024 MB, the limit/);
});

test("the service's configuration", (t) => {
  const cwd = scratch(t);
  fs.writeFileSync(path.join(cwd, 'conf'), '# a comment\n'.repeat(22000));
  assertRefused(capped(cwd, ['serve', '--config', 'conf', '--state-dir', '/dev/null/none', '-p', process.pid]), 2, /over the limit of 256 KB/);
});

test('every reason for a drop is in the manual', () => {
  const read = (directory) => fs.readdirSync(path.join(ROOT, directory), { recursive: true })
    .filter((name) => /\.(c|md)$/.test(name)).map((name) => fs.readFileSync(path.join(ROOT, directory, name), 'utf8')).join('\n');
  const manual = read('docs');
  const reasons = [...read('src').matchAll(/(?:\[DROP_\w+\] =\s+|count_drop(?:s|ped)\([^;"]*)"(\w+)"/g)].map(([, reason]) => reason);
  assert.ok(reasons.length > 20);
  assert.deepEqual(reasons.filter((reason) => !manual.includes(`\`${reason}\``)), []);
});
