// `make check-bundlers`: production builds of one application, by the real tools. The truth is
// TypeScript's parse of its sources. KEEP=1 leaves the builds in tests/bundlers/built, and uses them again.
'use strict';

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const ts = require('typescript');
const { attach } = require('../e2e/lib/nodeprof');
const { defaultNode, matrix } = require('../e2e/lib/nodes');
const { ROOT, start, until } = require('../e2e/lib/process');
const { freePort, request } = require('../e2e/lib/service');

const LEAST_NAMED = 0.95;
const LOAD_MS = 6000;
const NODE = (matrix.find(({ major }) => major >= 24) ?? defaultNode).path;
const env = { ...process.env, PATH: `${path.dirname(NODE)}:${process.env.PATH}`, NEXT_TELEMETRY_DISABLED: '1' };
const tool = (name) => path.join(__dirname, 'node_modules/.bin', name);

const EVERYWHERE = ['scoreRow', 'checksum', 'inPages', 'Ledger', 'total', '#interest', 'forecast', 'audit', 'federal', 'local', 'applyDiscount', 'convert'];
const NEXT = {
  run: [tool('next'), 'start', '-H', '127.0.0.1'],
  paths: ['/api/report', '/products/7', '/api/legacy'],
  hot: ['ProductPage', 'PriceTag', 'Chart', 'handler'],
};
const BUILDS = {
  'Next with Turbopack': { build: [tool('next'), 'build', '--turbopack'], ...NEXT },
  'Next with webpack': { build: [tool('next'), 'build', '--webpack'], ...NEXT },
  Nest: { build: [tool('nest'), 'build', '--path', 'tsconfig.nest.json'], run: ['dist/nest/main.js'], hot: ['summarize', 'findAll'] },
  Vite: { build: [tool('vite'), 'build', '--ssr', 'lib/server.ts', '--sourcemap', '--minify'], run: ['dist/server.mjs'] },
  esbuild: {
    build: [path.join(ROOT, 'node_modules/.bin/esbuild'), 'lib/server.ts', '--bundle', '--minify', '--sourcemap', '--platform=node', '--outdir=dist'],
    run: ['dist/server.js'],
  },
};

function nameOf(node) {
  if (ts.isConstructorDeclaration(node)) return node.parent.name.text;
  return (node.name ?? (node.parent.initializer === node ? node.parent.name : null))?.text ?? '(anonymous)';
}

// "NAME:LINE" of each function in a source file.
function functionsIn(file) {
  const source = ts.createSourceFile(file, fs.readFileSync(file, 'utf8'), ts.ScriptTarget.Latest, true);
  const found = new Set(['(anonymous):1']);
  (function visit(node) {
    if (ts.isFunctionLike(node) && node.body) {
      found.add(`${nameOf(node)}:${source.getLineAndCharacterOfPosition((node.name ?? node).getStart()).line + 1}`);
    }
    ts.forEachChild(node, visit);
  })(source);
  return found;
}

// A sample is the application's if its innermost JavaScript is neither Node's nor a package's. What
// is still in the bundle's own files counts against it, the bundler's run-time code too.
function judge(stacks, project) {
  const [right, wrong] = [new Map(), new Map()];
  for (const { frames, weight } of stacks) {
    const frame = frames.findLast((text) => /_\[[ji]\]$/.test(text));
    const [, name, file, line] = frame?.match(/^(?:[gs]et )?(\S+) (.*):(\d+)_/) ?? [];
    if (!file || /^node:|node_modules\/|^<eval>/.test(file)) continue;
    const source = [project, __dirname, ROOT].map((root) => path.resolve(root, file)).find((candidate) => fs.existsSync(candidate));
    const isRight = /\.tsx?$/.test(source) && functionsIn(source).has(`${name}:${line}`);
    const [tally, key] = isRight ? [right, name] : [wrong, frame];
    tally.set(key, (tally.get(key) ?? 0) + weight);
  }
  return { right, wrong };
}

const total = (tally) => [...tally.values()].reduce((a, b) => a + b, 0);

for (const [title, { build, run, paths = ['/api/report'], hot = [] }] of Object.entries(BUILDS)) {
  test(title, async (t) => {
    const project = path.join(__dirname, 'built', title.replaceAll(' ', '-'));
    if (!process.env.KEEP) t.after(() => fs.rmSync(project, { recursive: true }));
    if (!process.env.KEEP || !fs.existsSync(project)) {
      fs.cpSync(path.join(__dirname, 'shop'), project, { recursive: true });
      execFileSync(build[0], build.slice(1), { cwd: project, env, encoding: 'utf8' });
    }

    const port = await freePort();
    const server = start(t, NODE, run, { cwd: project, env: { ...env, PORT: port, NODE_ENV: 'production' } });
    const visit = async () => {
      for (const url of paths) assert.equal((await request({ port, path: url })).status, 200, server.stderr);
      return true;
    };
    await until(() => visit().catch((error) => assert.equal(error.code, 'ECONNREFUSED', error)), () => `a server\n${server.stderr}`);
    const nodeprof = await attach(t, server, ['-e', 'cpu', '-F', '499']);
    for (const end = Date.now() + LOAD_MS; Date.now() < end;) await visit();
    const { stacks, stderr } = await nodeprof.stop();

    const { right, wrong } = judge(stacks, project);
    const share = total(right) / (total(right) + total(wrong));
    const misses = [...wrong].sort((a, b) => b[1] - a[1]).slice(0, 12).map(([frame, weight]) => `\n${weight} ${frame}`).join('');
    t.diagnostic(`${(100 * share).toFixed(1)}% of ${total(right) + total(wrong)} samples are right${misses}`);
    assert.doesNotMatch(stderr, /source map/);
    assert.ok(share >= LEAST_NAMED);
    assert.deepEqual([...EVERYWHERE, ...hot].filter((name) => !right.has(name)), []);
  });
}
