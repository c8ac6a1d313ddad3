'use strict';

const js = require('@eslint/js');
const globals = require('globals');

module.exports = [
  { ignores: ['build/', 'tests/bundlers/built/', 'tests/fuzz/seeds/'] },
  js.configs.recommended,
  { files: ['**/*.js'], languageOptions: { sourceType: 'commonjs' } },
  { ignores: ['src/report/page/**'], languageOptions: { globals: globals.node } },
  { files: ['src/report/page/**'], languageOptions: { sourceType: 'module' } },
  // Tests hand functions to the browser.
  { files: ['src/report/page/**', 'tests/e2e/*page*'], languageOptions: { globals: globals.browser } },
];
