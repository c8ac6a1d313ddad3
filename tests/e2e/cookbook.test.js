// Runs each command of docs/cookbook.md. The pattern in the comment above it must match both the
// output that the page shows and the real one.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { test } = require('node:test');
const { buildAddon } = require('./lib/addon');
const { NODEPROF, attach } = require('./lib/nodeprof');
const { defaultNode } = require('./lib/nodes');
const { ROOT, scratch, start, startWorkload, until } = require('./lib/process');
const { assertBetween, countOf, secondsOf } = require('./lib/traced');

const EXAMPLE = path.join(ROOT, 'examples/middleware');
const ROUNDS = 6;

const page = fs.readFileSync(path.join(ROOT, 'docs/cookbook.md'), 'utf8');
const recipes = [...page.matchAll(/<!-- shows: (.*) -->\n```console\n\$ sudo nodeprof (.*)\n([^`]*)```/g)];
const env = () => ({ STAGE_PROBES: buildAddon(path.join(EXAMPLE, 'probes.c'), undefined, ['-x', 'c', '-std=gnu11', '-w']) });

test('the cookbook', { concurrency: 3 }, async (t) => {
  const server = await startWorkload(t, 'cookbook.js', { flags: ['--allow-natives-syntax'], env: env() });
  const rounds = () => server.stdout.split('\n').length;

  assert.equal(recipes.length, page.match(/```console/g).length);
  assert.ok(recipes.length >= 10);
  await Promise.all(recipes.map(([, pattern, command, shown]) => t.test(command, async (recipe) => {
    const expected = new RegExp(pattern, 'm');
    const cwd = scratch(recipe);
    fs.writeFileSync(path.join(cwd, 'server.js'), "require('express')().listen(0, () => console.log('listening'));");
    const nodeprof = start(recipe, 'sh', ['-c', `exec "$NODEPROF" ${command}`], {
      cwd,
      env: { NODEPROF, PID: server.pid, NODE_PATH: path.join(ROOT, 'node_modules') },
    });
    if (defaultNode.isStripped && command.endsWith('-e pool')) {
      assert.match((await nodeprof.wait()).stderr, /is stripped.* Install its debug symbols/);
      return;
    }
    if (command.startsWith('trace') || command.startsWith('list')) {
      await nodeprof.waitFor(expected);
    } else if (command.includes(' -- ')) {
      await nodeprof.waitFor(/^listening/m);
    } else {
      await nodeprof.waitFor(/^nodeprof: attached/m, 'stderr');
      const enough = rounds() + ROUNDS;
      await until(() => rounds() >= enough, 'rounds of requests');
    }
    const { status, stdout, stderr } = await (command.startsWith('list') ? nodeprof.wait() : nodeprof.kill('SIGINT'));

    assert.equal(status, command.includes(' -- ') ? 128 + os.constants.signals.SIGINT : 0, stderr);
    assert.match(stdout, expected);
    assert.match(shown, expected);
  })));
});

test('the middleware example times each stage of overlapping requests', async (t) => {
  const server = await startWorkload(t, path.join(EXAMPLE, 'server.js'), { env: env() });
  const pair = 'web:stage__start..stage__done';
  const nodeprof = await attach(t, server, ['-e', `usdt:${pair}:join=1:label=2`]);
  const request = async () => (await fetch(`http://127.0.0.1:${server.ready.address.port}/`)).text();
  const began = performance.now();
  await Promise.all(Array.from({ length: 20 }, request));
  const seconds = (performance.now() - began) / 1000;
  const { metrics } = await nodeprof.stop();

  assert.deepEqual(['session', 'password'].map((stage) => countOf(metrics, 'usdt', `${pair} ${stage}`)), [20, 20]);
  // The client may have the last response before the server has closed it.
  assertBetween(countOf(metrics, 'usdt', `${pair} render`), 19, 20, 'renders');
  assertBetween(secondsOf(metrics, 'usdt', `${pair} session`), 20 * 0.01, 20 * seconds, 'the sessions');
});
