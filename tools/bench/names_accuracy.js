// How right are the names on a real program? Profiles the TypeScript compiler and compares nodeprof
// with --cpu-prof in one run, and with the perf map in another.
//
//   sudo node tools/bench/names_accuracy.js [NODE...]
'use strict';

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const ROOT = path.resolve(__dirname, '../..');
const HOTTEST = 10;
const COMPILE = [require.resolve('typescript/lib/tsc.js'), '--noEmit', '--lib', 'es2022,dom', '--types', 'node',
  '--typeRoots', path.join(ROOT, 'node_modules/@types'), '--allowJs', __filename];
const JS_FRAME = /^(.*?) ([/<n].*):(\d+)_\[[ji]\]$/;

/** @typedef {{ frames: string[], weight: number }} Stack */

/**
 * @param {string} directory
 * @param {string[]} command
 * @returns {Stack[]} those of the main thread
 */
function profile(directory, command) {
  const options = ['-e', 'cpu', '-F', '997', '--symbols', 'heap', '-o', 'out.folded'];
  try {
    execFileSync(path.join(ROOT, 'build/nodeprof'), [...options, '--', ...command], { cwd: directory, stdio: 'ignore' });
  } catch {
    // The compiler's complaints do not matter.
  }
  return fs.readFileSync(path.join(directory, 'out.folded'), 'utf8').split('\n')
    .filter((line) => line.startsWith('main;'))
    .map((line) => ({ frames: line.replace(/ \d+$/, '').split(';'), weight: Number(line.slice(line.lastIndexOf(' '))) }));
}

/** @param {[string, number][]} weights @returns {Map<string, number>} percentages */
function shares(weights) {
  const total = weights.reduce((sum, [, weight]) => sum + weight, 0);
  const result = new Map();
  for (const [key, weight] of weights) result.set(key, (result.get(key) ?? 0) + (100 * weight) / total);
  return result;
}

/** Self time by innermost JavaScript function, without the collector, as --cpu-prof counts it. @param {Stack[]} stacks */
const ownShares = (stacks) => shares(stacks.flatMap(({ frames, weight }) => {
  const frame = frames.filter((text) => JS_FRAME.test(text)).pop();
  const isCollecting = frames.some((text) => text.includes('Heap::CollectGarbage'));
  return frame && !isCollecting ? [/** @type {[string, number]} */ ([frame.slice(0, -4), weight])] : [];
}));

/** @param {string} file */
function cpuProfShares(file) {
  /** @type {{ nodes: { id: number, hitCount: number, children?: number[], callFrame: { functionName: string, url: string, lineNumber: number } }[] }} */
  const { nodes } = JSON.parse(fs.readFileSync(file, 'utf8'));
  const owners = new Map();
  for (const { id, callFrame: { functionName, url, lineNumber }, children = [] } of nodes) {
    if (url) owners.set(id, `${functionName || '(anonymous)'} ${url.replace('file://', '')}:${lineNumber + 1}`);
    for (const child of children) owners.set(child, owners.get(id));
  }
  return shares(nodes.filter(({ id }) => owners.get(id)).map(({ id, hitCount }) => [owners.get(id), hitCount]));
}

/** @param {string} node @param {string} directory */
function compareWithCpuProf(node, directory) {
  const stacks = profile(directory, [node, '--cpu-prof', '--cpu-prof-name=v8.cpuprofile', ...COMPILE]);
  const ours = ownShares(stacks);
  const hottest = [...cpuProfShares(path.join(directory, 'v8.cpuprofile'))].sort((a, b) => b[1] - a[1]).slice(0, HOTTEST);
  const worst = Math.max(...hottest.map(([key, share]) => Math.abs(share - (ours.get(key) ?? 0))));
  for (const [key, share] of hottest) {
    console.log(`  ${share.toFixed(1).padStart(5)} ${(ours.get(key) ?? 0).toFixed(1).padStart(5)}  ${key.replace(/ .*\//, ' ')}`);
  }
  console.log(`  the ${HOTTEST} hottest are within ${worst.toFixed(1)} points of --cpu-prof`);
}

/** @param {string} node @param {string} directory */
function compareWithPerfMap(node, directory) {
  const stacks = profile(directory, ['sh', '-c', 'echo $$ >pid; exec "$@"', 'sh', node, '--perf-basic-prof', '--interpreted-frames-native-stack', ...COMPILE]);
  const map = `/tmp/perf-${fs.readFileSync(path.join(directory, 'pid'), 'utf8').trim()}.map`;
  const known = new Set([...fs.readFileSync(map, 'utf8').matchAll(/^\S+ \S+ \w+:[~^+*']*(.*?) (\S+?):(\d+)(:\d+)?$/gm)]
    .map(([, name, file, line]) => `${name || '(anonymous)'} ${file}:${line}`));
  fs.rmSync(map);
  // Node's own functions come from its snapshot, and are not all in the map.
  const seen = new Set(stacks.flatMap(({ frames }) => frames.filter((text) => JS_FRAME.test(text) && !text.includes(' node:')))
    .map((text) => text.slice(0, -4)));
  const strangers = [...seen].filter((text) => !known.has(text));
  console.log(`  ${seen.size - strangers.length} of ${seen.size} functions are so in the perf map`, strangers.slice(0, 5).join(', '));
}

/** @param {string} node @param {string} directory */
function countNamed(node, directory) {
  // It lingers, so that its last functions can be read.
  const stacks = profile(directory, [node, '-e', `process.exit = () => setTimeout(() => {}, 300); require(process.argv[1])`, ...COMPILE]);
  /** @param {RegExp} pattern */
  const count = (pattern) => stacks.reduce((sum, { frames, weight }) => sum + weight * frames.filter((text) => pattern.test(text)).length, 0);
  const named = count(JS_FRAME);
  console.log(`  ${((100 * named) / (named + count(/^\[unknown\]$/))).toFixed(3)}% of ${named} frames named, with no flag`);
}

for (const node of process.argv.length > 2 ? process.argv.slice(2) : [process.execPath]) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'nodeprof-bench-'));
  console.log(node);
  countNamed(node, directory);
  compareWithPerfMap(node, directory);
  compareWithCpuProf(node, directory);
  fs.rmSync(directory, { recursive: true });
}
