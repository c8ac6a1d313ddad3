// The page and the .svg of real recordings: the demo's, and a cluster's.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { after, before, test } = require('node:test');
const { dragOverTimeline, functionNames, launchBrowser, openPage, recordsOf } = require('./lib/browser');
const { attach, run } = require('./lib/nodeprof');
const { parseFolded } = require('./lib/parse');
const { ROOT, favour, scratch, start, startWorkload } = require('./lib/process');
const { request } = require('./lib/service');

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser?.close());

const weigh = (stacks) => stacks.reduce((sum, { weight }) => sum + weight, 0);

test('the demo finds its planted problem, and leaves nothing running', async (t) => {
  const directory = scratch(t);
  const demo = start(t, `${ROOT}/tools/demo/run.sh`, [5, directory]);
  const { status, stdout, stderr } = await demo.wait();
  assert.equal(status, 0, stderr);
  assert.match(stdout, /\n\nEvent loop .*blocked .*\n {2}longest .* median .*stats\.js:\d+/);
  assert.match(stdout, /HTTP requests served.*GET \/users\/:id 200/s);
  assert.ok(stdout.endsWith(`${directory}/nodeprof-demo.html\n`));
  assert.throws(() => process.kill(-demo.pid, 0), { code: 'ESRCH' });

  const url = `file://${directory}/nodeprof-demo.html`;
  const { page, errors, requests } = await openPage(browser, url, { viewport: { width: 1280, height: 800 } });
  const stacks = parseFolded(fs.readFileSync(`${directory}/nodeprof-demo.folded`, 'utf8'));
  const matchedBy = (pattern) => {
    const share = weigh(stacks.filter(({ frames }) => frames.some((frame) => pattern.test(frame)))) / weigh(stacks);
    return `${(100 * share).toFixed(1)}% matched`;
  };
  const matched = async (text) => (await page.fill('#search', text), page.textContent('#matched'));
  assert.match(await page.textContent('#flame-above'), /\d+ more rows/, 'it opens scrolled down to the application');
  assert.equal(await matched('^median$'), matchedBy(/^median /));
  // As a regular expression it would match C++'s "(anonymous namespace)" too.
  assert.equal(await matched('(anonymous)'), matchedBy(/\(anonymous\)/));
  await page.fill('#search', '');

  await page.click('#stalls button:has-text("median")');
  assert.equal(await page.textContent('#function h3'), 'median');

  // `median` is also what the stalls are made of, where its share is quite another.
  const hot = page.locator('.finding', { hasText: /of .*CPU time is in median/ });
  const share = Number((await hot.innerText()).match(/([\d.]+)% of/)[1]);
  await hot.getByText('Show me').click();
  const [first] = await recordsOf(page, '#functions');
  assert.deepEqual([await page.inputValue('#event'), first.function], ['cpu', 'median']);
  assert.ok(Math.abs(parseFloat(first.self) - share) <= 0.55, `${first.self} for ${share}%`);
  assert.deepEqual(errors, []);
  assert.deepEqual(requests, [url]);
});

test("in a cluster, the page shows one worker's own", async (t) => {
  const cluster = await startWorkload(t, 'page_cluster.js');
  const [first, second] = cluster.ready.workers.map(favour);
  const get = ({ port }, path) => request({ port, path });
  const nodeprof = await attach(t, ['-p', `${first.pid},${second.pid}`], ['--name', 'web'], { outputs: ['html'] });
  await Promise.all([get(first, '/spin/1200'), get(second, '/spin/1200')]);
  await get(first, '/exec/600');
  await get(second, '/fail');
  const { page, errors } = await openPage(browser, `file://${(await nodeprof.stop()).file('html')}`);
  const spinners = async () => (await functionNames(page)).filter((name) => name.startsWith('spin')).sort();

  await t.test('a stall shows its own process and thread', async () => {
    assert.deepEqual(await spinners(), ['spinFirst', 'spinSecond']);
    await page.click('#stalls button:has-text("spinSecond")');
    assert.deepEqual([await page.inputValue('#pid'), await page.inputValue('#thread')], [String(second.pid), 'main']);
    assert.deepEqual(await spinners(), ['spinSecond']);
  });

  await t.test('after an execSync stall, a drag over busy time shows its CPU samples', async () => {
    await page.click('#stalls button:has-text("runCommand")');
    assert.equal(await page.inputValue('#event'), 'stall');
    assert.match(await page.innerText('#stall'), /execSync.*runCommand/s);
    await dragOverTimeline(page, 0.01, 0.6);
    assert.equal(await page.inputValue('#event'), 'cpu');
    assert.deepEqual(await spinners(), ['spinFirst', 'spinSecond']);
    await page.click('#range');
  });

  await t.test('a process has its own routes, and the page says which figures are shared', async () => {
    const rowFor = async (path) => (await recordsOf(page, '#routes')).find(({ route }) => route.includes(path));
    assert.equal((await rowFor('/spin')).stalls, '2');
    assert.equal((await rowFor('/exec')).stalls, '1');
    await page.selectOption('#pid', String(second.pid));
    assert.deepEqual(await spinners(), ['spinSecond']);
    assert.equal((await rowFor('/spin')).stalls, '1');
    assert.equal(await rowFor('/exec'), undefined);
    assert.doesNotMatch(await page.textContent('#route'), /exec/);
    assert.match(await page.innerText('#routes h2'), /request figures are the whole service's/);
    assert.match(await page.innerText('#histograms h2'), /Of all 2 processes/);
  });
  assert.deepEqual(errors, []);
});

test('in an .svg, a function that is partly inlined is one box', async (t) => {
  const directory = scratch(t);
  fs.writeFileSync(`${directory}/in.folded`, [
    'main;outer /a.js:1_[j];middle /a.js:5_[j];inner /a.js:9_[j] 10',
    'main;outer /a.js:1_[j];middle /a.js:5_[j];inner /a.js:9_[i] 20',
    'main;outer /a.js:1_[j];middle /a.js:5_[i];inner /a.js:9_[i] 30',
    'main;outer /a.js:1_[j];other /a.js:20_[i] 40',
  ].join('\n'));
  const { status, stderr } = await run(t, ['report', `${directory}/in.folded`, '-o', `${directory}/out.svg`]);
  assert.equal(status, 0, stderr);
  const { page, errors } = await openPage(browser, `file://${directory}/out.svg`);
  assert.deepEqual((await page.locator('.box title').allTextContents()).slice(2), [
    'outer /a.js:1 (100 samples, 100.00%)',
    'middle /a.js:5 (partly inlined, 60 samples, 60.00%)',
    'inner /a.js:9 (partly inlined, 60 samples, 60.00%)',
    'other /a.js:20 (inlined, 40 samples, 40.00%)',
  ]);
  assert.deepEqual(errors, []);
});
