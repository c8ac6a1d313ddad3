// One table of scenarios: each incident gives its finding and its subject, and each healthy workload
// gives no warning. Every scenario is also saved whole, and must give the same findings when read back.
'use strict';

const assert = require('node:assert/strict');
const fs = require('node:fs');
const http = require('node:http');
const path = require('node:path');
const { test } = require('node:test');
const { limitCpu, unifiedGroup } = require('./lib/cgroups');
const { attach, run } = require('./lib/nodeprof');
const { assertNear } = require('./lib/parse');
const { favour, fixture, scratch, sleep, start, startWorkload, until } = require('./lib/process');
const { request } = require('./lib/service');

// On a busy machine any workload would wait for a CPU, which is a finding.
const launch = async (t, name, options = {}) =>
  favour(await startWorkload(t, 'scenarios.js', { flags: ['--expose-gc'], args: [name], ...options }));

// The same, as a service of that name.
function launchAs(t, service, name) {
  const directory = scratch(t);
  fs.writeFileSync(path.join(directory, 'package.json'), JSON.stringify({ name: service }));
  fs.copyFileSync(fixture('scenarios.js'), path.join(directory, 'app.js'));
  return startWorkload(t, path.join(directory, 'app.js'), { flags: ['--expose-gc'], args: [name] }).then(favour);
}

// The same, started by a line of shell in which "$@" is Node and its arguments.
async function launchThrough(t, line, name) {
  const app = start(t, 'bash', ['-c', line, '-', process.execPath, fixture('scenarios.js'), name]);
  await app.next();
  return favour(app);
}

async function ask(server, count, connections = 1) {
  const agent = new http.Agent({ keepAlive: true, maxSockets: connections });
  await Promise.all(Array.from({ length: count }, () => request({ port: server.ready.port, path: '/health', agent })));
  agent.destroy();
}

// A scenario for one workload that acts once.
const acting = (name, more = {}) => ({ start: (t) => launch(t, name), act: (app) => app.ask(), ...more });
const serving = (name, count, more = {}) => ({ start: (t) => launch(t, name), act: (app) => ask(app, count), ...more });
const withChildren = (app) => ['-p', app.pid, '--children'];
const pidsOf = (apps) => ['-p', apps.map(({ pid }) => pid).join()];

function expectCrashLoop({ metrics }, reason) {
  assert.equal(metrics.sum('nodeprof_process_exits_total', { reason }), 5);
  assert.equal(metrics.sum('nodeprof_process_exits_total'), 5);
  assert.equal(metrics.sum('nodeprof_process_restarts_total'), 4);
}

