// The HTTP fixture, clients for it, and its metrics in a form that is easy to compare.
'use strict';

const { execFileSync } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http2 = require('node:http2');
const net = require('node:net');
const path = require('node:path');
const tls = require('node:tls');
const { scratch, startWorkload, until } = require('./process');

const LOOKALIKE = 'GET /fake HTTP/1.1\r\nHost: x\r\n\r\n';

// Has `directory`, `cert` and `command(name, options)`. Give `peer` to trust the same certificate.
async function startApp(t, { peer, env, ...options } = {}) {
  const directory = peer?.directory ?? scratch(t);
  const certificate = path.join(directory, 'cert.pem');
  if (!peer) {
    execFileSync('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes',
      '-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', 'key.pem', '-out', 'cert.pem'],
    { cwd: directory, stdio: 'pipe' });
  }
  const app = await startWorkload(t, 'http_app.js', {
    args: [directory], env: { NODE_EXTRA_CA_CERTS: certificate, ...env }, ...options,
  });
  const command = (...line) => app.ask(JSON.stringify(line));
  return Object.assign(app, { directory, cert: fs.readFileSync(certificate), command });
}

// A connection that is spoken to byte for byte. `kind` is a key of app.ready.
async function connect(t, app, kind = 'http') {
  const address = kind === 'socketPath' ? { path: app.ready[kind] }
    : { port: app.ready[kind], host: kind === 'http6' ? '::1' : '127.0.0.1' };
  const socket = kind === 'https' ? tls.connect({ ...address, ca: app.cert }) : net.connect(address);
  let text = '';
  let wake = () => {};
  t.after(() => socket.destroy());
  socket.setNoDelay().setEncoding('latin1').on('data', (more) => {
    text += more;
    wake();
  }).on('close', () => wake());
  await once(socket, kind === 'https' ? 'secureConnect' : 'connect');

  // Consumes the input up to the end of the `count`th `mark`.
  socket.expect = async (mark, count = 1) => {
    while (count) {
      const at = text.indexOf(mark);
      if (at >= 0) {
        text = text.slice(at + mark.length);
        count--;
      } else if (socket.destroyed) {
        throw new Error(`the connection closed before ${JSON.stringify(mark)}`);
      } else {
        text = text.slice(-mark.length);
        await new Promise((resolve) => (wake = resolve));
      }
    }
  };
  socket.ask = (bytes, mark = 'hello', count = 1) => {
    socket.write(bytes);
    return socket.expect(mark, count);
  };
  return socket;
}

const origin = (app, kind) => `${kind === 'h2' ? 'https' : 'http'}://127.0.0.1:${app.ready[kind]}`;

function openHttp2(t, app, kind) {
  const session = http2.connect(origin(app, kind), { ca: app.cert });
  t.after(() => session.destroy());
  session.begin = (target, headers) => session.request({ ':path': target, ...headers }).on('error', () => {});
  session.get = (target, headers) => once(session.begin(target, headers).resume(), 'end');
  return session;
}

const head = (target, method = 'GET', headers = '') => `${method} ${target} HTTP/1.1\r\nHost: x\r\n${headers}\r\n`;

// The values of a metric's series, by the given labels.
function byLabels(metrics, name, labels, filter) {
  const values = {};
  for (const series of metrics.find(name, filter)) {
    const key = labels.map((label) => series.labels[label] ?? '').join(' ');
    values[key] = (values[key] ?? 0) + series.value;
  }
  return values;
}

const served = (metrics, filter) => byLabels(metrics, 'http_server_request_duration_seconds_count',
  ['http_request_method', 'http_route', 'http_response_status_code'], filter);

const requested = (metrics, filter) => byLabels(metrics, 'http_client_request_duration_seconds_count',
  ['http_request_method', 'http_response_status_code'], filter);

// Those of sockets and HTTP that are not zero.
const drops = (metrics) => Object.fromEntries(Object.entries(byLabels(metrics, 'nodeprof_dropped_total', ['reason']))
  .filter(([reason, count]) => count && /^(http|http2|tls|peer|connections|tallies)_/.test(reason)));

// Resolves once the app has seen all but `count` of its TCP connections close.
const untilOpen = (app, count) => until(async () => (await app.command('sockets')).open === count, 'closes');

module.exports = { LOOKALIKE, byLabels, connect, drops, head, openHttp2, origin, requested, served, startApp, untilOpen };
