'use strict';
// Results, as Markdown.

/** @param {string} title @param {string[]} columns */
function startTable(title, columns) {
  console.log(`\n### ${title}\n`);
  printRow(columns);
  printRow(columns.map(() => '---'));
}

/** @param {(string | number)[]} cells */
function printRow(cells) {
  console.log(`| ${cells.join(' | ')} |`);
}

/** @param {number[]} values */
const sum = (values) => values.reduce((a, b) => a + b, 0);

/** @param {number[]} values */
const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

/** @param {number[]} values @returns {number[]} sorted, without the highest and the lowest tenth */
function trimmed(values) {
  const cut = Math.floor(values.length / 10);
  return [...values].sort((a, b) => a - b).slice(cut, values.length - cut);
}

/** @param {number[]} values */
const trimmedMean = (values) => sum(trimmed(values)) / trimmed(values).length;

/**
 * @typedef {{ mean: number, error: number }} Estimate with its 95% confidence interval
 * @param {number[]} values
 * @returns {Estimate} of their trimmed mean, by Yuen's method
 */
function estimate(values) {
  const kept = trimmed(values);
  const clamped = values.map((value) => Math.min(Math.max(value, kept[0]), kept[kept.length - 1]));
  const middle = sum(clamped) / clamped.length;
  const freedom = kept.length - 1;
  const variance = sum(clamped.map((value) => (value - middle) ** 2)) / (kept.length * freedom);
  const studentT = 1.96 + 2.4 / freedom + 3 / freedom ** 2;
  return { mean: trimmedMean(values), error: studentT * Math.sqrt(variance) };
}

/** @param {number[]} ratios @returns {string} their change */
function change(ratios) {
  const { mean, error } = estimate(ratios);
  return `${mean < 1 ? '' : '+'}${(100 * (mean - 1)).toFixed(1)}% ± ${(100 * error).toFixed(1)}`;
}

module.exports = { change, estimate, median, printRow, startTable, sum, trimmedMean };
