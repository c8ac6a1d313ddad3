// A recording as html_data.c writes it, and as the page keeps it. Times are in milliseconds, and
// all but `start` count from the recording's start.
import { visibleText } from './words.js';

/**
 * @typedef {{event: string, unit: string, period: number}} Profile
 * @typedef {{severity: string, stack: number, lines: string[]}} Finding
 * @typedef {{name: string, labels: Record<string, string>, sum?: number, max?: number,
 *   buckets?: [bucket: number, count: number][]}} Series
 * @typedef {{time: number, duration: number, pid: number, thread: string, cause: string,
 *   saturated: boolean, unfinished: boolean, text: string, stack: number, delayedCount: number,
 *   delayed: [route: string, wait: number][]}} Stall
 * @typedef {{name: string, file: string, line: number, origin: number, isScript: boolean,
 *   isPlumbing: boolean, key: string}} Fn `key` is the same in any recording
 *
 * @typedef {object} Written
 * @property {number} version
 * @property {number} start Unix time; 0 where unknown
 * @property {number} duration
 * @property {{pid: number, service: string, version: string}[]} processes
 * @property {Profile[]} profiles
 * @property {[name: string, file: string, line: number, origin: number][]} functions
 * @property {Record<'fn' | 'line' | 'tier', number[]>} locations
 * @property {Record<'back' | 'location', number[]>} nodes from stack 1 on; the caller is `back` ids earlier
 * @property {Record<'profile' | 'pid' | 'thread' | 'route' | 'stack' | 'weight', number[]>} samples
 * @property {Record<number, string>} labels of threads and routes
 * @property {Record<'gap' | 'sample' | 'weight', number[]>} ticks `gap` is microseconds since the last
 * @property {number[]} bounds the upper one of each bucket
 * @property {Series[]} series
 * @property {number} step of the points; 0 where there are none
 * @property {Record<'time' | 'series' | 'bucket' | 'value' | 'count' | 'max', number[]>} points
 * @property {Stall[]} stalls
 * @property {Finding[]} findings
 * @property {string[]} notes
 * @property {string} footer
 *
 * @typedef {ReturnType<typeof readRecording>} Recording
 */

const DATA_VERSION = 1;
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
export function makeFunction([name, file, line, origin]) {
  return {
    name: visibleText(name),
    file: visibleText(file),
    line,
    origin,
    isScript: origin <= NODE,
    isPlumbing: origin === NATIVE && PLUMBING.test(name),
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

  // `scriptOf` is the part of a stack that ends in its innermost JavaScript frame.
  return { ...written, fns, callerOf, fnOf, locationOf, scriptOf, tickTimes, totals, timedTotals };
}
