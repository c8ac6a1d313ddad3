// The live page in Chromium, against a real service.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const net = require('node:net');
const { after, before, test } = require('node:test');
const { functionNames, launchBrowser, openPage, recordsOf, timelineText } = require('./lib/browser');
const { run } = require('./lib/nodeprof');
const { parseFolded } = require('./lib/parse');
const { favour, scratch, until } = require('./lib/process');
const { serve, startApp } = require('./lib/service');

const WEEK = 7 * 86400e3;

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser?.close());

// The page must find a service that has reloaded at the address that it had.
async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((closed) => server.close(closed));
  return port;
}

async function assertInView(page, selector) {
  const { y, height } = await page.locator(selector).boundingBox();
  assert.ok(y >= 0 && y + height <= page.viewportSize().height, `${selector} is at ${y}`);
}

const scrollToEnd = (page) => page.evaluate(() => scrollTo(0, document.body.scrollHeight));
const stateOf = async (page, { pid }) => (await recordsOf(page, '#processes')).find((row) => row.process.includes(` ${pid}`))?.state;

async function download(page, format) {
  const [file] = await Promise.all([page.waitForEvent('download'), page.selectOption('#download', format)]);
  return { name: file.suggestedFilename(), text: fs.readFileSync(await file.path(), 'utf8') };
}

