'use strict';
// The offline page in Chromium. Its recordings' figures are in tests/unit/shop_recording.h and
// tests/fixtures/shop_page.c.

const assert = require('node:assert/strict');
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { after, before, test } = require('node:test');
const {
  assertFits, dragOverTimeline, functionNames, launchBrowser, openPage, recordsOf, rowsOf, timelinePoint, timelineText,
} = require('./lib/browser');

const BUILD = path.join(__dirname, '../../build');
const ROW = 19;
const HOSTILE = '</script><img src=x onerror=alert(1)>;"\\%0A%1B[31m%FF';

let browser, directory;

before(async () => {
  directory = fs.mkdtempSync(path.join(os.tmpdir(), 'nodeprof-page-'));
  for (const name of ['shop', 'fleet', 'troubled']) {
    fs.writeFileSync(`${directory}/${name}.html`, execFileSync(`${BUILD}/fixtures/shop_page`, [name]));
  }
  browser = await launchBrowser();
});

after(async () => {
  await browser?.close();
  fs.rmSync(directory, { recursive: true });
});

function pageTest(name, body, { file = 'shop', ...options } = {}) {
  test(name, async () => {
    const url = `file://${directory}/${file}.html`;
    const { page, errors, requests } = await openPage(browser, url, options);
    await body(page);
    assert.deepEqual(errors, []);
    assert.deepEqual([...new Set(requests)], [url]);
    await page.close();
  });
}

const fleetTest = (name, body, options) => pageTest(name, body, { file: 'fleet', ...options });
const troubledTest = (name, body, options) => pageTest(name, body, { file: 'troubled', ...options });

async function boxPosition(page, depth, across) {
  const { width } = await page.locator('#flame').boundingBox();
  return { position: { x: across * width, y: (depth + 0.5) * ROW } };
}

/** The tooltip of the box at that depth, that share of the way across. */
async function boxText(page, depth, across) {
  await page.hover('#flame', await boxPosition(page, depth, across));
  return page.textContent('#tooltip');
}

test("the page's own code is under 100 KB", () => {
  assert.ok(fs.statSync(`${BUILD}/generated/page.html`).size < 100_000);
});

test('the check of imports finds a circle, however it is spelled', () => {
  const check = (modules) => spawnSync(`${BUILD}/../tools/check-page-imports.sh`, [modules], { encoding: 'utf8' });
  const modules = `${directory}/modules`;
  fs.mkdirSync(`${modules}/inner`, { recursive: true });
  fs.writeFileSync(`${modules}/a.js`, "import {\n  b,\n} from './inner/b.js';\nexport const a = b;\n");
  fs.writeFileSync(`${modules}/inner/b.js`, "export * from '../c.js';\n");
  fs.writeFileSync(`${modules}/c.js`, "/** @type {import('./a.js').A} */\nexport const b = 1;\n");
  assert.equal(check(modules).status, 0);
  fs.appendFileSync(`${modules}/c.js`, 'import "./a.js";\n');
  assert.equal(check(modules).status, 1);
  assert.match(check(modules).stderr, /inner\/b\.js/);
});

pageTest('it leads with the worst finding, and every name stays text', async (page) => {
  const first = await page.innerText('.finding');
  assert.match(first, /Event loop blocked once, 1\.0 s in all \(10% of 10 s\)/);
  assert.match(first, /on CPU in median \/srv\/app\/stats\.js:9, handling GET \/report\/:id/);
  assert.deepEqual(await rowsOf(page, '#functions'), [
    ['60.0%', '60.0%', 'render', '/srv/app/view.js:20'],
    ['20.0%', '20.0%', 'median', '/srv/app/stats.js:7'],
    ['20.0%', '20.0%', 'walk', '/srv/app/tree.js:3'],
    ['0.0%', '80.0%', 'emit', 'node:events:498'],
    ['0.0%', '80.0%', 'handle', '/srv/app/node_modules/web/a.js:93'],
    ['0.0%', '60.0%', HOSTILE, '/srv/app/odd.js:1'],
  ]);
  assert.equal(await page.locator('img').count(), 0);
  assert.deepEqual(await rowsOf(page, '#function'), [
    ['66.7%', '/srv/app/view.js:22'],
    ['33.3%', '/srv/app/view.js:25'],
    ['100.0%', `${HOSTILE} /srv/app/odd.js:1`],
    ['66.7%', 'turbofan'],
    ['33.3%', 'interpreter'],
  ]);
  assert.match(await page.textContent('#footer'), /3 samples lost.*own cost: 25 ms/s);

  await page.click('#functions th >> text=function');
  assert.deepEqual(await functionNames(page), [HOSTILE, 'emit', 'handle', 'median', 'render', 'walk']);
  await page.check('#native');
  assert.ok((await functionNames(page)).includes('Builtins_StringAdd'));
});

