'use strict';
// The default metrics, and the usual histogram of requests.

const channels = require('node:diagnostics_channel');
const client = require('prom-client');

client.collectDefaultMetrics();
const durations = new client.Histogram({ name: 'requests', help: 'Requests.', labelNames: ['method', 'route', 'status'] });

channels.subscribe('http.server.request.start', (/** @type {any} */ { request, response }) => {
  const end = durations.startTimer();
  response.on('finish', () => end({ method: request.method, route: request.route?.path, status: response.statusCode }));
});