test('the live page', async (t) => {
  // First a service that ends, then a time in which nothing is watched, then two processes of "api".
  const state = scratch(t);
  const release = `${scratch(t)}/release`;
  const [old, app, spare] = await Promise.all([0, 0, 0].map(() => startApp(t, { env: { RELEASE: release } })));
  const earlier = await serve(t, ['-p', old.pid, '--name', 'batch'], { state });
  await old.getMany('/nightly', 7);
  await earlier.kill();
  const gapStart = Date.now();
  await until(() => Date.now() > gapStart + 1500, 'a gap');
  const gap = `last=&since=${gapStart + 200}&until=${Date.now() - 200}`;

  const origin = `http://127.0.0.1:${await freePort()}`;
  const service = await serve(t, ['-p', `${favour(app).pid},${spare.pid}`, '--name', 'api', '--listen', origin.slice(7)], { state });
  await app.get('/stall/600');
  await app.getMany('/churn/1', 100);

  const { page, errors, requests } = await openPage(browser, `${origin}/?token=${service.token()}`, { viewport: { width: 1280, height: 700 } });
  const shown = () => page.waitForSelector('#main:not(.old)');
  /** Goes to a fragment, as a link would, and waits for its data. */
  const open = async (fragment) => {
    await page.evaluate((hash) => new Promise((done) => {
      if (location.hash.slice(1) === hash) done();
      addEventListener('hashchange', done, { once: true });
      location.hash = hash;
    }), fragment);
    await page.waitForSelector('#badge:not(.loading)', { state: 'attached' });
  };
  await shown();
  assert.equal(page.url(), `${origin}/`, 'the token has left the address');
  let stuck;

  await t.test('shows each process as running, stuck or ended', async () => {
    assert.deepEqual([await stateOf(page, app), await stateOf(page, spare)], ['running', 'running']);
    stuck = { from: Date.now() };
    const answered = app.get('/stuck');
    await until(async () => /^stuck for ([3-9]|\d\d)/.test(await stateOf(page, app)), 'three seconds stuck');
    assert.equal(await stateOf(page, spare), 'running');
    stuck.least = Date.now() - stuck.from;
    fs.writeFileSync(release, '');
    await answered;
    stuck.most = Date.now() - stuck.from;
    await spare.kill('SIGKILL');
    await until(async () => /^ended SIGKILL, at /.test(await stateOf(page, spare)), 'its end');
    await until(async () => (await stateOf(page, app)) === 'running', 'its recovery');
  });

  await t.test('a refresh disturbs nothing', async () => {
    await page.click('#functions button:text-is("crunchNumbers")');
    await page.fill('#search', 'crunch');
    await page.focus('#stalls td button');
    await page.$eval('#flame-scroll', (flame) => (flame.scrollTop = 38));
    const look = () => page.evaluate(() => ({
      fragment: location.hash,
      search: document.getElementById('search').value,
      chosen: document.querySelector('#function h3').textContent,
      flameScroll: document.getElementById('flame-scroll').scrollTop,
      keepsFocus: document.activeElement === (window.focused ??= document.activeElement),
      isOnStall: document.activeElement.matches('#stalls button'),
      top: Math.round(document.getElementById('functions-section').getBoundingClientRect().top),
    }));
    await page.$eval('#functions-section', (section) => section.scrollIntoView());
    const before = await look();
    // A new row of routes makes the page above the reader taller.
    await app.getMany('/fresh', 3);
    await page.waitForSelector('#routes :text("GET /fresh")');
    const { top, ...rest } = await look();
    assert.deepEqual({ ...rest, top: before.top }, before);
    assert.ok(Math.abs(top - before.top) <= 1, `it moved from ${before.top} to ${top}`);
  });

  await t.test('holds still under a zoom or a selection, and says so in view', async () => {
    await open('');
    await page.$eval('#flame-scroll', (flame) => (flame.scrollTop = 0));
    await page.click('#flame', { position: { x: 20, y: 28 } });
    await scrollToEnd(page);
    assert.match(await page.innerText('#paused'), /Paused while you are zoomed in\. What is shown ends at \d\d:\d\d:\d\d/);
    await assertInView(page, '#paused');
    await app.getMany('/unseen', 3);
    await until(async () => /, ([89]|\d\d) s ago/.test(await page.innerText('#paused')), 'the time of a refresh to pass');
    assert.doesNotMatch(await page.innerText('#routes'), /unseen/);
    assert.equal(await page.isVisible('#unzoom'), true);
    await page.click('#paused button');
    await page.waitForSelector('#routes :text("GET /unseen")', { state: 'attached' });
    assert.equal(await page.textContent('#badge'), 'live');

    await page.locator('#function code').selectText();
    await page.waitForSelector('#paused:has-text("while text is selected")');
    await page.click('#paused button');
    await page.waitForSelector('#badge.live');
  });

  await t.test('states its gaps, and can pick a service that has ended', async () => {
    assert.match(await page.innerText('#coverage'), /Watched for .* of these 5\.0 min\. No data for /);
    assert.match(await timelineText(page, 0.02), /No data: not watched/);
    await page.selectOption('#service', { label: 'batch (ended)' });
    await shown();
    assert.deepEqual((await recordsOf(page, '#routes')).map((row) => [row.route, row.requests]), [['GET /nightly', '7']]);
    assert.notEqual(await stateOf(page, old), 'running');

    await open(gap);
    assert.match(await page.innerText('#coverage'), /No data: nothing was watched/);
    assert.doesNotMatch(await page.innerText('#main'), /Nothing stands out/);
    assert.match(await page.innerText('#paused'), /not the present/);
  });

  await t.test('a range inside a stall shows it with its whole length', async () => {
    await open(`last=&since=${stuck.from + 1500}&until=${stuck.from + 2000}`);
    const [row] = await recordsOf(page, '#stalls');
    assert.match(row.cause, /crunchNumbers.*GET \/stuck/);
    // The page rounds to two digits.
    const ms = 1000 * parseFloat(row.for);
    assert.ok(ms >= 0.9 * stuck.least - 200 && ms <= 1.06 * stuck.most, `${row.for} for ${JSON.stringify(stuck)}`);
  });

  await t.test('a link to a stall opens it a week later', async () => {
    await open('');
    await page.click('#stalls button:has-text("GET /stall")');
    const title = await page.textContent('#stall h3');
    const later = await openPage(browser, page.url());
    // Only the present moves on. The stall comes from the service's real history.
    await later.page.route('**/api/services', async (route) => {
      const status = await (await route.fetch()).json();
      await route.fulfill({ json: { ...status, now: status.now + WEEK } });
    });
    await later.page.fill('input[name=token]', service.token());
    await later.page.keyboard.press('Enter');
    assert.equal(await later.page.textContent('#stall h3'), title);
    assert.equal((await functionNames(later.page))[0], 'crunchNumbers');
    assert.match(await later.page.innerText('#paused'), /not the present.* 7\.0 d ago/s);
    await later.page.unrouteAll({ behavior: 'ignoreErrors' });
    await later.page.close();
  });

  await t.test('downloads follow the event and the route, and are never empty without a word', async () => {
    const weigh = ({ text }) => parseFolded(text).reduce((sum, { weight }) => sum + weight, 0);
    await open(`service=api&route=${encodeURIComponent('GET /stall/:id')}`);
    const cpu = await download(page, 'folded');
    assert.match(cpu.name, /^nodeprof-api-cpu-.*\.folded$/);
    assert.match(await page.textContent('#weight'), new RegExp(`^${weigh(cpu)} samples`));
    await page.selectOption('#event', 'stall');
    const micros = weigh(await download(page, 'folded'));
    assert.ok(micros > 500e3 && micros < 1000 * stuck.least, `${micros} µs`);

    const saved = `${scratch(t)}/saved.html`;
    fs.writeFileSync(saved, (await download(page, 'html')).text);
    const file = await openPage(browser, `file://${saved}`);
    assert.deepEqual([await file.page.inputValue('#event'), await file.page.inputValue('#route')], ['stall', 'GET /stall/:id']);
    await file.page.close();
    assert.deepEqual(errors, []);

    await open(`event=stall&route=${encodeURIComponent('GET /fresh')}`);
    await page.selectOption('#download', 'svg');
    await page.waitForSelector('#download-note:has-text("Nothing was downloaded")');
    assert.match(await page.innerText('#download-note'), /no stall stacks for route GET \/fresh/);
    await page.click('#download-note button');
  });

  await t.test('shows heaps and requests by process from history, and diff reads what it saves', async () => {
    await open('service=api');
    assert.match(await page.innerText('#heaps'), new RegExp(`api ${app.pid} main\\s+[\\d.]+ MB`));
    const { requests: answered } = (await recordsOf(page, '#processes')).find((row) => row.process.includes(` ${app.pid}`));
    assert.ok(Number(answered.replace(',', '')) > 100, answered);
    const [file] = await Promise.all([page.waitForEvent('download'), page.selectOption('#download', 'nodeprof')]);
    const { stdout } = await run(t, ['diff', await file.path(), await file.path()]);
    assert.match(stdout, /None of these figures changed.* same .* stalls a minute.* same .* GET \/\S+ p50.* same .* resident at its peak/s);
  });

  await t.test('a wrong range or token gets a plain message', async () => {
    for (const [fragment, message] of [
      ['last=&since=2000000&until=1000000', /^That range ends before it begins/],
      ['last=soon', /^The time in this link cannot be read/],
      [`last=&since=${Date.now() + WEEK}&until=${Date.now() + 2 * WEEK}`, /^That range has not begun/],
    ]) {
      await open(fragment);
      assert.match(await page.innerText('#problem'), message);
      assert.equal(await page.isVisible('#main'), false, 'the data of another range is not left standing');
    }
    await page.selectOption('#last', '300');
    await shown();
    assert.equal(await page.isVisible('#problem'), false);

    const stranger = await openPage(browser, `${origin}/?token=mistaken`);
    assert.match(await stranger.page.innerText('body'), /token is wrong/);
    await stranger.page.close();
  });

  await t.test('says in view that the token has changed, and takes the new one', async () => {
    const token = 'f'.repeat(service.token().length);
    await scrollToEnd(page);
    fs.writeFileSync(`${state}/token`, `${token}\n`);
    service.child.kill('SIGHUP');
    await page.waitForSelector('#problem:has-text("token has changed")');
    await assertInView(page, '#problem');
    assert.equal(await stateOf(page, app), 'unknown');
    await page.fill('#token', 'mistaken');
    await page.keyboard.press('Enter');
    await page.waitForSelector('#problem:has-text("That token is wrong")');
    await page.fill('#token', token);
    await page.keyboard.press('Enter');
    await page.waitForSelector('#badge.live');
  });

  await t.test('says in view that the service is silent, whether it hangs or has gone', async () => {
    const worker = service.workerPid();
    await scrollToEnd(page);
    process.kill(worker, 'SIGSTOP');
    await page.waitForSelector('#problem:has-text("does not answer")').finally(() => process.kill(worker, 'SIGCONT'));
    await page.waitForSelector('#badge.live');

    await service.kill();
    await page.waitForSelector('#problem:has-text("does not answer")');
    assert.match(await page.innerText('#problem'), /What is shown ends at \d\d:\d\d:\d\d, \d+ s ago/);
    await assertInView(page, '#problem');
    assert.equal(await stateOf(page, app), 'unknown');
  });

  assert.deepEqual(errors.filter((error) => !error.startsWith('Failed to load resource')), []);
  assert.ok(requests.every((request) => request.startsWith(origin)));
});