pageTest('the flame graph zooms, and the URL and Back restore the view', async (page) => {
  assert.equal(await boxText(page, 5, 0.7), 'median\n/srv/app/stats.js:7\n20.0% (100 samples, 1.0 s)');
  await page.click('#flame', await boxPosition(page, 5, 0.7));
  assert.match(await boxText(page, 5, 0.05), /^median/);
  await page.reload();
  assert.match(await boxText(page, 5, 0.95), /^median/);
  await page.goBack();
  await page.waitForSelector('#unzoom', { state: 'hidden' });
  assert.match(await boxText(page, 1, 0.95), /^worker-1/);
});

pageTest('plumbing, recursion and direction can be changed', async (page) => {
  assert.match(await boxText(page, 3, 0.1), /^emit/);
  await page.selectOption('#frames', 'all');
  assert.match(await boxText(page, 3, 0.1), /^Builtins_JSEntry/);
  await page.selectOption('#frames', 'own');
  assert.match(await boxText(page, 2, 0.7), /^median/);
  assert.match(await boxText(page, 3, 0.9), /^walk/);
  await page.check('#folded');
  assert.equal(await boxText(page, 3, 0.9), '');
  await page.selectOption('#frames', '');
  await page.check('#inverted');
  assert.match(await boxText(page, 1, 0.1), /^render.*40\.0%/s);
  assert.match(await boxText(page, 3, 0.1), /^handle.*40\.0%/s);
});

pageTest('search gives the matched share, counting a stack once', async (page) => {
  for (const [text, share] of [['WALK', '20.0%'], ['median|render', '80.0%'], ['alert(1', '60.0%'], ['stats.js', '20.0%'], ['absent', '0.0%']]) {
    await page.fill('#search', text);
    assert.equal(await page.textContent('#matched'), `${share} matched`, text);
  }
});

pageTest('dragging, clicking a stall and the filters narrow everything below', async (page) => {
  const counts = async () => (await rowsOf(page, '#histograms')).map((row) => row.slice(0, 2));
  assert.deepEqual(await counts(), [['GET /users/:id 200', '1,000'], ['minor', '50']]);

  await dragOverTimeline(page, 0.45, 0.85);
  assert.equal(await page.textContent('#weight'), '300 samples, 3.0 s');
  assert.deepEqual((await rowsOf(page, '#functions'))[0].slice(0, 3), ['100.0%', '100.0%', 'render']);
  assert.deepEqual(await counts(), [['GET /users/:id 200', '500'], ['minor', '25']]);
  assert.equal(await page.isVisible('#stalls'), false);

  await page.mouse.click(...(await timelinePoint(page, 0.25)));
  assert.match(await page.innerText('#stall'), /blocked for 1\.0 s at 10:15:02\.000.*stats\.js:9.*delayed 41 requests/s);
  assert.deepEqual(await functionNames(page), ['median', 'emit', 'handle']);

  await page.click('#range');
  await page.selectOption('#thread', 'worker-1');
  assert.deepEqual(await functionNames(page), ['walk']);
  await page.selectOption('#thread', '');
  await page.selectOption('#route', 'GET /report/:id');
  assert.equal(await page.textContent('#weight'), '100 samples, 1.0 s');
  assert.deepEqual(await counts(), [['minor', '50']]);

  await page.click('.finding:has-text("60% of CPU") >> text=Show me');
  assert.equal(await page.textContent('#weight'), '500 samples, 5.0 s');
  assert.equal(await page.textContent('#function h3'), 'render');
});

