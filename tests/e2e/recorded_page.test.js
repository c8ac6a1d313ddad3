// The page and the .svg of real recordings: the demo's, and a cluster's.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { after, before, test } = require('node:test');
const { assertFits, dragOverTimeline, followFigure, functionNames, launchBrowser, openPage, recordsOf } = require('./lib/browser');
const { startDatabase } = require('./lib/databases');
const { attach, run } = require('./lib/nodeprof');
const { defaultNode } = require('./lib/nodes');
const { parseFolded } = require('./lib/parse');
const { ROOT, favour, fixture, scratch, start, startWorkload } = require('./lib/process');
const { request } = require('./lib/service');

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser?.close());

const weigh = (stacks) => stacks.reduce((sum, { weight }) => sum + weight, 0);

const [ROUNDS, USERS, CARTS] = [10, 40, 8];
const SESSION_MB = 0.24;

/** The same requests, whatever they take. */
async function recordShop(t, mode, ports) {
  const shop = favour(await startWorkload(t, 'troubled_shop.js', { args: [mode, ...ports] }));
  const nodeprof = await attach(t, shop, ['--name', mode], { outputs: ['html', 'nodeprof', 'pb.gz'] });
  const ask = async (path, method) => (await fetch(`http://127.0.0.1:${shop.ready.port}${path}`, { method })).text();
  for (let round = 0; round < ROUNDS; round++) {
    await ask('/orders/1');
    await ask('/prices/1');
    await ask('/report/1');
    for (let i = 0; i < USERS; i++) await ask('/users/1');
    for (let i = 0; i < CARTS; i++) await ask('/cart', 'POST');
  }
  return nodeprof.stop();
}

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

  await t.test('a process has its own requests', async () => {
    const answers = Object.fromEntries((await recordsOf(page, '#processes')).map((row) => [row.process.split(' ')[1], [row.requests, row['5xx']]]));
    assert.deepEqual(answers, { [first.pid]: ['2', '0'], [second.pid]: ['2', '1'] });
    const failuresOf = async ({ pid }) => {
      await page.selectOption('#pid', String(pid));
      const { data, width } = await page.$eval('#timeline', (canvas) => {
        // The lane of requests is the last but one, above the axis.
        const row = canvas.getContext('2d').getImageData(150, canvas.height - 20 - 28 - 2, canvas.width - 150, 1);
        return { data: [...row.data], width: row.width };
      });
      return Array.from({ length: width }, (_, x) => data.slice(4 * x, 4 * x + 3).join()).includes('194,65,12');
    };
    assert.deepEqual([await failuresOf(first), await failuresOf(second)], [false, true]);
  });
  assert.deepEqual(errors, []);
});

