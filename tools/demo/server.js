'use strict';
// A small shop's API. /users/:id is healthy; /report/:id blocks the event loop.
// `node server.js [PORT]` listens on loopback, by default on a free port, and prints its address.

const { randomUUID } = require('node:crypto');
const express = require('express');
const { summarize } = require('./stats');

const ORDERS_IN_A_REPORT = 30000;

/**
 * @param {number} customer
 * @param {number} count
 */
function loadOrders(customer, count) {
  return Array.from({ length: count }, (_, id) => ({
    id,
    customer,
    cents: ((customer + id) * 7919) % 100003,
  }));
}

/** @type {express.RequestHandler} */
function tagRequest(request, response, next) {
  response.set('X-Request-Id', request.get('X-Request-Id') ?? randomUUID());
  next();
}

/** @type {express.RequestHandler} */
function showUser(request, response) {
  const id = Number(request.params.id);
  response.json({ id, name: `user ${id}`, orders: loadOrders(id, 20) });
}

/** @type {express.RequestHandler} */
function showReport(request, response) {
  const orders = loadOrders(Number(request.params.id), ORDERS_IN_A_REPORT);
  response.json(summarize(orders.map((order) => order.cents)));
}

const app = express();
app.use(tagRequest, express.json(), express.urlencoded({ extended: false }));
app.get('/users/:id', showUser);
app.get('/report/:id', showReport);

const server = app.listen(Number(process.argv[2] ?? 0), '127.0.0.1', () => {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address());
  console.log(`http://127.0.0.1:${port}`);
});
