'use strict';

const WORDS = 'red blue green black white large small old new open user order item page file team group event price note'.split(' ');

// One of 400 segments that read as names.
const nameOf = (i) => `${WORDS[Math.floor(i / WORDS.length)]}-${WORDS[i % WORDS.length]}`;

module.exports = { nameOf };
