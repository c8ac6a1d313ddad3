// `nodeprof report`, with the tools that write and read each format as the judges.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { test } = require('node:test');
const { pathToFileURL } = require('node:url');
const zlib = require('node:zlib');
const { launchBrowser, openPage } = require('./lib/browser');
const { attach } = require('./lib/nodeprof');
const { assertNear, parseFolded, weigh } = require('./lib/parse');
const { sleep, startWorkload } = require('./lib/process');
const { checkMetrics } = require('./lib/promtool');
const { pprofTop, workspace } = require('./lib/workspace');

const FLAMEGRAPH = '/usr/share/perl5/Devel/NYTProf/flamegraph.pl';
const FOLDED = `libuv-pool;worker;read_[k] 40
main;node::Start;uv_run;handle /srv/my app/routes.js:41_[j] 48
main;node::Start;uv_run;handle /srv/my app/routes.js:41_[j];median /srv/my app/stats.js:7_[i] 212
`;

test('folded stacks are the same however they were saved, and merge', (t) => {
  const space = workspace(t);
  const variants = {
    plain: FOLDED,
    windows: `\ufeff${FOLDED.replaceAll('\n', '\r\n\r\n')}`,
    tabs: FOLDED.replace(/ (\d+)\n/g, '\t$1 \r'),
    shuffled: `# a comment\n${FOLDED.split('\n').reverse().join('\n')}`,
    powershell: Buffer.from(`\ufeff${FOLDED}`, 'utf16le'),
    gzip: Buffer.concat([zlib.gzipSync(FOLDED.slice(0, 50)), zlib.gzipSync(FOLDED.slice(50))]),
  };
  for (const [name, content] of Object.entries(variants)) {
    space.write(name, content);
    assert.equal(space.report([name, '-o', '-']).stdout, FOLDED, name);
  }
  const merged = space.report(['plain', '-', 'gzip', '-o', '-'], FOLDED).stdout;
  assert.equal(merged, FOLDED.replace(/\d+$/gm, (weight) => weight * 3));
});

test('events are the same however they were saved', (t) => {
  const space = workspace(t);
  const line = '{"time":"2026-03-01T10:15:02.000Z","event":"gc","pid":1,"tid":1,"duration_seconds":0.5,"kind":"é😀"}';
  const saved = [`# exported\r\n\r\n  ${line}\u00a0\r\n`, `\ufeff${line}`, Buffer.from(`\ufeff${line}`, 'utf16le').swap16()];
  for (const content of saved) {
    space.report(['-', '-o', 'out.jsonl'], content);
    const event = JSON.parse(space.read('out.jsonl'));
    assert.deepEqual([event.kind, event.duration_seconds], ['é😀', 0.5]);
  }
});

test('a broken file is refused with its line or offset, and nothing is written', (t) => {
  const space = workspace(t);
  space.report(['-', '-o', 'good.pb.gz', '-o', 'good.cpuprofile'], FOLDED);
  const packed = fs.readFileSync(space.path('good.pb.gz'));
  const cases = [
    ['a;b 1\r\n\r\na;c\r\n', /line 3 is not/],
    ['a;b 1\na;c 1,234\n', /line 2, the weight '1,234'/],
    ['a;b -1\n', /line 1/],
    ['a 9007199254740992\nb 1\n', /more than 2\^53/],
    ['a 1 2\nb 3 4\n', /two weights/],
    ['\n', /is empty/],
    [packed.subarray(0, 40), /gzip data is cut short at byte 40/],
    [zlib.gunzipSync(packed).subarray(0, -2), /as pprof it is damaged or cut short/],
    [space.read('good.cpuprofile').slice(0, 100), /cut short at byte 100/],
    [space.read('good.cpuprofile').replace('"samples":[', '$&99'), /lacks the node .* at byte \d+/],
    ['{"nodes":[{"id":1,"callFrame":{},"children":[1]}]}', /its own caller/],
    ['{"name":"a package"}', /no "nodes"/],
    [space.read('good.cpuprofile').replace('"lineNumber":6', '"lineNumber":"6"'), /"lineNumber" is not a number, at byte/],
    ['{"nodes":[{"id":1,"callFrame":{}}],"samples":[1],"timeDeltas":[null]}', /time at byte \d+ is not a number/],
    ['{"time":"2026-03-01T10:15:02Z","event":"gc","duration_seconds":"1"}', /line 1, "duration_seconds" is not a number/],
    ['{"time":"2026-03-01T10:15:02Z","event":"gc","duration_seconds":1}\n{"time":', /line 2, the JSON is cut short/],
    ...['[\n{', '{\n', '```\n{'].map((start) => [`${start}"event":"gc","duration_seconds":1}`, /line 1 is not one whole event/]),
  ];
  for (const [content, message] of cases) {
    const { status, stderr } = space.attempt(['-', '-o', 'out.svg'], content);
    assert.equal(status, 1, stderr);
    assert.match(stderr, message);
  }
  assert.ok(!fs.existsSync(space.path('out.svg')));
  for (const args of [[], ['good.pb.gz', '-o', './good.pb.gz'], ['good.pb.gz', '--last', '1m'], ['--since', 'noon']]) {
    assert.equal(space.attempt(args).status, 2, args.join(' '));
  }
});