pageTest('it works from the keyboard, and follows the system into the dark', async (page) => {
  const background = () => page.$eval('body', (body) => body.ownerDocument.defaultView.getComputedStyle(body).backgroundColor);
  assert.equal(await background(), 'rgb(20, 23, 28)');
  await page.keyboard.press('t');
  assert.equal(await background(), 'rgb(255, 255, 255)');

  await page.focus('#flame-scroll');
  for (const key of ['ArrowDown', 'ArrowRight', 'ArrowDown', 'Enter']) await page.keyboard.press(key);
  assert.match(await page.textContent('#flame-status'), /^walk/);
  assert.match(await boxText(page, 2, 0.1), /^walk/);
  await page.keyboard.press('Escape');
  assert.equal(await page.isVisible('#unzoom'), false);
  await page.keyboard.press(']');
  assert.equal(await page.isVisible('#stall'), true);
  await page.keyboard.press('/');
  await page.keyboard.type('emit');
  assert.equal(await page.textContent('#matched'), '100.0% matched');
}, { colorScheme: 'dark' });

pageTest('it opens with the routes, and each leads to its CPU and its stalls', async (page) => {
  const { y, height } = await page.locator('#routes').boundingBox();
  assert.ok(y + height < 800, 'they are on the first screen');
  const [report, users] = await recordsOf(page, '#routes');
  assert.deepEqual([report.route, report.CPU, report.stalls, report.stalled], ['GET /report/:id', '1.0 s', '1', '1.0 s']);
  assert.deepEqual([users.route, users.requests, users['a second'], users['5xx'], users.CPU, users['CPU each'], users.stalls],
    ['GET /users/:id', '1,000', '100', '0', '3.0 s', '3.0 ms', '0']);

  await page.click('#routes button:text-is("3.0 s")');
  assert.equal(await page.textContent('#weight'), '300 samples, 3.0 s');
  assert.equal((await functionNames(page))[0], 'render');
  assert.equal(await page.isVisible('#stalls'), false);
  await page.click('#routes button:has(.bad)');
  assert.equal(await page.inputValue('#route'), 'GET /report/:id');
  assert.match(await page.innerText('#stalls'), /1\.0 s.*median/s);
  assert.ok((await page.locator('#stalls').boundingBox()).y < 800, 'it scrolled to them');
}, { viewport: { width: 1280, height: 800 } });

pageTest('Back undoes a search, Enter on a row keeps the focus, and Esc leaves the search box', async (page) => {
  const focused = () => page.evaluate(() => document.activeElement.id || document.activeElement.closest('button')?.textContent);
  await page.keyboard.press('/');
  await page.keyboard.type('median');
  await page.keyboard.press('Escape');
  assert.equal(await focused(), undefined);
  assert.equal(await page.inputValue('#search'), 'median');
  await page.goBack();
  await page.waitForSelector('#matched', { state: 'hidden' });
  assert.equal(await page.inputValue('#search'), '');

  for (const row of ['#functions td button:text-is("walk")', '#functions th button:text-is("total")', '#routes td button', '#stalls td button']) {
    const text = await page.textContent(row);
    await page.focus(row);
    await page.keyboard.press('Enter');
    assert.equal(await focused(), text, row);
  }
  // A caller's link is gone once its own card is shown.
  await page.focus('#function button');
  for (const name of ['handle', 'emit']) {
    await page.keyboard.press('Enter');
    assert.equal(await page.textContent('#function h3'), name);
  }
  await page.keyboard.press('Enter');
  assert.equal(await focused(), 'function');
});

fleetTest('search counts only what is shown, and takes its text literally first', async (page) => {
  const matched = async (text) => (await page.fill('#search', text), page.textContent('#matched'));
  await page.selectOption('#pid', '77');
  assert.equal(await matched('start'), '0 of 8 matched');
  assert.deepEqual(await functionNames(page), []);
  await page.selectOption('#frames', 'all');
  assert.equal(await page.textContent('#matched'), '8 of 8 matched');

  await page.selectOption('#pid', '4242');
  assert.equal(await matched('a.js:9'), '80.0% matched');
  assert.equal(await matched('r.n'), '80.0% matched');
  await page.selectOption('#frames', '');
  assert.equal(await matched('JSEntry'), '0.0% matched');
  await page.click('#flame', await boxPosition(page, 2, 0.1));
  assert.equal(await matched('median'), '25.0% of this zoom matched');
});

