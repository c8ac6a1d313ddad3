// A server that answers with whichever status it is asked for.
'use strict';

const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { fixture, scratch, startWorkload } = require('./process');
const { request } = require('./service');

// `name` becomes its service's.
async function startStatusApp(t, name) {
  const directory = scratch(t);
  fs.writeFileSync(path.join(directory, 'package.json'), JSON.stringify({ name }));
  fs.copyFileSync(fixture('status_app.js'), path.join(directory, 'app.js'));
  const app = await startWorkload(t, path.join(directory, 'app.js'));
  const agent = new http.Agent({ keepAlive: true, maxSockets: 16 });
  t.after(() => agent.destroy());
  // Takes pairs of a path and a status.
  app.answer = async (...pairs) => {
    await Promise.all(pairs.map(([url, status]) => request({ port: app.ready.port, path: url, agent, headers: { 'x-status': status } })));
    await app.ask();
  };
  return app;
}

module.exports = { startStatusApp };
