// The service that make.js records. Each line of input makes one of every kind of event.
'use strict';

const crypto = require('node:crypto');
const dns = require('node:dns');
const fs = require('node:fs');
const http = require('node:http');
const { execSync } = require('node:child_process');
const { setTimeout: sleep } = require('node:timers/promises');
const { Worker, isMainThread } = require('node:worker_threads');

const square = (number) => number * number;

function médian(milliseconds) {
  let sum = 0;
  for (const end = Date.now() + milliseconds; Date.now() < end; ) {
    for (let i = 0; i < 10_000; i++) sum += square(i % 100);
  }
  return sum;
}

function deoptimises() {
  const readX = (point) => point.x;
  const sumX = (point) => {
    let sum = 0;
    for (let i = 0; i < 3_000_000; i++) sum += readX(point);
    return sum;
  };
  return [{ x: 1 }, { x: 1 }, { y: 1, x: 2 }].map(sumX);
}

const routes = {
  '/slow': () => médian(150),
  '/shell': () => execSync('sleep 0.1'),
  '/match': () => [1, 1, 23].map((count) => /^(a+)+$/.test(`${'a'.repeat(count)}b`)),
  '/garbage': () => [Array.from({ length: 30_000 }, (_, id) => ({ id })), globalThis.gc()],
  '/broken': (response) => (response.statusCode = 500),
  '/dropped': (response) => response.destroy(),
};

async function exercise(port, addon) {
  const get = (path) => new Promise((resolve) => {
    http.get({ host: '127.0.0.1', port, path, agent: false }, (reply) => reply.resume().on('end', resolve)).on('error', resolve);
  });
  await Promise.all(['/slow', '/users/1', '/users/2'].map(get));
  for (const path of Object.keys(routes).slice(1)) await get(path);
  await fs.promises.readFile(__filename);
  await fs.promises.stat('/srv/app/missing "file"\t\u{1f525}').catch(() => {});
  await dns.promises.lookup('localhost', 4);
  await new Promise((resolve) => crypto.pbkdf2('a', 'b', 1000, 32, 'sha256', resolve));
  addon.nap(2000);
  addon.values(-7, 'text');
  addon.begin(1, 'span');
  await sleep(10);
  addon.end(1);
  deoptimises();
  await new Promise((resolve) => new Worker(__filename).on('exit', resolve));
}

if (isMainThread) {
  const addon = require('/srv/app/traced.node');
  const server = http.createServer((request, response) => {
    routes[request.url]?.(response);
    response.end('ok');
  });
  server.listen(0, '127.0.0.1', () => console.log('{}'));
  process.stdin.on('data', () => exercise(server.address().port, addon).then(() => console.log('{}')));
  process.stdin.on('end', () => process.exit(3));
} else {
  setTimeout(médian, 50, 120);
}