fleetTest("two services' routes are two rows, and rates use the time that each was watched", async (page) => {
  const rows = (await recordsOf(page, '#routes')).filter(({ route }) => route.startsWith('GET /users'));
  assert.deepEqual(rows.map((row) => [row.route, row.requests, row['a second'], row['5xx']]), [
    ['GET /users/:id cart', '20', '10', '20'],
    ['GET /users/:id shop', '1,000', '100', '0'],
  ]);
  assert.match(await page.innerText('#histograms'), /GET \/users\/:id 200 shop.*GET \/users\/:id 500 cart/s);
  assert.match(await timelineText(page, 0.275), /Requests 110\/s \(10 failed\)\nRequest p99 40 ms \(cart\)/);
  await page.click('#routes tr:has-text("cart") button');
  assert.equal(await page.inputValue('#service'), 'cart');
  assert.doesNotMatch(await page.innerText('#histograms'), /shop/);
});

fleetTest('each process has its own figures, by thread, and says how it ended', async (page) => {
  const [shop, cart] = await recordsOf(page, '#processes');
  assert.deepEqual([shop.watched, shop.CPU, shop['loop busy'], shop['in GC']], ['10 s', '50.0%', '40.0%', '0.5%']);
  assert.deepEqual([cart.state, cart.watched, cart['in GC']], ['ended SIGKILL, at 10:15:06', '2.0 s', '50.0% worker-1 90.0%']);
  assert.match(await timelineText(page, 0.275), /In GC 90% \(cart 77 worker-1\)/);
});

fleetTest('a handful of samples gives counts, and no shares', async (page) => {
  await page.click('#processes button:has-text("cart")');
  assert.deepEqual(await rowsOf(page, '#functions'), [['8 of 8', '8 of 8', 'boot', '/srv/cart/a.js:3']]);
  assert.doesNotMatch(await page.innerText('#functions-section') + await boxText(page, 1, 0.5), /%/);
  assert.match(await page.textContent('#flame-hint'), /Only 8 samples/);
});

fleetTest('time that was not watched is stated and drawn as such', async (page) => {
  assert.match(await page.innerText('#coverage'),
    /Watched for 10 s of these 20 s\. No data for 10:15:10 to 10:15:20\..*2 segments dropped .*10:15:12 to 10:15:16/s);
  assert.match(await timelineText(page, 0.55), /No data: not watched$/);
  assert.match(await timelineText(page, 0.7), /No data: history dropped$/);
  const coloursAt = (share) => page.$eval('#timeline', (canvas, at) => {
    const { data } = canvas.getContext('2d').getImageData(150 + (canvas.width - 150) * at, 62, 14, 1);
    return new Set(new Uint32Array(data.buffer)).size;
  }, share);
  assert.equal(await coloursAt(0.03), 1, 'an idle time is blank');
  assert.ok(await coloursAt(0.9) > 1, 'a gap is hatched');
  await dragOverTimeline(page, 0.6, 0.9);
  assert.equal(await page.textContent('#weight'), 'No stacks: this time was not watched.');
  await page.selectOption('#service', 'cart');
  assert.match(await page.innerText('#coverage'), /cart was watched for 2\.0 s of these 20 s/);
});

fleetTest('a stall shows its split, and that it was stopped', async (page) => {
  await page.mouse.click(...(await timelinePoint(page, 0.22)));
  assert.match(await page.innerText('#stall'), /loop of cart 77 was stopped for 800 ms.*Where its time went\s+200 ms on CPU\s+600 ms stopped/s);
});

