// Prometheus' own check of a text scrape.
'use strict';

const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');

const LINT_STATUS = 3;
// These two gauges have prom-client's names, which dashboards ask for.
const ACCEPTED = /^nodejs_active_(handles|requests)_total non-counter metrics should not have "_total" suffix$/;

function checkMetrics(input) {
  const { status, stderr } = spawnSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' });
  assert.ok(status === 0 || status === LINT_STATUS, stderr);
  assert.deepEqual(stderr.split('\n').filter((line) => line && !ACCEPTED.test(line)), []);
}

module.exports = { checkMetrics };
