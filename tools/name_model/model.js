'use strict';
// Writes bpf/net/route_name_model.h from a file of names: for any three symbols of a word, the cost
// in bits of each that may follow. Rare contexts are smoothed with shorter ones (Witten-Bell), and
// only those that say most get a row of their own.
// Real words that still cost much go into a Bloom filter.
// Usage: model.js NAMES WORDS

const fs = require('node:fs');

const SYMBOLS = ' abcdefghijklmnopqrstuvwxyz0123456789';
const SIZE = SYMBOLS.length;
const OWN_ROWS = 3000;
const SMOOTHING = 6;
const KNOWN_BLOCKS = 8192;
const HASH_FACTOR = 0x2c1b3c6d;
const COSTS_PER_BIT = 2;
// No backslash or question mark comes after it.
const COST_ZERO = ']'.charCodeAt(0);
const MAX_COST = '~'.charCodeAt(0) - COST_ZERO;

/** Divided as route_name_reader.h divides them. @param {string} file */
const wordsIn = (file) => (fs.readFileSync(file, 'utf8').match(/[A-Z]+[a-z0-9]*|[a-z0-9]+/g) ?? []).map((word) => word.toLowerCase());

/** Each symbol and the end, with the three before it, as a number. @param {string} word */
function quadruplesOf(word) {
  let latest = 0;
  return [...word, ' '].map((symbol) => (latest = (latest * SIZE + SYMBOLS.indexOf(symbol)) % SIZE ** 4));
}

/** How often each symbol followed each context of up to three. @param {string[]} words */
function countSymbols(words) {
  const counts = [1, 2, 3, 4].map((order) => new Float64Array(SIZE ** order));
  for (const word of words) {
    for (const quadruple of quadruplesOf(word)) for (const table of counts) table[quadruple % table.length]++;
  }
  return counts;
}

/** @param {Float64Array} table @param {number} context */
const rowOf = (table, context) => table.subarray(context * SIZE, (context + 1) * SIZE);

/** @param {Float64Array} shorter the probabilities with one symbol less of context @param {Float64Array} counts */
function smooth(shorter, counts) {
  const probabilities = new Float64Array(counts.length);
  for (let context = 0; context < counts.length / SIZE; context++) {
    const row = rowOf(counts, context);
    const seen = row.reduce((sum, count) => sum + count);
    const unseen = 1 + SMOOTHING * row.filter(Boolean).length;
    row.forEach((count, symbol) => {
      const at = context * SIZE + symbol;
      probabilities[at] = (count + unseen * shorter[at % shorter.length]) / (seen + unseen);
    });
  }
  return probabilities;
}

const counts = countSymbols(wordsIn(process.argv[2]));
const afterPairs = counts.slice(0, 3).reduce(smooth, Float64Array.of(1 / SIZE));
const afterTriples = smooth(afterPairs, counts[3]);

/** The bits that a row of its own saves. Frequent words are damped, to leave room for rare ones. @param {number} triple */
function gainOf(triple) {
  const [own, shared] = [rowOf(afterTriples, triple), rowOf(afterPairs, triple % SIZE ** 2)];
  return rowOf(counts[3], triple).reduce((sum, count, i) => sum + count ** 0.75 * Math.max(0, Math.log2(own[i] / shared[i])), 0);
}

const gains = Array.from({ length: SIZE ** 3 }, (_, triple) => gainOf(triple));
const chosen = new Set([...gains.keys()].sort((a, b) => gains[b] - gains[a]).slice(0, OWN_ROWS));

/** @param {Float64Array} probabilities */
const rowText = (probabilities) => String.fromCharCode(...probabilities.map((probability) =>
  COST_ZERO + Math.min(MAX_COST, Math.round(-Math.log2(probability) * COSTS_PER_BIT))));

const [pairs, rows] = [/** @type {string[]} */ ([]), /** @type {string[]} */ ([])];
for (let pair = 0; pair < SIZE ** 2; pair++) {
  const firsts = [...SYMBOLS].map((_, first) => first).filter((first) => chosen.has(first * SIZE ** 2 + pair));
  pairs.push(`{ 0x${firsts.reduce((bits, first) => bits + 2 ** first, 0).toString(16)}, ${rows.length} },`);
  rows.push(rowText(rowOf(afterPairs, pair)), ...firsts.map((first) => rowText(rowOf(afterTriples, first * SIZE ** 2 + pair))));
}

/** In bits. @param {string} word */
const costOf = (word) => quadruplesOf(word).reduce((sum, quadruple) => sum -
  Math.log2(chosen.has(Math.floor(quadruple / SIZE)) ? afterTriples[quadruple] : afterPairs[quadruple % SIZE ** 3]), 0);

// Those that are near the reader's limits, or past them.
const costly = [...new Set(wordsIn(process.argv[3]))]
  .filter((word) => costOf(word) > (word.length < 4 ? 0 : word.length < 6 ? 11 : 6 * word.length - 17));
const blocks = new BigUint64Array(KNOWN_BLOCKS);
for (const word of costly) {
  const hash = [...word].reduce((sum, symbol) => Math.imul(sum + SYMBOLS.indexOf(symbol), HASH_FACTOR), 0);
  const bits = Math.imul(hash ^ (hash >>> 15), HASH_FACTOR);
  for (const shift of [26, 20, 14, 8, 2]) blocks[(hash >>> 16) % KNOWN_BLOCKS] |= 1n << BigInt((bits >>> shift) & 63);
}
console.error(`${costly.length} words in the Bloom filter`);

/** @param {string[]} items @param {number} count to a line */
const inLines = (items, count) => items.map((item, i) => (i % count ? ' ' : '\n\t') + item).join('').slice(1);

console.log(`/* Made by tools/name_model/remake.sh, which says from what. Do not edit. */
#pragma once

#include <stdint.h>

#define NAME_SYMBOLS ${SIZE}
#define NAME_PAIRS ${pairs.length}
#define NAME_ROWS ${rows.length}
#define NAME_KNOWN_BLOCKS ${KNOWN_BLOCKS}
#define NAME_HASH_FACTOR 0x${HASH_FACTOR.toString(16)}U
#define NAME_COSTS_PER_BIT ${COSTS_PER_BIT}
#define NAME_COST_ZERO '${String.fromCharCode(COST_ZERO)}'

/*
 * By a word's last two symbols. \`row\` is their row of costs. One more follows it for each symbol
 * before them that has its bit in \`known\`.
 */
/* clang-format off */
static const struct {
\tuint64_t known, row;
} name_pairs[NAME_PAIRS] = {
${inLines(pairs, 4)}
};

/* The cost of each next symbol, as a character from NAME_COST_ZERO up. */
static const char name_rows[NAME_ROWS][NAME_SYMBOLS + 1] = {
${inLines(rows.map((row) => `"${row}",`), 2)}
};

static const uint64_t name_known_words[NAME_KNOWN_BLOCKS] = {
${inLines([...blocks].map((block) => `0x${block.toString(16).padStart(16, '0')},`), 4)}
};
/* clang-format on */`);
