// TypeScript, compiled and bundled by the real tools. The truth is the source text, and Node's own
// SourceMap class.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const { SourceMap } = require('node:module');
const path = require('node:path');
const { test } = require('node:test');
const vm = require('node:vm');
const esbuild = require('esbuild');
const typescript = require('typescript');
const { attach, run } = require('./lib/nodeprof');
const { matrix } = require('./lib/nodes');
const { weigh } = require('./lib/parse');
const { ROOT, fixture, scratch, sleep, startWorkload } = require('./lib/process');
const { encodeLine } = require('./lib/source_map');

// Outermost first, each with the text that its definition starts with.
const CALLS = [
  ['asyncArrow', 'main.ts', 'const asyncArrow'],
  ['Basket', 'shapes.ts', 'constructor('],
  ['method', 'shapes.ts', '  method('],
  ['#hidden', 'shapes.ts', '  #hidden('],
  ['(anonymous)', 'shapes.ts', '(item) =>'],
  ['expression', 'shapes.ts', 'const expression'],
  ['bareArrow', 'shapes.ts', 'const bareArrow'],
  ['arrow', 'shapes.ts', 'const arrow'],
  ['declared', 'shapes.ts', 'function declared'],
  ['spin', 'spin.ts', 'function spin'],
];

const read = (file) => fs.readFileSync(file, 'utf8');
const lineOf = (file, text) => read(fixture(`typescript/${file}`)).split('\n').findIndex((line) => line.includes(text)) + 1;
const expectedFrames = (root) => CALLS.map(([name, file, text]) => `${name} ${root}/src/${file}:${lineOf(file, text)}`);

function project(t) {
  const root = fs.realpathSync(scratch(t));
  fs.cpSync(fixture('typescript'), `${root}/src`, { recursive: true });
  return root;
}

function bundle(root, name, options = {}) {
  const outfile = `${root}/dist/${name}`;
  esbuild.buildSync({
    entryPoints: [`${root}/src/main.ts`], outfile, bundle: true, minify: true, sourcemap: true,
    platform: 'node', charset: 'utf8', target: 'node16', ...options,
  });
  return outfile;
}

function compile(root) {
  fs.mkdirSync(`${root}/lib`);
  for (const name of ['main', 'shapes', 'spin']) {
    const { outputText, sourceMapText } = typescript.transpileModule(read(`${root}/src/${name}.ts`), {
      fileName: `${name}.ts`,
      compilerOptions: { target: 'es2022', module: 'commonjs', sourceMap: true, sourceRoot: '../src', newLine: 'crlf' },
    });
    fs.writeFileSync(`${root}/lib/${name}.js`, outputText);
    fs.writeFileSync(`${root}/lib/${name}.js.map`, sourceMapText);
  }
  return `${root}/lib/main.js`;
}

