'use strict';
// The process that is measured: `node subject.js KIND`. A server prints its port; a job does a
// unit of work for each line of input.

const fs = require('node:fs');
const readline = require('node:readline');

/** @param {object} value */
const say = (value) => fs.writeSync(1, `${JSON.stringify(value)}\n`);

function shop() {
  const express = require('express');
  const app = express();
  app.use(express.json(), express.urlencoded({ extended: false }));
  app.use((request, response, next) => {
    response.set('X-Request-Id', crypto.randomUUID());
    response.locals.cookies = new URLSearchParams(request.get('Cookie')?.replaceAll('; ', '&'));
    next();
  });
  for (const header of ['X-Frame-Options', 'X-Content-Type-Options', 'Referrer-Policy', 'Cache-Control']) {
    app.use((request, response, next) => {
      response.set(header, 'strict');
      next();
    });
  }
  app.get('/users/:id', (request, response) => {
    const orders = Array.from({ length: 20 }, (_, id) => ({ id, cents: (id * 7919) % 1003 }));
    response.json({ id: Number(request.params.id), orders });
  });
  return app;
}

/** @type {Record<string, () => import('node:net').Server>} */
const servers = {
  bare: () => require('node:http').createServer((request, response) => response.end('ok')),
  express: () => require('node:http').createServer(shop()),
  http2: () => require('node:http2').createServer((request, response) => response.end('ok')),
  https: () => require('node:https').createServer({ key: fs.readFileSync('key.pem'), cert: fs.readFileSync('cert.pem') }, shop()),
};

/** @type {object[]} */
const survivors = [];

/** @type {((depth: number) => number)[]} */
const forks = [(depth) => descend(depth - 2) + 1, (depth) => descend(depth - 2) + 2];

/** @param {number} depth @returns {number} from a stack that never repeats */
function descend(depth) {
  if (depth) return forks[Number(Math.random() < 0.5)](depth);
  let x = 0;
  for (let i = 0; i < 1e5; i++) x += Math.sqrt(i);
  return x;
}

/** @type {Record<string, () => void>} */
const jobs = {
  deep: () => descend(200),
  garbage() {
    for (let i = 0; i < 1e6; i++) survivors[i % 1e5] = { i, text: `item ${i}`, list: [i, i] };
  },
  typescript() {
    const ts = require('typescript');
    ts.getPreEmitDiagnostics(ts.createProgram([require.resolve('typescript/lib/lib.es5.d.ts')], { noLib: true, types: [] }));
  },
};

const kind = process.argv[2];
if (kind in servers) {
  const server = servers[kind]().listen(0, '127.0.0.1', () => say({ pid: process.pid, .../** @type {object} */ (server.address()) }));
} else {
  say({ pid: process.pid });
}
readline.createInterface({ input: process.stdin }).on('line', (units) => {
  for (let i = 0; i < Number(units); i++) jobs[kind]();
  say({});
});
