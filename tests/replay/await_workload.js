// The awaits that tools/v8-record.sh records: one request is stuck, and the thread sleeps in another's
// microtask. It prints what must be found of each, from V8's own stack traces.
'use strict';

function application(require) {
  const http = require('node:http');
  const never = (globalThis.kept = new Promise(() => {}));
  const expected = [];

  function callers(skipped) {
    Error.prepareStackTrace = (_, sites) => sites;
    const sites = new Error().stack.slice(skipped).filter((site) => site.getFileName() === '/srv/app.js');
    return sites.map((site) => ` ${site.getFunctionName()}:${site.getLineNumber()}`).join('');
  }
  async function query(report) {
    await null;
    await report();
  }
  async function load(report) {
    await Promise.all([query(report).then(() => {})]);
  }
  async function handle({ raw: request }) {
    await load(function report() {
      if (request.url === '/stuck') return expected.push(`waiting GET /stuck${callers(2)}`) && get('/running') && never;
      expected.push(`running on ${request.socket._handle.fd}${callers(3)}`);
      require('node:fs').writeSync(1, `${expected.join('\n')}\n`);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    });
  }
  const server = http.createServer((request) => handle({ raw: request })).listen(0, '127.0.0.1', () => get('/stuck'));
  const get = (path) => http.get({ host: '127.0.0.1', port: server.address().port, path });
}

require('node:vm').compileFunction(`(${application})(require)`, ['require'], { filename: '/srv/app.js' })(require);