test('pprof reads our file, with inlining and labels', (t) => {
  const space = workspace(t);
  space.report(['-', '-o', 'a.pb.gz'], FOLDED);
  const top = pprofTop(space, 'a.pb.gz');
  assert.equal(top.total, 300);
  assert.deepEqual(top.functions['median (inline)'], [212, 212]);
  assert.deepEqual(top.functions.handle, [48, 260]);
  assert.deepEqual(Object.keys(pprofTop(space, 'a.pb.gz', '-tagfocus=thread=libuv-pool').functions).sort(), ['read', 'worker']);
});

test("we read Go's own profiles, with pprof's totals", (t) => {
  const space = workspace(t);
  // The compiler is a Go program that can profile itself, and needs no build.
  space.write('a.go', `package a\n${Array.from({ length: 1500 }, (_, i) => `func F${i}(x int) int { return x*${i} + x/7 }`).join('\n')}`);
  space.tool('go', 'tool', 'compile', '-p', 'a', '-cpuprofile', 'cpu', '-memprofile', 'heap', 'a.go');
  const top = pprofTop(space, 'cpu', '-sample_index=samples');
  const stacks = parseFolded(space.report(['cpu', '-o', '-']).stdout);
  assert.ok(top.total > 0);
  assert.equal(weigh(stacks), top.total);
  for (const [name, [self, whole]] of Object.entries(top.functions)) {
    const plain = name.replace(/ \((partial-)?inline\)$/, '');
    assert.equal(weigh(stacks, ({ frames }) => frames.at(-1) === plain), self, name);
    assert.equal(weigh(stacks, ({ frames }) => frames.includes(plain)), whole, name);
  }

  space.tool('go', 'tool', 'pprof', '-proto', '-symbolize=none', '-output', 'heap.pb.gz', 'heap');
  const bytes = parseFolded(space.report(['heap.pb.gz', '-e', 'alloc_space', '-o', '-']).stdout);
  assert.equal(weigh(bytes), pprofTop(space, 'heap.pb.gz', '-sample_index=alloc_space', '-unit=B').total);
  assert.match(space.attempt(['heap.pb.gz', '-e', 'cpu']).stderr, /no stacks of 'cpu'.*alloc_space/);
});