troubledTest('a route leads to its waits, which are by line, and Back leads out', async (page) => {
  const orders = (await recordsOf(page, '#routes')).find(({ route }) => route === 'GET /orders/:id');
  assert.deepEqual([orders.waits, orders['no answer'], orders.errors], ['900 ms', '2', '0']);
  await page.click('#routes button:text-is("900 ms")');
  assert.deepEqual(await rowsOf(page, '#chosen-sites'), [
    ['4.0 s', '80.0%', 'socket, another request', 'loadItems /srv/app/orders.js:31 from showOrder', 'GET /orders/:id'],
    ['500 ms', '10.0%', 'timer', 'loadItems /srv/app/orders.js:33 from showOrder', 'GET /orders/:id'],
  ]);
  assert.ok((await page.locator('#chosen-sites').boundingBox()).y < 100, 'it scrolled to them');
  assert.equal(await page.isVisible('#error-sites'), false);
  assert.equal(await boxText(page, 3, 0.1), 'loadItems\nawaiting at /srv/app/orders.js:31\n80.0% (4.0 s)');
  await page.click('#flame', await boxPosition(page, 3, 0.85));
  assert.equal(await boxText(page, 4, 0.1), '[timer]\n10.0% (500 ms)');
  await page.fill('#search', 'loadItems');
  assert.equal(await page.textContent('#matched'), '100.0% of this zoom matched');
  await page.evaluate(() => history.go(-3));
  await page.waitForSelector('#error-sites');
  await dragOverTimeline(page, 0.5, 0.9);
  assert.equal(await page.isVisible('#other-sites'), false, 'they follow the time');
}, { viewport: { width: 1280, height: 800 } });

troubledTest('a route leads to its queries, and every call is counted', async (page) => {
  const statement = 'SELECT name FROM items WHERE id = ? AND shop_id IN (SELECT id FROM shops)';
  const ofOrders = ['12', `${statement} repeated`, 'loadItems /srv/app/orders.js:31', 'GET /orders/:id'];
  assert.deepEqual(await rowsOf(page, '#db-sites'), [['300 ms', '75.0%', ...ofOrders], ['100 ms', '25.0%', '–', statement, 'no await was found', 'none']]);
  assert.match(await timelineText(page, 0.95), /Queries 160\/s \(2 failed\)/);
  await page.click('#routes button:text-is("12")');
  assert.deepEqual(await rowsOf(page, '#chosen-sites'), [['300 ms', '100.0%', ...ofOrders]]);
  assert.equal(await boxText(page, 3, 0.5), `${statement}\n100.0% (300 ms)`);
  const counts = Object.fromEntries(await rowsOf(page, '#histograms'));
  assert.deepEqual(['', ' 57014'].map((error) => counts[`${statement} (postgresql db:5432)${error}`]), ['158', '2']);
});

troubledTest('an awaiting caller is told from one that runs', async (page) => {
  await page.selectOption('#route', 'GET /orders/:id');
  const coloursIn = (depth) => page.$eval('#flame', (canvas, y) =>
    new Set(new Uint32Array(canvas.getContext('2d').getImageData(600, y, 16, 1).data.buffer)).size, (depth + 0.5) * ROW);
  assert.match(await boxText(page, 2, 0.5), /^showOrder\nawaiting at \/srv\/app\/orders\.js:12\n/);
  assert.match(await boxText(page, 4, 0.5), /^parse\n\/srv\/app\/db\.js:40\n/);
  assert.deepEqual([await coloursIn(2) > 1, await coloursIn(4) > 1], [true, false], 'only it is striped');
  assert.match(await page.innerText('#function'), /^parse.*Hot lines.*Awaited by\s+100\.0%\s+loadItems/s);
  await page.click('#function button');
  assert.deepEqual(await page.locator('#function h4').allTextContents(), ['Awaiting at', 'Awaited by']);
});

