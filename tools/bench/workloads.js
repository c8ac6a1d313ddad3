'use strict';
// What the subject is made to do, in slices of about a second.

const { execFile, execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { promisify } = require('node:util');
const { Child, SCRATCH } = require('./child');

const CLIENTS = 20;
const TARGET = '/users/42?expand=orders';
const COOKIE = 'Cookie: session=0123456789abcdef; theme=dark';
// With the cookie, h2load's user-agent and the four that start with a colon, these make ten.
const HTTP2_HEADERS = ['accept: */*', 'accept-encoding: gzip', 'accept-language: en', 'x-request-id: 7'].flatMap((line) => ['-H', line]);

/**
 * @typedef {{ child: Child, pid: number, port: number }} Subject
 * @typedef {{ units: number, p99?: number }} Slice
 * @typedef {object} Workload
 * @property {string} name
 * @property {string} kind
 * @property {string} unit
 * @property {(subject: Subject) => Promise<Slice>} slice
 * @property {boolean} [hasNoPeers] it is only for nodeprof's counted cost
 * @property {(string | number)[][]} [options] of nodeprof, to count beside its defaults
 */

/**
 * @param {string} scheme
 * @param {number} [rate] requests a second; without it, as many as the server can take
 * @returns {Workload['slice']}
 */
function requests(scheme, rate, protocol = ['--h1']) {
  return async ({ port }) => {
    const log = path.join(SCRATCH, 'requests.log');
    const pace = rate ? ['--rps', `${rate / CLIENTS}`, '-n', `${rate}`] : ['-D', '1'];
    fs.rmSync(log, { force: true });
    await promisify(execFile)('h2load', [...protocol, '-c', `${CLIENTS}`, ...pace, '--log-file', log,
      '-H', COOKIE, `${scheme}://127.0.0.1:${port}${TARGET}`]);
    const latencies = fs.readFileSync(log, 'latin1').trim().split('\n')
      .map((line) => Number(line.split('\t')[2])).sort((a, b) => a - b);
    return { units: latencies.length, p99: latencies[Math.floor(latencies.length * 0.99)] };
  };
}

/** @param {number} units @returns {Workload['slice']} */
const work = (units) => async ({ child }) => (await child.ask(`${units}`), { units });

/** @type {Workload[]} */
const workloads = [
  { name: 'express-500', kind: 'express', unit: 'request', slice: requests('http', 500), hasNoPeers: true },
  { name: 'express-5000', kind: 'express', unit: 'request', slice: requests('http', 5000) },
  { name: 'express-saturated', kind: 'express', unit: 'request', slice: requests('http'), options: [['-e', 'cpu'], ['-e', 'cpu', '-F', 999]] },
  { name: 'bare-saturated', kind: 'bare', unit: 'request', slice: requests('http') },
  { name: 'http2-saturated', kind: 'http2', unit: 'request', slice: requests('http', 0, HTTP2_HEADERS), hasNoPeers: true },
  { name: 'https-5000', kind: 'https', unit: 'request', slice: requests('https', 5000) },
  { name: 'garbage', kind: 'garbage', unit: 'round', slice: work(2) },
  { name: 'typescript', kind: 'typescript', unit: 'compile', slice: work(6) },
  { name: 'deep-200', kind: 'deep', unit: 'descent', slice: work(4000), hasNoPeers: true, options: [['-e', 'cpu', '-F', 999]] },
];

/**
 * Starts a subject and warms it up.
 * @param {Workload} workload
 * @param {string[]} [command] what comes before the script
 * @returns {Promise<Subject>}
 */
async function startSubject(workload, command = [process.execPath]) {
  if (workload.kind === 'https' && !fs.existsSync(path.join(SCRATCH, 'key.pem'))) {
    execFileSync('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes',
      '-subj', '/CN=localhost', '-keyout', 'key.pem', '-out', 'cert.pem'], { cwd: SCRATCH, stdio: 'ignore' });
  }
  const child = new Child(command[0], [...command.slice(1), path.join(__dirname, 'subject.js'), workload.kind]);
  const subject = { child, ...(await child.next()) };
  for (let i = 0; i < 3; i++) await workload.slice(subject);
  return subject;
}

module.exports = { COOKIE, TARGET, startSubject, workloads };
