'use strict';

/**
 * The planted problem: a sort that takes quadratic time, run on the event loop.
 * @param {number[]} values
 */
function median(values) {
  const sorted = [...values];
  for (let i = 1; i < sorted.length; i++) {
    const value = sorted[i];
    let j = i;
    while (j > 0 && sorted[j - 1] > value) sorted[j] = sorted[--j];
    sorted[j] = value;
  }
  return sorted[sorted.length >> 1];
}

/** @param {number[]} values */
function summarize(values) {
  const total = values.reduce((sum, value) => sum + value, 0);
  return { count: values.length, mean: total / values.length, median: median(values) };
}

module.exports = { summarize };
