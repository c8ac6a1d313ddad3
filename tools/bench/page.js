'use strict';
// How the report and the page scale: the time and memory to write them, and the time to open and
// zoom the page in Chromium, by the number of distinct stacks.
// Usage: node tools/bench/page.js [STACKS]...

/* global document, MouseEvent, requestAnimationFrame */

const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { chromium } = require('playwright-core');

const NODEPROF = process.env.NODEPROF ?? path.join(__dirname, '../../build/nodeprof');
const SIZES = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [10_000, 100_000];
const SHARED_DEPTH = 40;
const OWN_DEPTH = 12;
const FUNCTIONS = 5000;
const ZOOMS = 9;

/**
 * As in a server, the stacks share their outer frames and then fan out. The digits of a stack's
 * number choose its inner frames, so no two are alike.
 * @param {number} count
 */
function foldedStacks(count) {
  /** @param {number} id */
  const frame = (id) => `f${id} /srv/app/${id % 3 ? 'node_modules/lib/' : ''}m${id % 200}.js:${id}_[j]`;
  const shared = Array.from({ length: SHARED_DEPTH }, (_, depth) => frame(depth + 1)).join(';');
  return Array.from({ length: count }, (_, stack) => {
    let id = 0;
    const own = Array.from({ length: OWN_DEPTH }, (_, depth) => {
      id = (id * 31 + (Math.floor(stack / 5 ** depth) % 5) + 100) % FUNCTIONS;
      return frame(id + 1);
    });
    return `main;${shared};${own.join(';')} ${1 + (stack % 7)}\n`;
  }).join('');
}

/** Runs in the page: each click's time to the end of its drawing, zooming in and out in turn. */
async function timeZoom() {
  const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById('flame'));
  const unzoom = /** @type {HTMLElement} */ (document.getElementById('unzoom'));
  const { left, top } = canvas.getBoundingClientRect();
  const start = performance.now();
  if (unzoom.hidden) canvas.dispatchEvent(new MouseEvent('click', { clientX: left + 5, clientY: top + 380 }));
  else unzoom.click();
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return { ms: performance.now() - start, isZoomed: !unzoom.hidden };
}

/**
 * @param {import('playwright-core').Browser} browser
 * @param {string} directory
 * @param {number} stacks
 */
async function measure(browser, directory, stacks) {
  const [folded, html] = ['folded', 'html'].map((extension) => `${directory}/${stacks}.${extension}`);
  fs.writeFileSync(folded, foldedStacks(stacks));
  const written = spawnSync('/usr/bin/time', ['-f', '%e %M', NODEPROF, 'report', folded, '-o', html], { encoding: 'utf8' });
  if (written.status !== 0) throw written.error ?? new Error(written.stderr);
  const [seconds, kilobytes] = written.stderr.trim().split(/\s/).slice(-2).map(Number);

  const page = await browser.newPage({ viewport: { width: 1400, height: 1000 } });
  await page.goto(`file://${html}`);
  const openMs = await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => done(performance.now()))));
  const zooms = [];
  for (let i = 0; i < ZOOMS; i++) zooms.push(await page.evaluate(timeZoom));
  if (!zooms[0].isZoomed) throw new Error('the click did not zoom');
  await page.close();
  return {
    stacks,
    'write, s': seconds,
    'write, MB': Math.round(kilobytes / 1000),
    'file, MB': Number((fs.statSync(html).size / 1e6).toFixed(1)),
    'open, ms': Math.round(openMs),
    'slowest zoom, ms': Math.round(Math.max(...zooms.map(({ ms }) => ms))),
  };
}

async function main() {
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-background-networking'] });
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'nodeprof-bench-'));
  try {
    const rows = [];
    for (const stacks of SIZES) rows.push(await measure(browser, directory, stacks));
    console.table(rows);
  } finally {
    await browser.close();
    fs.rmSync(directory, { recursive: true });
  }
}

main();