// `finds` lists findings that must be there: each by some of its fields, where a pattern matches text.
// `never` is what no finding may say. Without `finds`, there must be no warning.
const SCENARIOS = {
  'an uncaught exception': {
    start: (t) => launch(t, 'crashing'),
    act: (app) => (app.send(), app.wait()),
    finds: (app) => [{ rule: 'process_died', severity: 'critical', pid: app.pid, status: 1, text: /exited with status 1/ }],
    check: ({ findings, metrics }) => {
      assert.equal(findings[0].rule, 'process_died');
      assert.equal(metrics.sum('nodeprof_process_exits_total', { reason: 'error' }), 1);
    },
  },
  'a kill': {
    start: (t) => launch(t, 'idle'),
    act: (app) => app.kill('SIGKILL'),
    finds: (app) => [{ rule: 'process_died', pid: app.pid, signal: 'SIGKILL' }],
  },
  'a crash loop among children': acting('supervisingFailures', {
    target: withChildren,
    finds: () => [{ rule: 'process_died', severity: 'critical', count: 5, restarts: 4, status: 3, text: /crash loop/ }],
    check: (result) => expectCrashLoop(result, 'error'),
  }),
  'a service that dies in its first half second': acting('supervisingFailures', {
    target: (app, t) => ['--cgroup', unifiedGroup(t, app.pid).name],
    finds: () => [{ rule: 'process_died', severity: 'critical', count: 5, restarts: 4, unwatched: true }],
    check: (result) => expectCrashLoop(result, 'error'),
  }),
  'a worker that is restarted after status 0': acting('supervisingQuietExits', {
    target: withChildren,
    finds: () => [{ rule: 'process_died', severity: 'critical', restarts: 4, status: 0, text: /crash loop/ }],
    check: (result) => expectCrashLoop(result, 'ok'),
  }),
  'a CPU quota': {
    async start(t) {
      const app = await launch(t, 'busy');
      return Object.assign(app, { group: limitCpu(t, app.pid, 0.2) });
    },
    act: (app) => app.ask(),
    finds: ({ pid }) => [
      { rule: 'cpu_throttled', pid, quota_cores: 0.2, text: /quota of 0\.2 CPU/ },
      { rule: 'stall', pid, text: /on CPU in burn [^]*used up its quota of 0\.2 CPU/ },
    ],
    never: /host is busy/,
    check: ({ metrics }, app) => assert.equal(metrics.sum('nodeprof_cpu_throttled_periods_total'), app.group.throttledPeriods()),
  },
  'a busy host': {
    async start(t) {
      const cpu = fs.readFileSync('/proc/self/status', 'utf8').match(/Cpus_allowed_list:\s*(\d+)/)[1];
      return Object.assign(await launchThrough(t, `exec taskset -c ${cpu} "$@"`, 'busy'), { cpu });
    },
    async act(app, t) {
      const hogs = [1, 2].map(() => favour(start(t, 'taskset', ['-c', app.cpu, 'sh', '-c', 'while :; do :; done'])));
      app.truth = await app.ask();
      await Promise.all(hogs.map((hog) => hog.kill()));
    },
    finds: ({ pid }) => [
      { rule: 'busy_host', pid },
      { rule: 'stall', pid, cause: 'starved', text: /on CPU in burn [^]*of that, .* on CPU, .* waiting for a CPU/ },
    ],
    never: /quota/,
    check({ findings }, app) {
      const stall = findings.find(({ rule }) => rule === 'stall');
      // The process's own figure includes its compiler's threads, and steal time is in ours.
      assertNear(stall.cpu_seconds, app.truth.cpuSeconds, 0.1 * stall.longest_seconds, 'time on CPU');
    },
  },
  'a descriptor leak': {
    start: (t) => launchThrough(t, 'exec prlimit --nofile=200 "$@"', 'leakingDescriptors'),
    act: (app) => app.ask(),
    finds: ({ pid }) => [{ rule: 'descriptors', severity: 'critical', pid, out_of: 200 }],
    check: ({ findings }, app) => assert.equal(findings[0].last_reading, fs.readdirSync(`/proc/${app.pid}/fd`).length),
  },
  'output into a pipe that nobody reads': {
    start: (t) => launchThrough(t, 'exec "$@" 2> >(sleep 60)', 'logging'),
    act: (app) => app.ask(),
    finds: ({ pid }) => [{ rule: 'output_backlog', pid, stream: 'stderr' }],
  },
  'output into a socket that nobody reads': acting('logging', {
    act: (app) => (app.child.stderr.pause(), app.ask().finally(() => (app.resume = () => app.child.stderr.resume()))),
    finds: ({ pid }) => [{ rule: 'output_backlog', pid, stream: 'stderr' }],
    check: (result, app) => app.resume(),
  }),
  SIGSTOP: {
    start: (t) => launch(t, 'idle'),
    async act(app) {
      app.child.kill('SIGSTOP');
      await sleep(700);
      app.child.kill('SIGCONT');
      await sleep(100);
    },
    finds: ({ pid }) => [{ rule: 'stopped', pid, count: 1, cause: 'stopped', ongoing: undefined }],
    never: /synchronous|blocked/,
  },
  'a cgroup that was frozen before attach': {
    async start(t) {
      const app = await launch(t, 'pool');
      const group = unifiedGroup(t, app.pid);
      group.set('cgroup.freeze', 1);
      await until(() => group.get('cgroup.events').includes('frozen 1'), 'it to freeze');
      return app;
    },
    act: () => sleep(500),
    finds: ({ pid }) => [{ rule: 'stopped', pid, count: 1, ongoing: true }],
    never: /synchronous|blocked|worker/,
  },
  'a failing service beside a busier one': {
    start: (t) => Promise.all([launchAs(t, 'billing', 'failingServer'), launchAs(t, 'shop', 'server')]),
    target: pidsOf,
    act: ([billing, shop]) => Promise.all([ask(billing, 10, 10), ask(shop, 1500)]),
    finds: () => [
      { rule: 'failed_requests', severity: 'critical', service: 'billing', route: '/health', count: 10, out_of: 10 },
      { rule: 'slow_route', service: 'billing', route: '/health', text: /^billing: GET \/health is slow/ },
    ],
    never: /shop: GET/,
    check: ({ stdout }) => assert.match(stdout, /^ +1,500 .* shop: GET \/health 200$/m),
  },
  'workers that collect garbage': {
    start: (t) => launch(t, 'collectingWorkers'),
    act: async (app) => (app.truth = await app.ask()),
    finds: ({ pid }) => ['worker-1', 'worker-2'].map((thread) => ({ rule: 'gc', pid, thread })),
    check({ findings }, app) {
      const measured = findings.filter(({ rule }) => rule === 'gc').map((each) => each.total_seconds * 1000).sort((a, b) => a - b);
      const truths = app.truth.map(({ inGc }) => inGc).sort((a, b) => a - b);
      assert.equal(measured.length, 2);
      // A call of gc() also finishes the last sweep, before the pause begins.
      measured.forEach((ms, i) => assert.ok(ms <= truths[i] * 1.02 && ms > truths[i] / 2, `${measured} of ${truths}`));
    },
  },
  'a process that collects garbage among idle ones': {
    start: (t) => Promise.all(['collecting', 'idle', 'idle', 'idle', 'idle', 'idle'].map((name) => launch(t, name))),
    target: pidsOf,
    act: ([app]) => app.ask(),
    finds: ([{ pid }]) => [{ rule: 'gc', pid, thread: 'main', text: new RegExp(`\\(pid ${pid}\\): Garbage`) }],
  },
  'stalls with no dominant function': acting('queries', {
    finds: ({ pid }) => [{ rule: 'stall', pid, common_caller: true, text: /in many functions, \d+% of it under runQuery / }],
    never: /resolver\d/,
    check({ events }) {
      const blamed = events.filter((event) => event.duration_seconds > 0.3).map(({ stack }) => stack[0].function);
      assert.deepEqual(blamed, Array(5).fill('runQuery'));
    },
  }),
  'a worker that serves requests and blocks': serving('workerServer', 3, {
    finds: ({ pid }) => [{ rule: 'stall', pid, thread: 'worker-1', count: 3, text: /synchronous call in blockInWorker/ }],
  }),
  'a saturated server': serving('busyServer', 0, {
    act: (app) => ask(app, 1000, 60),
    finds: ({ pid }) => [{ rule: 'saturated', severity: 'warning', pid, text: /add processes/ }],
  }),
  'clients that give up': serving('hangingServer', 0, {
    act: (app) => Promise.allSettled(Array.from({ length: 6 }, () =>
      request({ port: app.ready.port, path: '/checkout', signal: AbortSignal.timeout(300) }))).then(() => app.ask()),
    finds: () => [{ rule: 'unanswered_requests', severity: 'critical', route: '/checkout', count: 6, out_of: 6 }],
  }),
  'requests that hang': serving('hangingServer', 0, {
    act(app) {
      for (let i = 0; i < 3; i++) request({ port: app.ready.port, path: '/checkout' }).catch(() => {});
      return sleep(2500);
    },
    finds: ({ pid }) => [{ rule: 'unanswered_requests', pid, route: '/checkout', waiting_count: 3, text: /still waiting/ }],
  }),
  'an upstream that is down': acting('callingNobody', {
    finds: () => [{ rule: 'failed_calls', severity: 'critical', error_type: 'ECONNREFUSED', count: 10, out_of: 10 }],
  }),
  'code that cannot be named': acting('tool', {
    args: ['--symbols', 'perf-map'],
    finds: ({ pid }) => [{ rule: 'not_measured', severity: 'warning', missing: 'names', pid, text: /doctor/ }],
  }),
  'a hook that is down': acting('idle', {
    target: withChildren,
    args: ['-e', '+func:no_such_function'],
    act: () => sleep(100),
    finds: () => [{ rule: 'not_measured', severity: 'warning', missing: 'event', event: 'func:no_such_function' }],
  }),
  'no process at all': {
    start: () => null,
    target: (none, t) => ['--cgroup', unifiedGroup(t).name],
    act: () => sleep(100),
    finds: () => [{ rule: 'not_measured', severity: 'warning', missing: 'range' }],
  },

  'an idle process': acting('idle', {
    act: () => sleep(1200),
    check({ stdout }) {
      assert.match(stdout, /Nothing stands out in what was measured\.\n\n/);
      assert.doesNotMatch(stdout, /Hottest/);
    },
  }),
  'a server under light load, within its quota': serving('server', 300, {
    async start(t) {
      const app = await launch(t, 'server');
      limitCpu(t, app.pid, 8);
      await ask(app, 10);
      return app;
    },
    check: ({ metrics }) => assert.equal(metrics.sum('nodeprof_cpu_quota_cores'), 8),
  }),
  'an orderly end': {
    start: (t) => launch(t, 'ending'),
    act: (app) => (app.send(), app.wait()),
    check: ({ findings }) => assert.match(findings[0].text, /exited with status 0/),
  },
  'a pool that waits in Atomics.wait': acting('pool', {
    check({ events, metrics }) {
      assert.deepEqual(events, []);
      assert.ok(metrics.sum('nodejs_eventloop_utilization_ratio', { thread: 'worker-1' }) < 0.1);
      assert.equal(metrics.sum('nodeprof_eventloop_blocked_seconds'), 0);
    },
  }),
  'a worker for each job': serving('jobServer', 3, {
    // The jobs take over 250 ms with their workers' start.
    allows: ['slow_route'],
    check: ({ metrics }) => assert.ok(metrics.sum('nodeprof_eventloop_stalls_total', { cause: 'cpu' }) >= 3),
  }),
  'a process for each job': serving('forkingServer', 4, {
    target: withChildren,
    allows: ['slow_route'],
    check: ({ metrics }) => assert.equal(metrics.sum('nodeprof_process_restarts_total'), 0),
  }),
  'the steps of a build': acting('buildSteps', {
    target: withChildren,
    check: ({ metrics }) => assert.equal(metrics.sum('nodeprof_process_restarts_total'), 0),
  }),
  'a tool that is busy': acting('tool', { never: /add processes/ }),
};

