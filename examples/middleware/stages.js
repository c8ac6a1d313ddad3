// Marks each middleware of an Express or Connect server with USDT probes. Then, while it runs:
//   sudo nodeprof -p PID -e usdt:web:stage__start..stage__done:join=1:label=2
'use strict';

/** @type {{start(id: number, name: string): void, done(id: number): void}} */
const probes = require(process.env.STAGE_PROBES ?? `${__dirname}/probes.node`);

/**
 * @typedef {import('node:http').IncomingMessage} Request
 * @typedef {import('node:http').ServerResponse} Response
 * @typedef {(request: Request, response: Response, next: (error?: unknown) => void) => unknown} Middleware
 */

let lastId = 0;

/**
 * A stage lasts until it calls next(), or else until the response is over.
 * @param {string} name
 * @param {Middleware} middleware
 * @returns {Middleware}
 */
function stage(name, middleware) {
  return (request, response, next) => {
    // Requests overlap, so each run has an id that joins its start to its end.
    const id = ++lastId;
    const done = () => {
      response.off('close', done);
      probes.done(id);
    };
    response.on('close', done);
    probes.start(id, name);
    return middleware(request, response, (error) => {
      done();
      next(error);
    });
  };
}

module.exports = { stage };
