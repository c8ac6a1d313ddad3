// Express with 40 routes, or with a port as its argument, a client that sends them 400 requests a second.
'use strict';

const crypto = require('node:crypto');
const http = require('node:http');

const THINGS = ['users', 'orders', 'carts', 'items', 'offers', 'stores', 'reviews', 'invoices', 'tickets', 'parcels'];
const PARTS = ['summary', 'lines', 'digest', 'history'];
const RATE = 400;

/** @param {string} id @param {number} count */
const rowsOf = (id, count) => Array.from({ length: count }, (_, i) => ({ id: `${id}-${i}`, price: (i * 7919) % 101 }));

/** @type {Record<string, (id: string) => unknown>} */
const WORK = {
  summary: (id) => ({ id, total: rowsOf(id, 20).reduce((total, row) => total + row.price, 0) }),
  lines: (id) => rowsOf(id, 50).sort((a, b) => a.price - b.price),
  digest: (id) => crypto.createHash('sha256').update(JSON.stringify(rowsOf(id, 30))).digest('hex'),
  history: (id) => new Promise((resolve) => setTimeout(resolve, 20 * Math.random(), rowsOf(id, 5))),
};

function serve() {
  const app = require(/** @type {string} */ ('express'))();
  for (const thing of THINGS) {
    for (const part of PARTS) {
      app.get(`/${thing}/:id/${part}`, async (/** @type {any} */ request, /** @type {any} */ response) =>
        response.json(await WORK[part](request.params.id)));
    }
  }
  const server = app.listen(0, '127.0.0.1', () => console.log(JSON.stringify({ port: server.address().port })));
}

/** @param {number} port */
function load(port) {
  const agent = new http.Agent({ keepAlive: true, maxSockets: 32 });
  const began = Date.now();
  /** @type {(list: string[]) => string} */
  const any = (list) => list[crypto.randomInt(list.length)];
  let sent = 0;
  setInterval(() => {
    for (; sent < ((Date.now() - began) * RATE) / 1000; sent++) {
      http.get({ host: '127.0.0.1', port, agent, path: `/${any(THINGS)}/${sent}/${any(PARTS)}` }, (reply) => reply.resume());
    }
  }, 5);
}

if (process.argv[2]) load(Number(process.argv[2]));
else serve();
