'use strict';
// Debian's Chromium, or the one in CHROMIUM, driven by playwright-core.

const { execFileSync } = require('node:child_process');
const { chromium } = require('playwright-core');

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

module.exports = { launchBrowser, openPage };
