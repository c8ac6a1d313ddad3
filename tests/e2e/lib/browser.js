'use strict';
// Debian's Chromium, or the one in CHROMIUM, driven by playwright-core.

const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { chromium } = require('playwright-core');

const TIMELINE_GUTTER = 150;

function launchBrowser() {
  const found = execFileSync('sh', ['-c', 'command -v "${CHROMIUM:-chromium}" || command -v chromium-browser']);
  return chromium.launch({
    executablePath: found.toString().trim(),
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'],
  });
}

/** Opens `url`, and keeps every console error and every request that the page makes. */
async function openPage(browser, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 1400 }, timezoneId: 'UTC', ...options });
  const errors = [];
  const requests = [];
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  page.on('request', (request) => requests.push(request.url()));
  await page.goto(url);
  return { page, errors, requests };
}

/** The cells of a table's rows, as text. */
const rowsOf = (page, selector) =>
  page.$$eval(`${selector} tr:has(td)`, (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

/** A table's rows, each as an object whose keys are the headings. */
async function recordsOf(page, selector) {
  return page.$eval(selector, (part) => {
    const headings = [...part.querySelectorAll('th')].map((heading) => heading.textContent);
    return [...part.querySelectorAll('tbody tr')].map((row) =>
      Object.fromEntries([...row.cells].map((cell, i) => [headings[i], cell.innerText.replace(/\s+/g, ' ').trim()])));
  });
}

/** Clicks a route's figure in the column of that title. */
async function followFigure(page, route, title) {
  const column = (await page.locator('#routes th').allTextContents()).indexOf(title) + 1;
  await page.click(`#routes tr:has-text("${route}") td:nth-child(${column}) button`);
}

const functionNames = async (page) => (await rowsOf(page, '#functions')).map((row) => row[2]);

/** The point in the timeline's first lane, that share of the way through its time. */
async function timelinePoint(page, share) {
  await page.locator('#timeline').scrollIntoViewIfNeeded();
  const { x, y, width } = await page.locator('#timeline').boundingBox();
  return [x + TIMELINE_GUTTER + (width - TIMELINE_GUTTER) * share, y + 15];
}

async function dragOverTimeline(page, from, to) {
  await page.mouse.move(...(await timelinePoint(page, from)));
  await page.mouse.down();
  await page.mouse.move(...(await timelinePoint(page, to)), { steps: 3 });
  await page.mouse.up();
}

/** The tooltip below the lane of stalls, that share of the way through the time. */
async function timelineText(page, share) {
  const [x, y] = await timelinePoint(page, share);
  await page.mouse.move(x, y + 20);
  return page.textContent('#tooltip');
}

/** Nothing is wider than the window, and no text is squeezed into a sliver. */
async function assertFits(page, windowWidth) {
  const { width, narrowest, scrolling, overlapping } = await page.$eval('html', (root) => ({
    width: root.scrollWidth,
    narrowest: Math.min(...[...root.querySelectorAll('td:not(.number, .wide), .card p')]
      .filter((node) => node.offsetHeight > 30).map((node) => node.offsetWidth)),
    scrolling: [...root.querySelectorAll('.table')].filter((table) => table.scrollWidth > table.clientWidth).map((table) => table.dataset.key),
    overlapping: [...root.querySelectorAll('.number')].filter((cell) => cell.scrollWidth > cell.clientWidth + 3).map((cell) => cell.textContent),
  }));
  assert.equal(width, windowWidth);
  assert.ok(narrowest >= 70, `${narrowest} px`);
  assert.deepEqual([scrolling, overlapping], [[], []]);
}

module.exports = {
  assertFits, dragOverTimeline, followFigure, functionNames, launchBrowser, openPage, recordsOf, rowsOf, timelinePoint, timelineText,
};
