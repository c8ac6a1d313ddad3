// The page on real recordings: the demo's file, and the service's live page.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { after, before, test } = require('node:test');
const { launchBrowser, openPage } = require('./lib/browser');
const { startNodeprof } = require('./lib/nodeprof');
const { parseFolded } = require('./lib/parse');
const { ROOT, scratch, start, startWorkload, until } = require('./lib/process');

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser?.close());

test('the demo finds its planted problem, and leaves nothing running', async (t) => {
  const directory = scratch(t);
  const demo = start(t, `${ROOT}/tools/demo/run.sh`, [5, directory]);
  const { status, stdout, stderr } = await demo.wait();
  assert.equal(status, 0, stderr);
  assert.match(stdout, /\n\nEvent loop blocked .*\n {2}longest .* median .*stats\.js:\d+/);
  assert.match(stdout, /HTTP requests served.*GET \/users\/:id 200/s);
  assert.ok(stdout.endsWith(`${directory}/nodeprof-demo.html\n`));
  assert.throws(() => process.kill(-demo.pid, 0), { code: 'ESRCH' });

  const url = `file://${directory}/nodeprof-demo.html`;
  const { page, errors, requests } = await openPage(browser, url, { viewport: { width: 1280, height: 800 } });
  const stacks = parseFolded(fs.readFileSync(`${directory}/nodeprof-demo.folded`, 'utf8'));
  const weigh = (some) => some.reduce((sum, { weight }) => sum + weight, 0);
  const share = weigh(stacks.filter(({ frames }) => frames.some((frame) => frame.startsWith('median ')))) / weigh(stacks);
  assert.match(await page.textContent('#flame-above'), /\d+ more rows/, 'it opens scrolled down to the application');
  await page.fill('#search', '^median$');
  assert.equal(await page.textContent('#matched'), `${(100 * share).toFixed(1)}% matched`);
  await page.click('#stalls button:has-text("median")');
  assert.equal(await page.textContent('#function h3'), 'median');
  assert.deepEqual(errors, []);
  assert.deepEqual(requests, [url]);
});

test("the service's page follows the target, hides its token, and downloads a range", async (t) => {
  const workload = await startWorkload(t, 'hang.js');
  const state = `${scratch(t)}/state`;
  const service = startNodeprof(t, ['serve', '-p', workload.pid, '--name', 'api', '--listen', '127.0.0.1:0', '--state-dir', state]);
  const [origin] = await service.waitFor(/http:\/\/127\.0\.0\.1:\d+/, 'stderr');
  await service.waitFor(/^nodeprof: attached/m, 'stderr');
  const token = fs.readFileSync(`${state}/token`, 'utf8').trim();

  const { page, errors, requests } = await openPage(browser, `${origin}/?token=${token}`);
  const samples = async () => parseInt((await page.textContent('#weight')).replaceAll(',', '')) || 0;
  await page.waitForSelector('#main');
  const first = await samples();
  assert.equal(page.url(), `${origin}/`);
  await until(async () => (await samples()) > first + 20, 'a refresh');
  await page.selectOption('#service', 'api');
  await page.selectOption('#last', '');
  await page.waitForSelector('#between');
  assert.match(await page.innerText('#functions'), /grind/);

  const [download] = await Promise.all([page.waitForEvent('download'), page.selectOption('#download', 'folded')]);
  assert.match(download.suggestedFilename(), /^nodeprof-api-.*\.folded$/);
  assert.match(fs.readFileSync(await download.path(), 'utf8'), /;grind \S+hang\.js/);
  assert.deepEqual(errors, []);
  assert.ok(requests.every((request) => request.startsWith(origin)));

  await service.kill();
  await page.selectOption('#last', '60');
  await page.waitForSelector('#problem:has-text("does not answer")');
});
