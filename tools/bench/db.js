'use strict';
// What nodeprof's programs take for one call to each database, beside an HTTP/1 request that is made.
// `make bench-db` runs it.

const path = require('node:path');
const { attach, calibrate, kernelTime } = require('./agent');
const { Child, ROOT } = require('./child');
const { median, printRow, startTable } = require('./table');

const SYSTEMS = ['postgresql', 'mysql', 'redis', 'mongodb'];
const CALLS = 2000;
const ROUNDS = 5;

const SERVERS = `
const { startDatabase } = require(${JSON.stringify(path.join(ROOT, 'tests/e2e/lib/databases'))});
const ends = [];
process.on('SIGTERM', async () => { for (const end of ends) await end(); process.exit(); });
const server = require('node:http').createServer((request, response) => response.end('hello')).listen(0, '127.0.0.1', async () => {
  const databases = await Promise.all(process.argv.slice(1).map((system) => startDatabase({ after: (end) => ends.push(end) }, system)));
  console.log(JSON.stringify({ port: server.address().port, places: databases.map(({ place }) => place) }));
});`;

// For each line of input, it makes a round of those calls, one after the other.
const CLIENT = `
const http = require('node:http');
const { CLIENTS } = require(${JSON.stringify(path.join(ROOT, 'tests/fixtures/db_clients'))});
const { port, places } = JSON.parse(process.argv[1]);
const agent = new http.Agent({ keepAlive: true });
const get = (id) => (resolve) => http.get({ agent, host: '127.0.0.1', port, path: '/items/' + id }, (response) => response.resume().on('end', resolve));
const work = { http: (id) => new Promise(get(id)) };
(async () => {
  for (const place of places) {
    const client = await CLIENTS[place.system].connect(place, 'tcp');
    work[place.system] = (id) => CLIENTS[place.system].one(client, id);
  }
  console.log('{}');
  for await (const name of require('node:readline').createInterface({ input: process.stdin })) {
    for (let id = 0; id < ${CALLS}; id++) await work[name](id % 200);
    console.log('{}');
  }
})();`;

async function main() {
  const servers = new Child(process.execPath, ['-e', SERVERS, ...SYSTEMS]);
  const client = new Child(process.execPath, ['-e', CLIENT, JSON.stringify(await servers.next())]);
  await client.next();
  const traps = await calibrate('traps').next();
  const stats = calibrate('stats');
  await stats.next();
  const agent = await attach(client.pid, ['-e', 'http.client,db,net', '--no-async', '--max-overhead', 0]);
  const names = ['http', ...SYSTEMS];
  /** @type {number[][]} */
  const costs = names.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, name] of names.entries()) {
      const before = kernelTime(agent.pid, client.pid, traps).programs;
      await client.ask(name);
      costs[index].push((kernelTime(agent.pid, client.pid, traps).programs - before) / CALLS / 1000);
    }
  }
  startTable('One call, in BPF', ['to', 'µs', 'of an HTTP/1 request']);
  names.forEach((name, index) => printRow([name, median(costs[index]).toFixed(2), (median(costs[index]) / median(costs[0])).toFixed(2)]));
  await Promise.all([agent.end('SIGINT'), stats.end('SIGKILL'), client.end('SIGKILL'), servers.end('SIGTERM')]);
}

main();
