// On each line of input it does one of everything that nodeprof measures, and says how much.
'use strict';

const dns = require('node:dns/promises');
const fs = require('node:fs');
const { PerformanceObserver } = require('node:perf_hooks');

const REQUESTS = 10;
// With a shared key, TLS needs no certificate.
const TLS = { ciphers: 'PSK', maxVersion: 'TLSv1.2', checkServerIdentity: () => {} };
const psk = Buffer.alloc(16);

let collections = 0;
new PerformanceObserver((list) => (collections += list.getEntries().length)).observe({ type: 'gc' });

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function serve(scheme) {
  const module = require(scheme);
  const server = module.createServer({ ...TLS, pskCallback: () => psk }, (request, response) => response.end('ok'));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const agent = new module.Agent({ keepAlive: true, ...TLS, pskCallback: () => ({ psk, identity: 'test' }) });
  const options = { host: '127.0.0.1', port: server.address().port, path: '/users/7', agent };
  return () => new Promise((resolve) => module.get(options, (response) => response.resume().on('end', resolve)));
}

function burn(ms) {
  let sum = 0;
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < ms * 1000; ) {
    for (let i = 0; i < 1e5; i++) sum += i % 7;
  }
  return sum;
}

function block(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

function allocate() {
  let kept = [];
  for (let i = 0; i < 200; i++) kept = Array.from({ length: 500 }, (_, id) => ({ id }));
  return kept;
}

async function work(clients) {
  const before = collections;
  for (const get of clients) for (let i = 0; i < REQUESTS; i++) await get();
  burn(1500);
  await sleep(50);
  block(400);
  await fs.promises.access(__filename);
  await dns.lookup('localhost').catch(() => {});
  allocate();
  global.gc();
  await sleep(200);
  return { requests: REQUESTS, collections: collections - before };
}

async function main() {
  const clients = [await serve('http'), await serve('https')];
  for (const get of clients) await get();
  process.stdin.on('data', async () => console.log(JSON.stringify(await work(clients))));
  console.log('{}');
}

main();
