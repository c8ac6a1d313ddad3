// Writing a source map's mappings, as ECMA-426 describes them.
'use strict';

const DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';

const unsigned = (number) => (number < 32 ? DIGITS[number] : DIGITS[32 + (number % 32)] + unsigned(number >> 5));
const signed = (number) => unsigned(number < 0 ? 1 - 2 * number : 2 * number);

// A point is [generated column, source, original line, original column], all from 0.
const encodeLine = (points) =>
  points.map((point, i) => point.map((field, k) => signed(field - (points[i - 1]?.[k] ?? 0))).join('')).join();

module.exports = { encodeLine };
