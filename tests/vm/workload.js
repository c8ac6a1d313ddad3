// On each line of input it does one of everything that nodeprof measures, and says how much.
'use strict';

const dns = require('node:dns/promises');
const fs = require('node:fs');
const net = require('node:net');

const REQUESTS = 10;
// With a shared key, TLS needs no certificate.
const TLS = { ciphers: 'PSK', maxVersion: 'TLSv1.2', checkServerIdentity: () => {} };
const psk = Buffer.alloc(16);

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function serve(scheme) {
  const module = require(scheme);
  const server = module.createServer({ ...TLS, pskCallback: () => psk }, (request, response) => response.end('ok'));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const agent = new module.Agent({ keepAlive: true, ...TLS, pskCallback: () => ({ psk, identity: 'test' }) });
  const options = { host: '127.0.0.1', port: server.address().port, path: '/users/7', agent };
  return () => new Promise((resolve) => module.get(options, (response) => response.resume().on('end', resolve)));
}

// Both ends of a Redis connection.
async function serveRedis() {
  const server = net.createServer((socket) => socket.on('data', () => socket.write('+PONG\r\n')));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const socket = net.connect(server.address().port, '127.0.0.1');
  return () => new Promise((resolve) => socket.once('data', resolve).write('*1\r\n$4\r\nping\r\n'));
}

// Work as well as time: a guest's clock runs on while a busy host keeps it waiting.
function burn(ms) {
  const start = process.cpuUsage();
  let sum = 0;
  for (let round = 0; round < 300 || process.cpuUsage(start).user < ms * 1000; round++) {
    for (let i = 0; i < 1e5; i++) sum += i % 7;
  }
  return sum;
}

function burnInKernel(ms) {
  const [start, random, buffer] = [process.cpuUsage(), fs.openSync('/dev/urandom'), Buffer.alloc(1 << 20)];
  while (process.cpuUsage(start).system < ms * 1000) fs.readSync(random, buffer);
  fs.closeSync(random);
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
  for (const get of clients) for (let i = 0; i < REQUESTS; i++) await get();
  burn(1200);
  await sleep(200);
  burnInKernel(200);
  await sleep(200);
  block(1500);
  await sleep(200);
  await fs.promises.access(__filename);
  await dns.lookup('localhost').catch(() => {});
  new RangeError('counted');
  allocate();
  global.gc();
  await sleep(200);
  return { requests: REQUESTS };
}

async function main() {
  const clients = [await serve('http'), await serve('https'), await serveRedis()];
  for (const get of clients) await get();
  process.stdin.on('data', async () => console.log(JSON.stringify(await work(clients))));
  console.log('{}');
}

main();
