// Readers for nodeprof's files, written from the formats' descriptions.
'use strict';

const assert = require('node:assert/strict');

const lines = (text) => text.split('\n').filter(Boolean);
const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

// Each is { frames, weight }; frames[0] is the thread, or the process where there are several.
function parseFolded(text) {
  return lines(text).map((line) => {
    const [, stack, weight] = line.match(/^(.*) (\d+)$/s);
    return { frames: stack.split(';'), weight: Number(weight) };
  });
}

// Of the stacks with a frame that matches a pattern, or for which a function is true.
function weigh(stacks, filter = () => true) {
  const keeps = filter instanceof RegExp ? (stack) => stack.frames.some((frame) => filter.test(frame)) : filter;
  return total(stacks.filter(keeps).map((stack) => stack.weight));
}

function parseSeries(line) {
  const [, name, labelText = '', value] = line.match(/^([\w:]+)(?:\{(.*)\})? (\S+)$/s);
  const unescape = (text) => text.replace(/\\(.)/g, (_, letter) => (letter === 'n' ? '\n' : letter));
  const pairs = [...labelText.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/gs)];
  return { name, labels: Object.fromEntries(pairs.map(([, key, text]) => [key, unescape(text)])), value: Number(value) };
}

// sum() throws where no series matches, so that a check cannot pass on what was never measured.
// sumOrZero() is for where absence does mean none: a reason for drops, or a series being waited for.
function parseMetrics(text) {
  const all = lines(text).filter((line) => !line.startsWith('#')).map(parseSeries);
  const find = (name, labels = {}) =>
    all.filter((series) => series.name === name &&
      Object.entries(labels).every(([key, value]) => series.labels[key] === String(value)));
  const sumOrZero = (name, labels) => total(find(name, labels).map((series) => series.value));
  function sum(name, labels = {}) {
    if (!find(name, labels).length) {
      const others = find(name).slice(0, 20).map((series) => series.labels);
      assert.fail(`no series ${name} has ${JSON.stringify(labels)}; there are ${JSON.stringify(others)}`);
    }
    return sumOrZero(name, labels);
  }
  return { all, find, sum, sumOrZero };
}

const parseEvents = (text) => lines(text).map((line) => JSON.parse(line));

function assertNear(actual, expected, tolerance, what) {
  assert.ok(Math.abs(actual - expected) <= tolerance, `${what}: ${actual} is not within ${tolerance} of ${expected}`);
}

module.exports = { assertNear, parseEvents, parseFolded, parseMetrics, total, weigh };