function lookUp(script, queries, { directory = '', text = read(script) } = {}) {
  const url = text.match(/^\/\/# sourceMappingURL=(\S*)/m)?.[1] ?? '';
  const input = [url, ...queries.map((query) => query.join(' ')), ''].join('\n');
  const program = path.join(ROOT, 'build/fixtures/source_map_lookup');
  const { status, stdout, stderr } = spawnSync(program, [script, String(text.length), directory], { input, encoding: 'utf8' });
  assert.ok(status === 0 || status === 1, stderr);
  return { warning: stderr, answers: stdout.split('\n').filter(Boolean).map((line) => JSON.parse(line)) };
}

function assertAgreesWithNode(script, payload, sourceDirectory, options) {
  const oracle = new SourceMap(payload);
  const queries = read(script).split('\n').slice(0, -2)
    .flatMap((text, line) => Array.from({ length: text.length }, (_, column) => [line + 1, column + 1, 'x']));
  const { warning, answers } = lookUp(script, queries, options);
  assert.equal(warning, '');
  assert.ok(answers.filter((answer) => answer.file).length > 100);
  queries.forEach(([line, column], index) => {
    const entry = oracle.findEntry(line - 1, column - 1);
    // Node lets a mapping run on into the next lines, which the standard does not.
    const expected = entry.generatedLine === line - 1
      ? [path.resolve(sourceDirectory, entry.originalSource), entry.originalLine + 1, entry.originalColumn + 1]
      : [null, 0, 0];
    const answer = answers[index];
    assert.deepEqual([answer.file, answer.line, answer.column], expected, `${script}:${line}:${column}`);
  });
}

test('every position maps as in Node: adjacent, inline, unannounced, indexed, and from a directory', (t) => {
  const root = project(t);
  const adjacent = bundle(root, 'a b.js');
  const payload = JSON.parse(read(`${adjacent}.map`));
  assertAgreesWithNode(adjacent, payload, `${root}/dist`);
  assertAgreesWithNode(bundle(root, 'inline.js', { sourcemap: 'inline' }), payload, `${root}/dist`);

  compile(root);
  const [spin, shapes] = ['spin', 'shapes'].map((name) => ({
    text: read(`${root}/lib/${name}.js`).replace(/\/\/# source.*/, ''),
    map: JSON.parse(read(`${root}/lib/${name}.js.map`)),
  }));
  assertAgreesWithNode(`${root}/lib/shapes.js`, shapes.map, `${root}/src`);

  const indexed = {
    version: 3,
    sections: [
      { offset: { line: 0, column: 0 }, map: spin.map },
      { offset: { line: spin.text.split('\n').length - 1, column: 0 }, map: shapes.map },
    ],
  };
  fs.writeFileSync(`${root}/lib/both.js`, spin.text + shapes.text);
  fs.writeFileSync(`${root}/lib/both.js.map`, `\ufeff${JSON.stringify(indexed, null, 2)}`);
  assertAgreesWithNode(`${root}/lib/both.js`, indexed, `${root}/src`);

  fs.mkdirSync(`${root}/maps/dist`, { recursive: true });
  fs.renameSync(`${adjacent}.map`, `${root}/maps/dist/a b.js.map`);
  assertAgreesWithNode(adjacent, payload, `${root}/dist`, { directory: path.relative('.', `${root}/maps`) });
});

test('minified functions get their names back, from where V8 says that they start', (t) => {
  const root = project(t);
  const script = bundle(root, 'min.js');
  execFileSync(process.execPath, ['--cpu-prof', '--cpu-prof-name=p', '--no-opt', script, '200'], { cwd: root });
  const queries = JSON.parse(read(`${root}/p`)).nodes.map((node) => node.callFrame)
    .filter((frame) => frame.url.endsWith('min.js'))
    .map((frame) => [frame.lineNumber + 1, frame.columnNumber + 1, frame.functionName || '(anonymous)']);
  assert.ok(!queries.some(([, , name]) => name === 'declared'));
  const found = lookUp(script, queries).answers.map(({ name, file, line }) => `${name} ${file}:${line}`);
  for (const frame of expectedFrames(root)) assert.ok(found.includes(frame), `${frame} in ${found.join('\n')}`);
});

test('a map that is missing, stale, broken or no file is refused, with the reason', (t) => {
  const root = project(t);
  const script = bundle(root, 'app.js');
  const [text, map] = [read(script), read(`${script}.map`)];
  const warningWith = (content) => {
    fs.writeFileSync(`${script}.map`, content);
    return lookUp(script, [], { text }).warning;
  };
  assert.equal(warningWith(map), '');
  assert.match(warningWith(map.slice(0, 200)), /app\.js\.map.*cut short at byte 200/);
  assert.match(warningWith(map.replace('"mappings": "', '$&!')), /mappings are broken for line 1/);
  assert.match(warningWith(JSON.stringify({ ...JSON.parse(map), sources: [] })), /mappings are broken/);
  assert.match(warningWith('{"version":2,"mappings":""}'), /version 3/);

  fs.writeFileSync(`${root}/src/spin.ts`, read(`${root}/src/spin.ts`).replace('= 0', '= 12345'));
  assert.match(warningWith(read(`${bundle(root, 'newer.js')}.map`)), /another build/);
  bundle(root, 'app.js');
  assert.match(lookUp(script, [], { text }).warning, /changed since the process loaded it/);

  fs.rmSync(`${script}.map`);
  assert.match(lookUp(script, []).warning, /is missing.*--source-maps/);
  execFileSync('mkfifo', [`${script}.map`]);
  assert.match(lookUp(script, []).warning, /not a regular file/);
  assert.equal(lookUp(`${root}/src/main.ts`, []).warning, 'it has no map');
});

// Each "|" in `generated` is mapped to where the next of `originals` starts in `source`.
function writeMarked(t, generated, source, originals, sources = ['a.js'], file = 'app.js') {
  const script = `${fs.realpathSync(scratch(t))}/${file}`;
  fs.mkdirSync(path.dirname(script), { recursive: true });
  const parts = generated.split('|');
  let column = 0;
  const points = originals.map((text, i) => {
    const lines = source.slice(0, source.indexOf(text)).split('\n');
    return [(column += parts[i].length), i % sources.length, lines.length - 1, lines.at(-1).length];
  });
  fs.writeFileSync(script, parts.join(''));
  fs.writeFileSync(`${script}.map`, JSON.stringify({ version: 3, sources, sourcesContent: [source], mappings: encodeLine(points) }));
  return script;
}

// "NAME:LINE" of each function that calls see() when the script runs.
function namesOfCallers(script) {
  const queries = [];
  const prepare = Error.prepareStackTrace;
  Error.prepareStackTrace = (_, [, site]) =>
    queries.push([site.getEnclosingLineNumber(), site.getEnclosingColumnNumber(), site.getFunctionName() || '(anonymous)']);
  vm.runInNewContext(read(script), { see: () => new Error().stack });
  Error.prepareStackTrace = prepare;
  // A call site gives the keyword, where a profile gives the parameters.
  for (const query of queries) query[1] += read(script).slice(query[1] - 1).match(/^((async )?function\*?|constructor|#a)?/)[0].length;
  return lookUp(script, queries).answers.map(({ name, line }) => `${name}:${line}`);
}

test('a name that a bundler dropped comes from the original source', (t) => {
  const source = `// Größe 😀
    /* é😀 */ export function rankRows(rows) { return see(); }
    function scoreRow(row) { return see(); }
    export default async function* pages() { see(); }
    const buildRows = (count) => see();
    let Typed: FC<() => Row> = async row => see();
    function Parser() {}
    Parser.prototype.next = function (token) { return see(); };
    class Ledger { constructor(entries) { see(); } }
    const sum = [1].map((item) => see());
    rankRows(1); scoreRow(2);`;
  // The shapes are those of Turbopack, webpack and terser.
  const script = writeMarked(t, `0,(||function(a){see()})(),(|function(|a){see()})(),(|async function*(){see()})().next(),|(a=>see())(),(|async a=>see())(),
    t={},t.next=|function(a){see()},t.next(),new |class{|constructor(a){see()}},[1].map(|a=>see()),(|()=>see())()`.replace(/\n */, ''),
  source, [
    'function rankRows', 'rankRows(1)', 'scoreRow(2)', 'scoreRow(row)', 'export default', '(count)', 'async row', 'function (token)',
    'class Ledger', 'constructor', '(item)', 'function Parser',
  ]);
  assert.deepEqual(namesOfCallers(script), [
    'rankRows:2', 'scoreRow:3', 'pages:4', 'buildRows:5', 'Typed:6', 'Parser.next:8', 'Ledger:9', '(anonymous):10', '(anonymous):7',
  ]);
});

test("private methods, constructors after fields, and functions that are mapped to their call, as Next's minifier leaves them", (t) => {
  const source = `class Ledger { rows = 1;
      constructor(entries) { see(); this.#interest(); }
      #interest(sum) { see(); } }
    const convert = async (
      amount) => see();
    function each(work) { work(); }
    convert(1); each((row) => see());`;
  const script = writeMarked(t, 'new class |c{b=1|;constructor(a){see(),this.#a()}#|a(b){see()}},|(async(|a)=>see())(1),(a=>a())(|(|a)=>see())', source, [
    'Ledger {', 'constructor', '#interest(sum)', 'convert(1)', 'amount', 'each((row)', 'row) =>',
  ]);
  assert.deepEqual(namesOfCallers(script), ['Ledger:2', '#interest:3', 'convert:4', '(anonymous):7']);
});

test('sources are paths', (t) => {
  const paths = {
    'app/%28shop%29/%5Bid%5D/a%20b.js': 'HERE/app/(shop)/[id]/a b.js',
    'file:///srv/100%2525.js': '/srv/100%25.js',
    'webpack://shop/./app/[id]/route.js?9d2a': './app/[id]/route.js',
    'webpack://@acme/shop/./node_modules/a/index.js': './node_modules/a/index.js',
    'webpack:///./src/a.js': './src/a.js',
    'turbopack:///[project]/app/%5Bid%5D/page.js': './app/[id]/page.js',
    'https://example.com/a%20b.js': 'https://example.com/a%20b.js',
  };
  const sources = Object.keys(paths);
  const script = writeMarked(t, '|;'.repeat(sources.length), 'x', sources.map(() => 'x'), sources);
  const { answers } = lookUp(script, sources.map((_, i) => [1, i + 1, 'x']));
  assert.deepEqual(answers.map(({ file }) => file.replace(path.dirname(script), 'HERE')), Object.values(paths));
});

test("the sources of a package's own bundle are inside that package", (t) => {
  for (const name of ['next', '@acme/kit']) {
    const script = writeMarked(t, '|;', 'x', ['x'], [`webpack://${name}/./src/a.ts`], `node_modules/${name}/dist/b.js`);
    assert.equal(lookUp(script, [[1, 1, 'x']]).answers[0].file, path.resolve(script, '../../src/a.ts'));
  }
});

test('positions inside words make a map stale only where there are as many as after a change', (t) => {
  const warningWith = (...stretches) => {
    const marks = stretches.flatMap(([count, every]) => Array.from({ length: count }, (_, i) => (i % every ? '|word;' : 'wo|rd;')));
    return lookUp(writeMarked(t, marks.join(''), 'x', marks.map(() => 'x')), []).warning;
  };
  assert.equal(warningWith([12, 6]), '');
  assert.equal(warningWith([5000, 30], [1000, 5], [5000, 30]), '');
  assert.match(warningWith([100, 3]), /another build/);
  assert.match(warningWith([20_000, 1e9], [1000, 2]), /another build/);
});

const withoutSuffix = (frame) => frame.replace(/_\[[ji]\]$/, '');

async function profile(t, script, node, args = []) {
  const workload = await startWorkload(t, script, { node });
  const nodeprof = await attach(t, workload, ['-e', 'cpu', '-F', '499', ...args], { outputs: ['folded', 'cpuprofile'] });
  await sleep(500);
  const results = await nodeprof.stop();
  await workload.kill();
  return results;
}

function assertOriginalStack({ stacks, file }, root) {
  const expected = expectedFrames(root);
  const inSpin = stacks.filter(({ frames }) => frames.some((frame) => frame.startsWith('spin ')));
  assert.ok(weigh(inSpin) > 0);
  const heaviest = inSpin.reduce((a, b) => (b.weight > a.weight ? b : a));
  assert.deepEqual(heaviest.frames.filter((frame) => frame.includes(root)).map(withoutSuffix), expected);
  const lines = JSON.parse(read(file('cpuprofile'))).nodes
    .filter((node) => node.callFrame.functionName === 'spin').flatMap((node) => node.positionTicks ?? []);
  assert.equal(lines.reduce((a, b) => (b.ticks > a.ticks ? b : a)).line, lineOf('spin.ts', 'for ('));
}

for (const node of matrix) {
  test(`a live minified bundle shows what its author wrote: ${node.name}`, async (t) => {
    const root = project(t);
    const script = node.major % 4 ? bundle(root, 'app.mjs', { format: 'esm', sourcemap: 'inline' }) : bundle(root, 'app.js');
    assertOriginalStack(await profile(t, script, node), root);
  });
}

test('live TypeScript, with maps that were not deployed', async (t) => {
  const root = project(t);
  const script = compile(root);
  fs.mkdirSync(`${root}/maps`);
  for (const name of ['main', 'shapes', 'spin']) fs.renameSync(`${root}/lib/${name}.js.map`, `${root}/maps/${name}.js.map`);
  assertOriginalStack(await profile(t, script, undefined, ['--source-maps', `${root}/maps`]), root);

  const { stacks, stderr } = await profile(t, script);
  assert.ok(weigh(stacks, /^spin .*\/lib\/spin\.js:\d+_/) > 0);
  assert.equal(stderr.match(/spin\.js\.map.*--source-maps/g).length, 1, stderr);
});

test("packages without their maps share one warning, which leaves room for the application's", async (t) => {
  const cwd = scratch(t);
  const files = [...Array.from({ length: 8 }, (_, i) => `node_modules/p${i}.js`), 'app.js'];
  fs.mkdirSync(`${cwd}/node_modules`);
  for (const file of files) {
    fs.writeFileSync(`${cwd}/${file}`, 'for (const end = process.cpuUsage().user + 3e4; process.cpuUsage().user < end;);\n//# sourceMappingURL=gone.map');
  }
  const script = `${JSON.stringify(files)}.forEach((file) => require('./' + file)); setTimeout(() => {}, 500)`;
  const { stderr } = await run(t, ['-e', 'cpu', '-F', '499', '--', process.execPath, '-e', script], { cwd });
  assert.equal(stderr.match(/warning: .*node_modules/g).length, 1, stderr);
  assert.match(stderr, /app\.js keeps its generated names/);
});