const fits = (finding, wanted) => Object.entries(wanted).every(([key, value]) =>
  (value instanceof RegExp ? value.test(finding[key]) : finding[key] === value));

const readJson = (file) => JSON.parse(fs.readFileSync(file, 'utf8'));

for (const [name, scenario] of Object.entries(SCENARIOS)) {
  test(`${scenario.finds ? 'incident' : 'healthy'}: ${name}`, async (t) => {
    const app = await scenario.start(t);
    const target = scenario.target?.(app, t) ?? app;
    const nodeprof = await attach(t, target, scenario.args, { outputs: ['json', 'nodeprof', 'prom', 'jsonl'] });
    // It must keep up with processes that live for a tenth of a second.
    favour(nodeprof);
    await scenario.act(app, t);
    const hasEnded = Boolean(app?.child) && (app.child.exitCode ?? app.child.signalCode) !== null;
    const result = await (hasEnded ? nodeprof.finish() : nodeprof.stop());
    const { findings } = readJson(result.file('json'));
    const said = `${JSON.stringify(findings.map((each) => ({ ...each, stack: undefined })), null, 1)}\n${result.stdout}`;

    if (scenario.finds) {
      for (const wanted of scenario.finds(app)) assert.ok(findings.some((each) => fits(each, wanted)), `no ${wanted.rule} in ${said}`);
      assert.doesNotMatch(result.stdout, /Nothing stands out/);
    } else {
      const warnings = findings.filter(({ severity, rule }) => severity !== 'notice' && !scenario.allows?.includes(rule));
      assert.deepEqual(warnings, [], said);
    }
    if (scenario.never) for (const { text } of findings) assert.doesNotMatch(text, scenario.never);
    if (findings.length) assert.ok(result.stdout.includes(findings[0].text), said);
    scenario.check?.({ ...result, findings }, app);

    const again = await run(t, ['report', result.file('nodeprof'), '-o', result.file('again.json')]);
    assert.equal(again.status, 0, again.stderr);
    assert.deepEqual(readJson(result.file('again.json')), readJson(result.file('json')));
  });
}
