// An HTTPS server, or with a port as its argument a client of one. On a line of input, which is a number,
// the client makes that many requests over several connections. Both answer with their own count.
'use strict';

const https = require('node:https');

const CONNECTIONS = 4;
// With a shared key, TLS needs no certificate.
const TLS = { ciphers: 'PSK', maxVersion: 'TLSv1.2', checkServerIdentity: () => {} };
const psk = Buffer.alloc(16);

const say = (answer) => console.log(JSON.stringify(answer));

function serve() {
  let requests = 0;
  const server = https.createServer({ ...TLS, pskCallback: () => psk, keepAliveTimeout: 0 }, (request, response) => {
    requests++;
    response.end('ok');
  });
  server.listen(0, '127.0.0.1', () => say({ port: server.address().port }));
  process.stdin.on('data', () => say({ requests }));
}

function call(port) {
  const agent = new https.Agent({ keepAlive: true, ...TLS, pskCallback: () => ({ psk, identity: 'test' }) });
  const options = { host: '127.0.0.1', port, path: '/users/7', agent };
  const get = () => new Promise((resolve) => https.get(options, (response) => response.resume().on('end', resolve)));

  process.stdin.on('data', async (line) => {
    let requests = 0;
    await Promise.all(Array.from({ length: CONNECTIONS }, async () => {
      while (requests < Number(line)) {
        requests++;
        await get();
      }
    }));
    say({ requests });
  });
  say({});
}

if (process.argv[2]) call(Number(process.argv[2]));
else serve();
