// A recording as src/report/html writes it, and as the page keeps it. Times are in milliseconds,
// and all but `start` count from the start of the range.
import { visibleText } from '../words.js';

/**
 * @typedef {{from: number, to: number}} Span
 * @typedef {{event: string, unit: string, period: number}} Profile
 * @typedef {{pid: number, service: string, version: string}} Process
 * @typedef {{pid: number, time: number, signal: string, status: number, isOutOfMemory: boolean}} Exit
 * @typedef {{pid: number, thread: string, time: number, rank: number, className: string, heldBy: string,
 *   objects: number, bytes: number, growth: number, growthTime: number}} Holder one row of a census;
 *   `growth` is in objects, and unknown where `growthTime` is 0
 * @typedef {{pid: number, time: number, duration: number,
 *   parts: {name: string, isPackage: boolean, duration: number}[]}} Startup a command's, until it listened
 * @typedef {{severity: string, rule?: string, lines: string[], stack: number, service?: string,
 *   pid?: number, thread?: string, route?: string, event?: string}} Finding
 * @typedef {{name: string, labels: Record<string, string>, hasFailed?: boolean, value?: number, sum?: number, max?: number,
 *   buckets?: [bucket: number, count: number][]}} Series
 * @typedef {{time: number, duration: number, pid: number, thread: string, route: string,
 *   isJob: boolean}} StallHead `isJob` marks a worker's computation, for which nothing waited
 * @typedef {StallHead & {cause: string, saturated: boolean, unfinished: boolean, text: string,
 *   stack: number, parts: [cause: string, words: string, duration: number][], delayedCount: number,
 *   delayed: [route: string, wait: number][]}} Stall
 * @typedef {StallHead & {count: number}} StallGroup shorter stalls, summed for one step of time
 * @typedef {{name: string, file: string, line: number, origin: number, isScript: boolean,
 *   isPlumbing: boolean, isMarker: boolean, key: string}} Fn `key` is the same in any recording. A marker
 *   is no code: it ends a stack with an error's class, a statement, or what was waited for.
 *
 * @typedef {object} Written
 * @property {number} version
 * @property {number} start Unix time; 0 where unknown
 * @property {number} duration of the range, gaps included
 * @property {Process[]} processes
 * @property {[pid: number, from: number, to: number][]} watches when each process was watched
 * @property {(Span & {isDropped: boolean, segments: number})[]} losses of history; or else unreadable
 * @property {Exit[]} exits
 * @property {Holder[]} holders
 * @property {Startup[]} startups
 * @property {Profile[]} profiles
 * @property {[name: string, file: string, line: number, origin: number, isMarker?: boolean][]} functions
 * @property {Record<'fn' | 'line' | 'tier' | 'awaiting', number[]>} locations
 * @property {Record<'back' | 'location', number[]>} nodes from stack 1 on; the caller is `back` ids earlier
 * @property {Record<'profile' | 'pid' | 'thread' | 'route' | 'stack' | 'weight', number[]>} samples
 * @property {Record<number, string>} labels of threads and routes
 * @property {Record<'gap' | 'sample' | 'weight', number[]>} ticks `gap` is microseconds since the last
 * @property {number[]} bounds the upper one of each bucket
 * @property {Series[]} series
 * @property {number} step of the points; 0 where there are none
 * @property {number} firstStep the time at which step 0 begins
 * @property {Record<'step' | 'series' | 'bucket' | 'value' | 'count' | 'max', number[]>} points
 * @property {boolean} hasBucketPoints false where the histograms' points were too many to send
 * @property {{service: string, route: string, steps: Record<'step' | 'count' | 'failed' | 'p99', number[]>}[]} traffic
 *   requests by step: each service's under the route "", and each route's unless they were too many
 * @property {Stall[]} stalls
 * @property {StallGroup[]} stallGroups those that `stalls` has no room for
 * @property {Finding[]} findings
 * @property {string[]} notes
 * @property {string} footer
 *
 * @typedef {ReturnType<typeof readRecording>} Recording
 */

