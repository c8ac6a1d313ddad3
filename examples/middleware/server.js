// An Express server with three stages: node server.js [PORT]
'use strict';

const crypto = require('node:crypto');
const fs = require('node:fs');
const express = require('express');
const { stage } = require('./stages');

const app = express();

app.use(stage('session', (request, response, next) => setTimeout(next, 20)));
app.use(stage('password', (request, response, next) => crypto.pbkdf2('secret', 'salt', 2000, 32, 'sha256', next)));
app.use(stage('render', (request, response) => fs.readFile(__filename, (error, page) => response.end(page))));

const server = app.listen(Number(process.argv[2] ?? 0), '127.0.0.1', () => {
  console.log(JSON.stringify({ pid: process.pid, address: server.address() }));
});
