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

/** @param {number[]} ratios @returns {string} their mean change, with its 95% confidence interval */
function change(ratios) {
  const count = ratios.length;
  const mean = sum(ratios) / count;
  const variance = sum(ratios.map((ratio) => (ratio - mean) ** 2)) / (count - 1);
  const studentT = 1.96 + 2.4 / (count - 1) + 3 / (count - 1) ** 2;
  return `${mean < 1 ? '' : '+'}${(100 * (mean - 1)).toFixed(1)}% ± ${(100 * studentT * Math.sqrt(variance / count)).toFixed(1)}`;
}

module.exports = { change, median, printRow, startTable, sum };
