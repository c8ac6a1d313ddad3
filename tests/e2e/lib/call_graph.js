// Judges stacks by the call graph that tests/fixtures/names/graph.js declares in its comments.
'use strict';

const fs = require('node:fs');
const { fixture } = require('./process');

const GRAPH = fixture('names/graph.js');

// By line: { name, callers, isBrief }.
const declared = new Map(fs.readFileSync(GRAPH, 'utf8').split('\n').flatMap((text, index) => {
  const [, name, arrow, callers] = text.match(/\{ \/\/ (.+) (<-|<~) (.+)$/) ?? [];
  return name ? [[index + 1, { name, callers: callers.split(', '), isBrief: arrow === '<~' }]] : [];
}));

function javaScriptFrames(stack) {
  return stack.frames.flatMap((frame) => {
    const [, name, file, line] = frame.match(/^(.*?) ([/<n].*):(\d+)_\[[ji]\]$/) ?? [];
    return name ? [{ name, file, line: Number(line) }] : [];
  });
}

// Inlined frames are missing where V8 keeps no record of them, so any ancestor will do.
function descendsFrom(name, ancestor) {
  const { callers = [] } = [...declared.values()].find((entry) => entry.name === name) ?? {};
  return callers.some((caller) => caller === ancestor || descendsFrom(caller, ancestor));
}

function isRightChurn(frame, caller, thread) {
  const n = Number(frame.file.match(/\d+/)[0]);
  const lines = { [`inner${n}`]: n % 50 + 2, [`outer${n}`]: n % 50 + 3 };
  const isCalledRightly = !caller?.file.startsWith('/churn/') || caller.file === frame.file;
  const isInPlace = frame.name === '(anonymous)' ? [1, n % 50 + 1].includes(frame.line) : lines[frame.name] === frame.line;
  return isInPlace && isCalledRightly && (n < 1e6) === (thread === 'main');
}

function isRight(frame, caller, thread) {
  if (frame.file.startsWith('/churn/')) return isRightChurn(frame, caller, thread);
  if (frame.file !== GRAPH) return true;
  // The module's own top level, which only Node's loader calls.
  if (frame.line === 1) return frame.name === '(anonymous)' && caller?.file !== GRAPH;
  return declared.get(frame.line)?.name === frame.name &&
    (caller?.file !== GRAPH || descendsFrom(frame.name, caller.name));
}

// The stacks that the workload cannot have had, as text.
const impossibleStacks = (stacks) => stacks
  .filter((stack) => !javaScriptFrames(stack).every((frame, i, all) => isRight(frame, all[i - 1], stack.frames[0])))
  .map((stack) => stack.frames.join(';'));

// Of the frames that are JavaScript or have no name at all.
function namedShare(stacks) {
  let named = 0;
  let unknown = 0;
  for (const stack of stacks) {
    named += stack.weight * javaScriptFrames(stack).length;
    unknown += stack.weight * stack.frames.filter((frame) => frame === '[unknown]').length;
  }
  return named / (named + unknown);
}

module.exports = { GRAPH, declared, impossibleStacks, javaScriptFrames, namedShare };
