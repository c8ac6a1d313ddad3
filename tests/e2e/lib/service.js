// Running `nodeprof serve`, and asking it things.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const net = require('node:net');
const path = require('node:path');
const { run, startNodeprof } = require('./nodeprof');
const { parseEvents, parseFolded, parseMetrics } = require('./parse');
const { scratch, startWorkload } = require('./process');

// Resolves to { status, headers, body, text }.
function request(options) {
  return new Promise((resolve, reject) => {
    http.request({ host: '127.0.0.1', agent: false, ...options }, async (response) => {
      try {
        const chunks = [];
        for await (const chunk of response) chunks.push(chunk);
        const body = Buffer.concat(chunks);
        resolve({ status: response.statusCode, headers: response.headers, body, text: body.toString() });
      } catch (error) {
        reject(error);
      }
    }).on('error', reject).end();
  });
}

async function freePort() {
  const server = net.createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function startApp(t, options = {}) {
  const app = await startWorkload(t, 'service_app.js', { flags: ['--expose-gc'], ...options });
  app.get = (url, more = {}) => request({ port: app.ready.port, path: url, ...more });
  app.getMany = async (url, count) => {
    for (let i = 0; i < count; i++) await app.get(url);
    // A client can have its answer before the server's write has returned.
    await app.ask();
  };
  return app;
}

// An empty configuration file keeps this machine's own out of it.
const serveArguments = (state, args) => [
  'serve', '--config', '/dev/null', '--listen', '127.0.0.1:0', '--state-dir', state,
  '--token-file', path.join(state, 'token'), ...args,
];

// Gives `service`, a process that runs nodeprof, the means to ask it, once it is serving.
async function connect(service, state) {
  await service.waitFor(/^nodeprof: serving on /m, 'stderr');
  service.state = state;
  service.port = () => Number([...service.stderr.matchAll(/serving on \S+:(\d+)/g)].at(-1)[1]);
  service.token = () => fs.readFileSync(path.join(state, 'token'), 'utf8').trim();
  service.workerPid = () => Number(fs.readFileSync(`/proc/${service.pid}/task/${service.pid}/children`, 'utf8'));
  service.get = (url, headers = {}) => request({ port: service.port(), path: url, headers });
  service.getWithToken = (url) => service.get(url, { authorization: `Bearer ${service.token()}` });
  service.metrics = async () => {
    const { status, text } = await service.get('/metrics');
    assert.equal(status, 200, text);
    return parseMetrics(text);
  };
  return service;
}

const serve = (t, args, { state = scratch(t), ...options } = {}) =>
  connect(startNodeprof(t, serveArguments(state, args), options), state);

// What `nodeprof report` finds in a state directory, or null where it finds nothing.
async function readHistory(t, state, args = ['--last', '1h']) {
  const directory = scratch(t);
  const read = (extension) => fs.readFileSync(path.join(directory, `out.${extension}`), 'utf8');
  const outputs = ['folded', 'prom', 'jsonl'].flatMap((extension) => ['-o', `out.${extension}`]);
  const { status, stdout, stderr } = await run(t, ['report', '--state-dir', state, ...args, ...outputs], { cwd: directory });
  if (status !== 0) return null;
  return {
    text: stdout + stderr,
    stacks: parseFolded(read('folded')),
    metrics: parseMetrics(read('prom')),
    events: parseEvents(read('jsonl')),
  };
}

const procStatus = (pid, key) =>
  fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(new RegExp(`^${key}:\\s*(.*)$`, 'm'))[1];

// Of the broker and the worker together.
function footprint(service) {
  const sum = (measure) => measure(service.pid) + measure(service.workerPid());
  const cpuTicks = (pid) => {
    const fields = fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
    return Number(fields[11]) + Number(fields[12]);
  };
  return {
    megabytes: sum((pid) => parseInt(procStatus(pid, 'VmRSS'))) / 1024,
    descriptors: sum((pid) => fs.readdirSync(`/proc/${pid}/fd`).length),
    cpuSeconds: sum(cpuTicks) / 100,
  };
}

module.exports = { connect, footprint, freePort, procStatus, readHistory, request, serve, serveArguments, startApp };
