// Requests to tests/fixtures/counting_server.js, checked and counted by the client.
'use strict';

const assert = require('node:assert/strict');
const http = require('node:http');

const BODY = `${JSON.stringify(Array.from({ length: 2000 }, (_, id) => ({ id, text: `item ${id}` }))).length}`;

function get(port, agent) {
  return new Promise((resolve, reject) => {
    http.get({ host: '127.0.0.1', port, path: '/items/1', agent }, (response) => {
      let body = '';
      response.on('data', (text) => (body += text)).on('error', reject).on('end', () => resolve(body));
    }).on('error', reject);
  });
}

// One after another, while `goesOn` says so. Resolves to their number; any failure rejects.
async function sendWhile({ ready: { port } }, goesOn) {
  const agent = new http.Agent({ keepAlive: true });
  let count = 0;
  try {
    for (; goesOn(count); count++) assert.equal(await get(port, agent), BODY);
  } finally {
    agent.destroy();
  }
  return count;
}

const send = (server, total) => sendWhile(server, (count) => count < total);

// The same numbers from 0 to 1 in every run.
function seededRandom(seed) {
  return () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}

module.exports = { seededRandom, send, sendWhile };
