'use strict';
// The offline page in Chromium. Its recording's figures are in tests/unit/shop_recording.h.

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { after, before, test } = require('node:test');
const { launchBrowser, openPage } = require('./lib/browser');

const BUILD = path.join(__dirname, '../../build');
const ROW = 19;
const GUTTER = 150;
const HOSTILE = '</script><img src=x onerror=alert(1)>;"\\%0A%1B[31m%FF';

let browser, directory, url;

before(async () => {
  directory = fs.mkdtempSync(path.join(os.tmpdir(), 'nodeprof-page-'));
  fs.writeFileSync(`${directory}/shop.html`, execFileSync(`${BUILD}/fixtures/shop_page`));
  url = `file://${directory}/shop.html`;
  browser = await launchBrowser();
});

after(async () => {
  await browser?.close();
  fs.rmSync(directory, { recursive: true });
});

function pageTest(name, body, options) {
  test(name, async () => {
    const { page, errors, requests } = await openPage(browser, url, options);
    await body(page);
    assert.deepEqual(errors, []);
    assert.deepEqual([...new Set(requests)], [url]);
    await page.close();
  });
}

const rowsOf = (page, selector) =>
  page.$$eval(`${selector} tr:has(td)`, (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
const functionNames = async (page) => (await rowsOf(page, '#functions')).map((row) => row[2]);

async function boxPosition(page, depth, across) {
  const { width } = await page.locator('#flame').boundingBox();
  return { position: { x: across * width, y: (depth + 0.5) * ROW } };
}

/** The tooltip of the box at that depth, that share of the way across. */
async function boxText(page, depth, across) {
  await page.hover('#flame', await boxPosition(page, depth, across));
  return page.textContent('#tooltip');
}

async function timelinePoint(page, second) {
  const { x, y, width } = await page.locator('#timeline').boundingBox();
  return [x + GUTTER + ((width - GUTTER) * second) / 10, y + 15];
}

test("the page's own code is under 100 KB", () => {
  assert.ok(fs.statSync(`${BUILD}/generated/page.html`).size < 100_000);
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

  await page.mouse.move(...(await timelinePoint(page, 4.5)));
  await page.mouse.down();
  await page.mouse.move(...(await timelinePoint(page, 8.5)), { steps: 3 });
  await page.mouse.up();
  assert.equal(await page.textContent('#weight'), '300 samples, 3.0 s');
  assert.deepEqual((await rowsOf(page, '#functions'))[0].slice(0, 3), ['100.0%', '100.0%', 'render']);
  assert.deepEqual(await counts(), [['GET /users/:id 200', '500'], ['minor', '25']]);
  assert.equal(await page.isVisible('#stalls'), false);

  await page.mouse.click(...(await timelinePoint(page, 2.5)));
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

test('a file that was cut short says so', async () => {
  fs.writeFileSync(`${directory}/cut.html`, fs.readFileSync(`${directory}/shop.html`).subarray(0, -500));
  const { page } = await openPage(browser, `file://${directory}/cut.html`);
  assert.match(await page.textContent('#problem'), /cut short/);
});