export const METRICS = {
  requests: 'http_server_request_duration_seconds',
  answered: 'nodeprof_http_server_answered_total',
  rpcServed: 'rpc_server_call_duration_seconds',
  statements: 'nodeprof_db_statement_duration_seconds',
  sampledCalls: 'nodeprof_db_sampled_calls_total',
  unanswered: 'nodeprof_http_server_unanswered_total',
  awaitWatched: 'nodeprof_await_watched_seconds_total',
  errors: 'nodeprof_errors_total',
  failedCalls: 'nodeprof_client_failures_total',
  gcPauses: 'nodejs_gc_duration_seconds',
  gcTime: 'nodeprof_gc_pause_seconds_total',
  loopBusy: 'nodejs_eventloop_utilization_ratio',
  loopTurns: 'nodeprof_eventloop_block_seconds',
  loopLag: 'nodejs_eventloop_lag_seconds',
  heap: 'nodejs_heap_size_used_bytes',
  heapAlive: 'nodeprof_heap_live_bytes',
  heapLimit: 'nodeprof_heap_old_limit_bytes',
  heapSpaces: 'nodejs_heap_space_size_used_bytes',
  buffers: 'nodejs_external_memory_bytes',
  handles: 'nodejs_active_handles',
  memoryLimit: 'nodeprof_memory_limit_bytes',
  memory: 'process_resident_memory_bytes',
  processCpu: 'process_cpu_seconds_total',
  serviceCpu: 'nodeprof_target_cpu_seconds_total',
};

const DATA_VERSION = 3;
export const ORIGINS = ['Your code', 'Dependencies', 'Node', 'Native', 'GC', 'Kernel', 'Other'];
export const [APPLICATION, NODE, NATIVE, GC, OTHER] = [0, 2, 3, 4, 6];
export const TIERS = ['', 'interpreter', 'sparkplug', 'maglev', 'turbofan'];

// Frames that only carry a call from one place to another.
const PLUMBING = new RegExp([
  '^(Builtins_|Builtin: ?)(JS(Entry|Construct|RunMicrotasks|BuiltinsConstruct)|Interpreter|Baseline)',
  '^(Builtins_|Builtin: ?)(CEntry|Call|Construct|Adaptor|ArgumentsAdaptor|RunMicrotasks|Resume)',
  '^(Builtins_|Builtin: ?)(AsyncFunctionAwait\\w*Closure|Promise\\w*Job|\\w+Handler$)',
  '^(Builtins_|Builtin: ?)(FunctionPrototype(Call|Apply)|ReflectApply)',
  '^BytecodeHandler:',
  '^v8::(Function::Call|internal::(Execution::|MicrotaskQueue::|Builtin_HandleApiCall))',
  '^v8::internal::(\\(anonymous namespace\\)::)?(Invoke|HandleApiCallHelper)',
  '^v8::internal::FunctionCallbackArguments::Call',
  '^node::(\\w+::)?(Internal)?(MakeCallback|CallbackScope::)',
  '^node::(Start|NodeMainInstance::Run|SpinEventLoop)',
  '^(_start|main|__libc_start\\w+|start_thread|(__GI_)?_*clone3?)$',
].join('|'));

/** @param {string} text */
function shortHash(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}

/**
 * @param {Written['functions'][0]} written
 * @returns {Fn}
 */
export function makeFunction([name, file, line, origin, isMarker = false]) {
  return {
    name: visibleText(name),
    file: visibleText(file),
    line,
    origin,
    isScript: origin <= NODE,
    isPlumbing: origin === NATIVE && PLUMBING.test(name),
    isMarker,
    key: shortHash(`${name} ${file}:${line} ${origin}`),
  };
}

