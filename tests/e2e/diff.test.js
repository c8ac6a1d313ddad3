// `nodeprof diff`, on profiles with round figures.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { NODEPROF } = require('./lib/nodeprof');
const { scratch } = require('./lib/process');

const folded = (weights) => Object.entries(weights).map(([frame, weight]) => `main;${frame}_[j] ${weight}\n`).join('');

// With the milliseconds that each function ran, and those that were idle.
function cpuprofile(milliseconds, samplesPerMs) {
  const entries = Object.entries(milliseconds);
  const samples = entries.flatMap(([, ms], i) => Array(ms * samplesPerMs).fill(i + 2));
  return JSON.stringify({
    nodes: [
      { id: 1, callFrame: { functionName: '(root)' }, children: entries.map((_, i) => i + 2) },
      ...entries.map(([functionName], i) => ({
        id: i + 2,
        callFrame: functionName === '(idle)' ? { functionName } : { functionName, url: '/a.js', lineNumber: i },
      })),
    ],
    startTime: 1000,
    endTime: 1000 + (1000 * samples.length) / samplesPerMs,
    samples,
    timeDeltas: samples.map((_, i) => (i ? 1000 / samplesPerMs : 0)),
  });
}

// `rows` has, by section and function, the change, the cost before and the cost after.
function diff(t, before, after, ...args) {
  const cwd = scratch(t);
  fs.writeFileSync(path.join(cwd, 'before'), before);
  const result = spawnSync(NODEPROF, ['diff', 'before', '-', ...args], { cwd, input: after, encoding: 'utf8' });
  const rows = {};
  for (const section of result.stdout.split('\n\n').slice(1)) {
    const matches = [...section.matchAll(/^[ ~] +(\S+)% +(\S+)% +(\S+)% +\S+% {2}(.*)$/gm)];
    rows[section.split('\n')[0]] = Object.fromEntries(matches.map((match) => [match[4], match.slice(1, 4).map(Number)]));
  }
  return { ...result, rows, file: (name) => path.join(cwd, name) };
}

test('it follows functions whose release directory and lines moved, and no others', (t) => {
  const before = folded({
    'parse /srv/releases/41/lib/a.js:10': 3000,
    '(anonymous) /srv/releases/41/lib/a.js:20': 2000,
    '(anonymous) /srv/releases/41/lib/a.js:30': 1000,
    'handle /srv/releases/41/users/index.js:1': 2000,
    'handle /srv/releases/41/orders/index.js:1': 1000,
    'run /srv/releases/41/node_modules/old/index.js:1': 1000,
  });
  const after = folded({
    '(anonymous) /srv/releases/42/lib/a.js:5': 1000,
    'parse /srv/releases/42/lib/a.js:20': 1000,
    '(anonymous) /srv/releases/42/lib/a.js:30': 4000,
    '(anonymous) /srv/releases/42/lib/a.js:40': 2000,
    'handle /srv/releases/42/users/index.js:3': 4000,
    'handle /srv/releases/42/orders/index.js:9': 6000,
    'run /srv/releases/42/node_modules/new/index.js:1': 2000,
  });
  assert.deepEqual(diff(t, before, after).rows, {
    Slower: {
      'handle /srv/releases/42/orders/index.js:9': [20, 10, 30],
      'run /srv/releases/42/node_modules/new/index.js:1': [10, 0, 10],
      '(anonymous) /srv/releases/42/lib/a.js:5': [5, 0, 5],
    },
    Faster: {
      'parse /srv/releases/42/lib/a.js:20': [-25, 30, 5],
      'run /srv/releases/41/node_modules/old/index.js:1': [-10, 10, 0],
    },
  });
});

test('it allows for durations and rates, so a fix makes nothing else look slower', (t) => {
  const before = cpuprofile({ hot: 600, other: 200, '(idle)': 200 }, 1);
  const after = cpuprofile({ hot: 200, other: 400, '(idle)': 1400 }, 4);
  const result = diff(t, before, after, '--fail-above', '1');
  assert.deepEqual(result.rows, { Faster: { 'hot /a.js:1': [-62.5, 75, 12.5] } });
  assert.match(result.stdout, /per second.*Now it is 37\.5%/);
  assert.equal(result.status, 0);
  assert.deepEqual(diff(t, before, after, '--by', 'total').rows.Slower, { 'other /a.js:2': [25, 25, 50] });
  assert.deepEqual(diff(t, before, after, '--by', 'share').rows.Slower, { 'other /a.js:2': [41.7, 25, 66.7] });
});

test('--fail-above fails on growth, and not on noise', (t) => {
  const profile = (a, b) => folded({ 'a /a.js:1': a, 'b /a.js:2': b });
  const noise = diff(t, profile(50, 50), profile(58, 42), '--fail-above', '5');
  assert.deepEqual([noise.status, Object.keys(noise.rows)], [0, ['Within sampling noise']]);
  const real = diff(t, profile(5000, 5000), profile(5800, 4200), '--fail-above', '5%');
  assert.equal(real.status, 1);
  assert.match(real.stderr, /a \/a\.js:1 grew by 8\.0%/);
  assert.equal(diff(t, profile(5000, 5000), profile(5800, 4200), '--fail-above', '8').status, 0);

  const spread = (each) => `${[1, 2, 3, 4].map((i) => `top;parent;child${i} ${each}\n`).join('')}top;rest ${10000 - 4 * each}\n`;
  assert.match(diff(t, spread(1000), spread(1300), '--fail-above', '10').stderr, /parent grew by 12\.0%/);
  for (const args of [['--fail-above', 'ten'], ['-o', 'a.prom'], ['third']]) assert.equal(diff(t, '', '', ...args).status, 2);
  assert.match(diff(t, profile(1, 1), profile(1, 1), '--by', 'rate').stderr, /do not both say how long/);
});

test('the flame graph is red where it grew, and blue where it shrank or went', (t) => {
  const before = folded({ 'gone /a.js:1': 500, '</script>\x1b /a.js:2': 250, 'same /a.js:3': 250 });
  const after = folded({ '</script>\x1b /a.js:2': 1500, 'same /a.js:3': 500 });
  const { file, stdout } = diff(t, before, after, '-o', 'd.svg', '-o', 'd.html', '-o', 'd.folded');
  const tint = (name) => {
    const query = `string(//*[starts-with(*[local-name()="title"], "${name}")]/*[local-name()="rect"]/@fill)`;
    const [red, , blue] = Buffer.from(execFileSync('xmllint', ['--xpath', query, file('d.svg')]).toString().slice(1, 7), 'hex');
    return Math.abs(red - blue) < 20 ? 0 : Math.sign(red - blue);
  };
  assert.deepEqual(['</script>', 'gone', 'same'].map(tint), [1, -1, 0]);
  assert.match(fs.readFileSync(file('d.folded'), 'utf8'), /^main;gone \/a\.js:1_\[j\] 1000 0$/m);
  const html = fs.readFileSync(file('d.html'), 'utf8');
  assert.match(html, /\+50\.0%.*&lt;\/script&gt;%1B \/a\.js:2/);
  assert.equal(html.match(/<\/script>/g).length, 1);
  assert.ok(!stdout.includes('\x1b'));
});