troubledTest('a route leads to its errors, and so does its finding', async (page) => {
  const typeError = ['TypeError', 'price /srv/app/cart.js:14', 'POST /shop.Cart/Add'];
  assert.deepEqual(await rowsOf(page, '#error-sites'), [['15', '75.0%', HOSTILE, typeError[1], 'none'], ['5', '25.0%', ...typeError]]);
  for (const link of ['#routes tr:has-text("Cart") td:nth-last-child(3) button', '.finding:has-text("failed 5 of 20") >> text=Show me']) {
    await page.click(link);
    assert.deepEqual(await rowsOf(page, '#chosen-sites'), [['5', '100.0%', ...typeError]]);
    assert.equal(await page.textContent('#weight'), '5 errors');
    await page.goBack();
    await page.waitForSelector('#chosen-sites', { state: 'hidden' });
  }
  await page.focus('#error-sites button');
  await page.keyboard.press('Enter');
  assert.equal(await page.evaluate(() => document.activeElement.id), 'error-sites');
  await page.selectOption('#frames', 'own');
  assert.match(await boxText(page, 4, 0.9), /^TypeError/, 'the class stays in view');
});

troubledTest('gRPC fails by its own status, and calls without an answer are listed', async (page) => {
  const cart = (await recordsOf(page, '#routes')).find(({ route }) => route.includes('Cart'));
  assert.deepEqual([cart.requests, cart.failed], ['20', '5']);
  assert.match(await timelineText(page, 0.95), /Requests 130\/s \(5 failed\)/);
  const counts = Object.fromEntries(await rowsOf(page, '#histograms'));
  assert.deepEqual(['shop.Cart/Add OK', 'shop.Cart/Add INTERNAL', 'shop.Stock/Get NOT_FOUND', '[::1]:6379 ECONNREFUSED'].map((name) => counts[name]),
    ['15', '5', '3', '7']);
  assert.match(String(await page.locator('#histograms .bad').allTextContents()), /^7,shop\.Cart\/Add INTERNAL,SELECT[^,]* 57014$/);
});

troubledTest('a leak leads to its heap, its chart and its holders, for the chosen time', async (page) => {
  await page.click('.finding:has-text("is leaking") >> text=Show me');
  assert.ok((await page.locator('#memory').boundingBox()).y < 100, 'it scrolled to them');
  assert.deepEqual(await rowsOf(page, '#heaps'), [['shop 4242 main', '115 MB', '110 MB', '+90 MB', '2.0 GB', '89 MB']]);
  assert.match(await page.innerText('#heap-parts'), /old 99 MB.*415 TCP/s);
  const holder = 'Map ← cache, a variable in /srv/app/cache.js';
  assert.deepEqual(await rowsOf(page, '#holders'), [
    ['80 MB', '8,000', '+4,000 in 4.0 s', 'Session', holder],
    ['40 MB', '4,000', '+2,000 in 4.0 s', HOSTILE, holder],
  ]);
  const { width } = await page.locator('#memory-chart').boundingBox();
  await page.hover('#memory-chart', { position: { x: 56 + 0.35 * (width - 56), y: 50 } });
  assert.equal(await page.textContent('#tooltip'), '10:15:03\nResident 83 MB\nHeap used 55 MB\nAlive 50 MB');

  await page.selectOption('#thread', '');
  await dragOverTimeline(page, 0.25, 0.55);
  assert.deepEqual((await rowsOf(page, '#heaps'))[0].slice(1, 4), ['75 MB', '70 MB', '+30 MB']);
  assert.deepEqual(await rowsOf(page, '#holders'), [['40 MB', '4,000', 'Session', holder]]);
  await page.click('#heaps button:has-text("worker-1")');
  assert.match(await page.innerText('#memory'), /worker-1\s+7\.0 MB\s+–.*No census of it/s);
}, { viewport: { width: 1280, height: 800 } });

for (const file of ['fleet', 'troubled']) {
  pageTest(`it fits a window of 390 px, with words on its lines: ${file}`, async (page) => {
    await page.click('#stalls button:has-text("median")');
    await assertFits(page, 390);
    await page.click('#range');
    await assertFits(page, 390);
  }, { file, viewport: { width: 390, height: 800 } });
}

test('a file that was cut short says so', async () => {
  fs.writeFileSync(`${directory}/cut.html`, fs.readFileSync(`${directory}/shop.html`).subarray(0, -500));
  const { page } = await openPage(browser, `file://${directory}/cut.html`);
  assert.match(await page.textContent('#problem'), /cut short/);
});