test('a live recording has one total in every format, and real times', async (t) => {
  const space = workspace(t);
  space.write('pulse.js', `
    function pulse() { for (const end = Date.now() + 60; Date.now() < end;); }
    setInterval(pulse, 150);
    console.log('{}');`);
  const workload = await startWorkload(t, space.path('pulse.js'));
  const before = Date.now();
  const outputs = ['folded', 'prom', 'pb.gz', 'cpuprofile', 'svg'];
  const nodeprof = await attach(t, workload, ['-F', '499'], { outputs });
  await sleep(1000);
  const { stacks, file } = await nodeprof.stop();
  const samples = weigh(stacks);
  assert.ok(samples > 0);

  assert.equal(pprofTop(space, file('pb.gz')).total, samples);
  assert.match(space.tool('go', 'tool', 'pprof', '-tags', file('pb.gz')), new RegExp(`pid:[^]*: ${workload.pid}\\n[^]*thread:[^]*: main`));
  for (const svg of [space.tool('perl', FLAMEGRAPH, file('folded')), fs.readFileSync(file('svg'), 'utf8')]) {
    assert.equal(svg.match(/<title>all \(([\d,]+) samples?/)[1].replaceAll(',', ''), String(samples));
  }
  checkMetrics(fs.readFileSync(file('prom')));

  const profile = JSON.parse(fs.readFileSync(file('cpuprofile'), 'utf8'));
  const idle = profile.nodes.find((node) => node.callFrame.functionName === '(idle)').id;
  assert.equal(profile.samples.filter((id) => id !== idle).length, samples);
  assert.ok(profile.startTime >= before * 1000 && profile.startTime <= Date.now() * 1000);
  assert.ok(profile.timeDeltas.some((us, i) => us > 30_000 && profile.samples[i - 1] === idle));
  for (const extension of ['pb.gz', 'cpuprofile']) {
    assert.deepEqual(parseFolded(space.report([file(extension), '-o', '-']).stdout), stacks, extension);
  }
});

test('hostile names stay text in every format and on the terminal', (t) => {
  const space = workspace(t);
  const name = '</script><img src=x>]]>&amp;"\'\\\n\x1b[31m\uffff@';
  const callFrame = { functionName: name, url: '/srv/a;\n.js', lineNumber: 0 };
  const profile = Buffer.from(JSON.stringify({ nodes: [{ id: 1, callFrame, hitCount: 5 }] }));
  profile[profile.indexOf('@')] = 0xff;
  const files = ['a.folded', 'a.svg', 'a.pb.gz', 'a.cpuprofile', 'a.html'];
  const { stdout } = space.report(['-', ...files.flatMap((file) => ['-o', file])], profile);
  const escaped = '</script><img src=x>]]>&amp%3B"\'\\%0A%1B[31m\uffff%FF /srv/a%3B%0A.js:1';

  assert.ok(!stdout.includes('\x1b') && !stdout.includes('\ufffd'));
  assert.equal(space.read('a.folded'), `${escaped}_[j] 5\n`);
  assert.ok(space.tool('xmllint', '--xpath', 'string((//*[local-name()="title"])[2])', 'a.svg').startsWith(escaped.replace('\uffff', '\ufffd')));
  assert.ok(!space.read('a.html').includes('<img src=x>'));
  assert.deepEqual(Object.keys(pprofTop(space, 'a.pb.gz').functions), ['</script><img src=x>]]>&amp;"\'\\%0A%1B[31m\uffff%FF']);
  assert.equal(JSON.parse(space.read('a.cpuprofile')).nodes.at(-1).callFrame.functionName, name.replace('@', '%FF'));
  for (const file of ['a.folded', 'a.pb.gz', 'a.cpuprofile']) {
    assert.equal(space.report([file, '-o', '-']).stdout, `${escaped}_[j] 5\n`, file);
  }
});

async function totalInSpeedscope(browser, file) {
  const index = path.join(path.dirname(require.resolve('speedscope/package.json')), 'dist/release/index.html');
  const { page } = await openPage(browser, pathToFileURL(index).href, { viewport: { width: 800, height: 400 } });
  // It draws with WebGL, which is slow without a GPU.
  page.setDefaultTimeout(120_000);
  await page.setInputFiles('input[type=file]', file);
  await page.getByText('Sandwich').click();
  const row = (await page.locator('tr', { hasText: 'handle' }).first().innerText()).replace(/\s+/g, ' ').trim();
  await page.close();
  return row;
}

test('in a browser, the flame graph zooms, and speedscope reads our files', async (t) => {
  const space = workspace(t);
  space.report(['-', '-o', 'a.svg', '-o', 'a.folded', '-o', 'a.pb.gz', '-o', 'a.cpuprofile'], FOLDED);
  const browser = await launchBrowser();
  t.after(() => browser.close());

  const { page, errors, requests } = await openPage(browser, pathToFileURL(space.path('a.svg')).href);
  const box = (name) => page.locator('g.box', { hasText: new RegExp(`^${name}`) });
  const width = async (name) => Number(await box(name).locator('rect').getAttribute('width'));
  assertNear((await width('median')) / (await width('all')), 212 / 300, 0.001, 'share');
  await box('handle').click();
  assertNear((await width('median')) / (await width('all')), 212 / 260, 0.001, 'share when zoomed');
  assert.ok(await box('read').isHidden());
  await box('all').click();
  assert.ok(await box('read').isVisible());
  assert.deepEqual([errors, requests.length], [[], 1]);

  assert.match(await totalInSpeedscope(browser, space.path('a.folded')), /^260 \(87%\)/);
  assert.match(await totalInSpeedscope(browser, space.path('a.pb.gz')), /^260 \(87%\)/);
  // It gives the last sample no time.
  assert.match(await totalInSpeedscope(browser, space.path('a.cpuprofile')), /^2(59|60)\.00ms \(87%\)/);
});