/** @param {Written} written */
export function readRecording(written) {
  if (written.version !== DATA_VERSION) {
    throw new Error('This data is from another version of nodeprof. Reload the page.');
  }
  const fns = written.functions.map(makeFunction);
  const stackCount = written.nodes.back.length + 1;
  // By stack. Stack 0 is the empty one, and a caller always comes before its callees.
  const [callerOf, fnOf, locationOf, scriptOf] = [0, 0, 0, 0].map(() => new Int32Array(stackCount));
  for (let stack = 1; stack < stackCount; stack++) {
    callerOf[stack] = stack - written.nodes.back[stack - 1];
    locationOf[stack] = written.nodes.location[stack - 1];
    fnOf[stack] = written.locations.fn[locationOf[stack]];
    scriptOf[stack] = fns[fnOf[stack]].isScript ? stack : scriptOf[callerOf[stack]];
  }

  let elapsed = 0;
  const tickTimes = Float64Array.from(written.ticks.gap, (gap) => (elapsed += gap) / 1000);
  const totals = written.profiles.map(() => 0);
  const timedTotals = [...totals];
  const { profile, weight } = written.samples;
  weight.forEach((amount, i) => (totals[profile[i]] += amount));
  written.ticks.sample.forEach((sample, i) => (timedTotals[profile[sample]] += written.ticks.weight[i]));

  written.stalls.sort((a, b) => a.time - b.time);
  const pointTimes = Float64Array.from(written.points.step, (step) => written.firstStep + step * written.step);
  const processOf = new Map(written.processes.map((process) => [process.pid, process]));
  const services = [...new Set(written.processes.map(({ service }) => service))].filter(Boolean).sort();

  // `scriptOf` is the part of a stack that ends in its innermost JavaScript frame.
  return {
    ...written, fns, callerOf, fnOf, locationOf, scriptOf, tickTimes, totals, timedTotals, pointTimes, processOf, services,
  };
}

/**
 * @param {Recording} recording
 * @param {number} pid
 */
export const serviceOf = ({ processOf }, pid) => processOf.get(pid)?.service ?? '';

/**
 * As a sample or a stall spells it: "GET /users/:id". "" for a series of no route.
 * @param {Series} series
 */
export function routeOf({ name, labels }) {
  if (name === METRICS.rpcServed) return `POST /${labels.rpc_method}`;
  return labels.http_route ? `${labels.http_request_method} ${labels.http_route}` : '';
}

/**
 * How many durations a histogram's series holds.
 * @param {Series} series
 */
export const countOf = ({ buckets = [] }) => buckets.reduce((sum, [, count]) => sum + count, 0);

/**
 * Of a series of one process's answers.
 * @param {Series} series
 */
export const isServerError = ({ labels }) => labels.status_class === '5xx';

/**
 * The CPU profile, and how many milliseconds one unit of its weight is. Null where that is unknown.
 * @param {Recording} recording
 */
export function cpuProfile({ profiles }) {
  const index = profiles.findIndex(({ event }) => event === 'cpu');
  const ms = profiles[index]?.unit === 'microseconds' ? 0.001 : profiles[index]?.period;
  return ms ? { index, ms } : null;
}

/**
 * -1 where the recording has no such stacks.
 * @param {Recording} recording
 * @param {string} wanted an event
 */
export const profileOf = ({ profiles }, wanted) => profiles.findIndex(({ event }) => event === wanted);

/**
 * Whether the stack's innermost frame is suspended at an await, and so was not running.
 * @param {Recording} recording
 * @param {number} stack
 */
export const isAwaiting = ({ locations, locationOf }, stack) => Boolean(locations.awaiting[locationOf[stack]]);

/**
 * The line that the stack's innermost frame had reached, or 0.
 * @param {Recording} recording
 * @param {number} stack
 */
export const lineOf = ({ locations, locationOf }, stack) => locations.line[locationOf[stack]];

/**
 * The share of a profile's weight whose time is known.
 * @param {Recording} recording
 * @param {number} profile
 */
export const timedShare = ({ totals, timedTotals }, profile) => (totals[profile] ? timedTotals[profile] / totals[profile] : 1);