test('a fix of each kind is shown by the page, and proven by diff', async (t) => {
  const stock = favour(await startWorkload(t, 'troubled_shop.js', { args: ['stock'] }));
  const redis = await startDatabase(t, 'redis');
  const [before, after] = await Promise.all(['troubled', 'fixed'].map((mode) => recordShop(t, mode, [stock.ready.port, redis.place.port])));
  const lineOf = (text) => fs.readFileSync(fixture('troubled_shop.js'), 'utf8').split('\n').findIndex((line) => line.includes(text)) + 1;
  const directory = scratch(t);
  const diff = (...args) => run(t, ['diff', ...args]);

  await t.test('the page leads to the await, the query and the error, and shows the heap', async () => {
    const { page, errors } = await openPage(browser, `file://${before.file('html')}`);
    await followFigure(page, '/orders', 'waits');
    const [wait] = await recordsOf(page, '#chosen-sites');
    assert.match(`${wait.for} ${wait.at}`, new RegExp(`^socket.* loadItems .*:${lineOf('await askStock')} from showOrder$`));
    await followFigure(page, '/prices', 'queries');
    const [query] = await recordsOf(page, '#chosen-sites');
    assert.match(`${query['a request']} ${query.statement} ${query.at}`, new RegExp(`^30 GET.* repeated showPrices .*:${lineOf('redis.get')}$`));
    await followFigure(page, '/cart', 'errors');
    const [error] = await recordsOf(page, '#chosen-sites');
    assert.deepEqual([error.made, error.class], [String(ROUNDS * CARTS / 4), 'TypeError']);
    assert.match(error.at, new RegExp(`^price .*:${lineOf('item.cents')}$`));
    const [{ used }] = await recordsOf(page, '#heaps');
    // The last reading may be a second old.
    assert.ok(/ MB$/.test(used) && parseFloat(used) > (ROUNDS * USERS * SESSION_MB) / 2, used);
    assert.deepEqual(errors, []);
  });

  await t.test('diff gives each figure, and its page names the files in both themes', async () => {
    const files = [before.file('nodeprof'), after.file('nodeprof')];
    const { status, stdout, stderr } = await diff(...files, '-o', `${directory}/diff.html`);
    assert.equal(status, 0, stderr);
    const requests = ROUNDS * (3 + USERS + CARTS);
    const [callsBefore, callsAfter] = [12, 1].map((each) => ((each * ROUNDS) / requests).toFixed(2));
    // A row that starts with no "~" is beyond noise.
    for (const row of [
      /^ +-\d+% .* GET \/orders\/:id p50 \(10 requests before, 10 after\)$/m,
      /^ +-[\d.]+% .* GET \/report\/:id p50 /m,
      /^ +gone +30 +0 {2}GET \/prices\/:id: GET\b/m,
      /^ +-97% .* database calls$/m,
      /^ +gone +25% +0 {2}POST \/cart failed$/m,
      new RegExp(`^ +-92% +${callsBefore} +${callsAfter} {2}HTTP calls$`, 'm'),
      / stalls a minute \(1\d stalls before, \d after/,
      /^ +-\d+% .* resident at its peak$/m,
      /^Faster\n.*\n.* tabulate /m,
    ]) assert.match(stdout, row);

    const { page, errors, requests: fetched } = await openPage(browser, `file://${directory}/diff.html`, { colorScheme: 'dark' });
    assert.deepEqual(await page.locator('#sides code').allTextContents(), files);
    assert.match(await page.innerText('#measures'), /gone\s+25%\s+0\s+POST \/cart failed/);
    const colours = () => page.evaluate(() =>
      [getComputedStyle(document.body).backgroundColor, getComputedStyle(document.querySelector('svg > rect')).fill]);
    assert.deepEqual(await colours(), Array(2).fill('rgb(20, 23, 28)'));
    await page.click('#theme');
    assert.deepEqual(await colours(), Array(2).fill('rgb(255, 255, 255)'));
    const box = page.locator('.box', { hasText: /^tabulate/ }).first();
    await box.dispatchEvent('click');
    assert.equal(Math.round(await box.locator('rect').getAttribute('width')), 1180);
    await page.setViewportSize({ width: 390, height: 800 });
    await assertFits(page, 390);
    assert.deepEqual([errors, fetched.length], [[], 1]);
  });

  await t.test('errors that were all fixed are no error, in pprof too, and undoing the fix fails the gate', async () => {
    for (const format of ['nodeprof', 'pb.gz']) {
      const files = [before.file(format), after.file(format)];
      // Both did the same work, in times that depend on the host.
      const options = ['-e', 'error', '--by', 'total', '--fail-above', '1'];
      const fixed = await diff(...options, ...files);
      assert.equal(fixed.status, 0, fixed.stderr);
      assert.match(fixed.stdout, /After: {2}none in .*\nAll of it is gone\.\n\nFaster\n.*\n(.*\n)? +-100\.0% .* price /);
      const undone = await diff(...options, ...files.reverse());
      assert.equal(undone.status, 1);
      assert.match(undone.stderr, /(price .*|TypeError) grew by 100\.0%/);
    }
    // No function can grow by that much of the whole, so it is a figure that fails.
    const { status, stderr } = await diff(after.file('nodeprof'), before.file('nodeprof'), '--by', 'share', '--fail-above', '100');
    assert.equal(status, 1);
    assert.match(stderr, /went from 0 to .*above --fail-above 100/);
  });
});

test("a command's start-up leads to its packages", async (t) => {
  const file = `${scratch(t)}/start.html`;
  const script = `require('${ROOT}/node_modules/typescript'); require('net').createServer().listen(0, '127.0.0.1', () => setTimeout(process.exit, 300))`;
  const { status, stdout, stderr } = await run(t, ['-o', file, '--', defaultNode.path, '-e', script]);
  assert.equal(status, 0, stderr);
  const { page, errors } = await openPage(browser, `file://${file}`);
  const [, length] = stdout.match(/Start-up by package: (.*) until it listened/);
  const row = (await recordsOf(page, '#startups')).find((part) => part.in === 'typescript');
  const [, share, took] = stdout.match(/([\d.]+)% +(\S+ m?s) {2}typescript/);
  // The page's times are cut to microseconds, so its share can round the other way.
  assert.ok(row.took === took && Math.abs(parseFloat(row.share) - share) < 0.11, `${row.took}, ${row.share} in ${stdout}`);
  await page.click('#startups button:text-is("typescript")');
  assert.match(await page.textContent('#startups h2'), new RegExp(`${length} until it listened`));
  assert.equal(await page.isVisible('#range'), true);
  assert.equal(await page.inputValue('#search'), 'node_modules/typescript/');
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
