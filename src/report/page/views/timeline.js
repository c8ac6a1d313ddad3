// The timeline: stalls and exits above the lanes, hatching where nothing was watched, and choosing
// a time by dragging.
import { chosenFilter, currentChoice, isProcessChosen, isStallChosen } from '../data/choice.js';
import { gapsBetween, watchedSpans } from '../data/coverage.js';
import { timelineLanes } from '../data/lanes.js';
import { serviceOf } from '../data/recording.js';
import { byId, freshCanvas, showTooltip, themeColour } from '../dom.js';
import { FILTERING, WHOLE_TIME, lastResult, stateOf, update } from '../state.js';
import { countText, exitText, momentText, visibleText } from '../words.js';
import { AXIS_HEIGHT, drawRange, drawTimeAxis, timeOnAxis, xOnAxis } from './axis.js';
import { chosenStalls, showStall, stallTitle } from './stalls.js';

/**
 * @typedef {import('../data/recording.js').Recording} Recording
 * @typedef {import('../data/recording.js').Span} Span
 * @typedef {CanvasRenderingContext2D} Pen
 */

const WIDE = { gutter: 150, lane: 28, caption: 0 };
// Without room for titles beside the lanes, each has its own above it.
const NARROW = { gutter: 0, lane: 40, caption: 15 };
const NARROW_BELOW = 560;
const CLICK_SLOP = 4;
const THINNEST_STALL = 3;
const HATCH_SPACING = 7;

/** @type {ReturnType<typeof chart>} */
let charted;
const lastCharted = lastResult();
let layout = { ...WIDE, width: 0 };
/** @type {number | null} */
let dragStart = null;

/** @param {Recording} recording */
function chart(recording) {
  const filter = chosenFilter(recording);
  const stalls = chosenStalls(recording);
  const groups = recording.stallGroups.filter((group) => isStallChosen(recording, filter, group));
  return {
    recording,
    stalls,
    groups,
    stallLanes: Math.sign(stalls.length + groups.length),
    exits: recording.exits.filter(({ pid }) => isProcessChosen(recording, filter, pid)),
    lanes: recording.duration ? timelineLanes(recording, filter) : [],
    gaps: gapsBetween(recording, watchedSpans(recording, filter)),
  };
}

const axis = () => ({ recording: charted.recording, gutter: layout.gutter, width: layout.width });
/** @param {number} time */
const xOfTime = (time) => xOnAxis(axis(), time);
/** @param {number} x */
const timeOfX = (x) => timeOnAxis(axis(), x);
const lanesHeight = () => Math.max(1, charted.stallLanes + Math.sign(charted.exits.length) + charted.lanes.length) * layout.lane;

/**
 * @param {Pen} pen
 * @param {number} bottom
 * @param {string} title
 * @param {string} scale
 */
function drawLaneFrame(pen, bottom, title, scale) {
  const { gutter, lane, caption, width } = layout;
  const middle = bottom - (caption ? lane - caption / 2 - 2 : lane / 2);
  pen.fillStyle = themeColour('rule');
  pen.fillRect(0, bottom, width, 1);
  pen.fillStyle = themeColour('ink');
  pen.fillText(title, 0, middle);
  pen.fillStyle = themeColour('faint');
  pen.fillText(scale, gutter ? gutter - 8 - pen.measureText(scale).width : pen.measureText(title).width + 8, middle);
}

/**
 * @param {Pen} pen
 * @param {number} bottom
 */
function drawStalls(pen, bottom) {
  const { stalls, groups } = charted;
  const room = layout.lane - layout.caption;
  const [critical, faint] = [themeColour('critical'), themeColour('faint')];
  /** @type {(stall: import('../data/recording.js').StallHead, length: number, margin: number) => void} */
  const draw = ({ time, isJob }, length, margin) => {
    pen.fillStyle = isJob ? faint : critical;
    const left = Math.min(xOfTime(time), layout.width - THINNEST_STALL);
    pen.fillRect(left, bottom - room + margin, Math.max(THINNEST_STALL, xOfTime(time + length) - left), room - 2 * margin);
  };
  const count = groups.reduce((sum, group) => sum + (group.isJob ? 0 : group.count), stalls.filter(({ isJob }) => !isJob).length);
  drawLaneFrame(pen, bottom, 'Stalls', countText(count));
  for (const stall of stalls) if (stall.isJob) draw(stall, stall.duration, 11);
  for (const group of groups) draw(group, 0, 10);
  for (const stall of stalls) if (!stall.isJob) draw(stall, stall.duration, stall.saturated ? 10 : 4);
}

/**
 * @param {Pen} pen
 * @param {number} bottom
 */
function drawExits(pen, bottom) {
  const [critical, faint] = [themeColour('critical'), themeColour('faint')];
  drawLaneFrame(pen, bottom, 'Exits', countText(charted.exits.length));
  for (const { time, signal, status, isOutOfMemory } of charted.exits) {
    pen.fillStyle = isOutOfMemory || status || !['', 'SIGTERM', 'SIGINT'].includes(signal) ? critical : faint;
    pen.beginPath();
    pen.arc(Math.min(xOfTime(time), layout.width - 4), bottom - (layout.lane - layout.caption) / 2, 4, 0, 2 * Math.PI);
    pen.fill();
  }
}

/**
 * @param {Pen} pen
 * @param {number} bottom
 * @param {import('../data/lanes.js').Lane} lane
 */
function drawLane(pen, bottom, { title, bars, step, top, colour, format }) {
  const [usual, critical] = [themeColour(colour), themeColour('critical')];
  /** @type {(time: number, value: number, fill: string, least: number) => void} */
  const draw = (time, value, fill, least) => {
    const left = Math.min(Math.round(xOfTime(time)), layout.width - 1);
    const height = value > 0 ? Math.max(least, (value / top) * (layout.lane - layout.caption - 4)) : 0;
    pen.fillStyle = fill;
    pen.fillRect(left, bottom - height, Math.max(1, Math.round(xOfTime(time + step)) - left), height);
  };
  drawLaneFrame(pen, bottom, title, format(top));
  for (const { time, value } of bars) draw(time, value, usual, 1);
  for (const { time, failed = 0 } of bars) draw(time, failed, critical, 3);
}

/**
 * Covers the bars too: a step that reaches into a gap says nothing of it.
 * @param {Pen} pen
 * @param {Span} gap
 * @param {Span} rows of pixels
 */
function drawGap(pen, gap, rows) {
  const [left, height] = [xOfTime(gap.from), rows.to - rows.from];
  const width = Math.max(1, xOfTime(gap.to) - left);
  pen.save();
  pen.beginPath();
  pen.rect(left, rows.from, width, height);
  pen.clip();
  pen.fillStyle = themeColour('panel');
  pen.fill();
  pen.beginPath();
  for (let x = left - height - ((left + rows.from) % HATCH_SPACING); x < left + width; x += HATCH_SPACING) {
    pen.moveTo(x, rows.to);
    pen.lineTo(x + height, rows.from);
  }
  pen.strokeStyle = themeColour('rule');
  pen.stroke();
  pen.restore();
}

/**
 * Why nothing is known of that time.
 * @param {number} time
 */
function gapText(time) {
  const loss = charted.recording.losses.find(({ from, to }) => time >= from && time <= to);
  return loss ? `history ${loss.isDropped ? 'dropped' : 'unreadable'}` : 'not watched';
}

/** @param {Pen} pen */
function drawGaps(pen) {
  const { lane, caption } = layout;
  const height = lanesHeight();
  // A stall may be known to span a gap, so its lane is left clear.
  const top = charted.stallLanes * lane;
  const rows = caption
    ? Array.from({ length: (height - top) / lane }, (_, i) => ({ from: top + i * lane + caption + 2, to: top + (i + 1) * lane }))
    : [{ from: top + Math.sign(top), to: height }];
  for (const gap of charted.gaps) {
    for (const row of rows) drawGap(pen, gap, row);
    const [label, left, right] = ['no data', xOfTime(gap.from), xOfTime(gap.to)];
    const room = right - left - pen.measureText(label).width;
    pen.fillStyle = themeColour('faint');
    if (room > 8 && height > top) pen.fillText(label, left + room / 2, (rows[0].from + rows[0].to) / 2);
  }
}

/** @param {Span | null} range */
function drawTimeline(range) {
  const { clientWidth: width } = byId('timeline');
  layout = { ...(width < NARROW_BELOW ? NARROW : WIDE), width };
  const height = lanesHeight();
  const pen = freshCanvas('timeline', height + AXIS_HEIGHT);
  let bottom = charted.stallLanes * layout.lane;
  if (charted.stallLanes) drawStalls(pen, bottom);
  const exitsBottom = charted.exits.length && (bottom += layout.lane);
  for (const lane of charted.lanes) drawLane(pen, (bottom += layout.lane), lane);
  drawGaps(pen);
  if (exitsBottom) drawExits(pen, exitsBottom);
  drawTimeAxis(pen, axis(), height);
  if (range) drawRange(pen, axis(), height, range);
}

/**
 * Of stalls that are drawn over each other, the one that began last, so that each can be reached.
 * @param {MouseEvent} event
 */
function stallAt({ offsetX, offsetY }) {
  /** @param {number} slop */
  const within = (slop) => charted.stalls
    .filter(({ time, duration }) => offsetX >= xOfTime(time) - slop && offsetX <= xOfTime(time + duration) + slop)
    .sort((a, b) => Number(b.isJob) - Number(a.isJob)).pop();
  return offsetY < layout.lane ? within(0) ?? within(CLICK_SLOP) : undefined;
}

/** @param {MouseEvent} event */
function timelineTooltip(event) {
  const { recording, lanes, gaps, exits } = charted;
  const stall = stallAt(event);
  byId('timeline').style.cursor = stall ? 'pointer' : '';
  if (stall) return `${stallTitle(recording, stall)}\n${stall.text}`;
  if (event.offsetX < layout.gutter) return '';

  const time = timeOfX(event.offsetX);
  const ended = exits.filter((exit) => Math.abs(xOfTime(exit.time) - event.offsetX) <= CLICK_SLOP).slice(-3)
    .map((exit) => `${visibleText(serviceOf(recording, exit.pid))} ${exit.pid} ended: ${exitText(exit)}`);
  const gap = gaps.find(({ from, to }) => time >= from && time <= to);
  const readings = gap ? [`No data: ${gapText(time)}`] : lanes.flatMap(({ title, bars, step, format }) => {
    const bar = bars.find((each) => time >= each.time && time < each.time + step);
    return bar ? [`${title} ${format(bar.value)}${bar.note ? ` (${bar.note})` : ''}`] : [];
  });
  return [momentText(recording, time, recording.duration < 600e3), ...ended, ...readings].join('\n');
}

/** @param {MouseEvent} event */
function draggedRange({ offsetX }) {
  if (dragStart === null || Math.abs(offsetX - dragStart) < CLICK_SLOP) return null;
  const range = { from: timeOfX(Math.min(dragStart, offsetX)), to: timeOfX(Math.max(dragStart, offsetX)) };
  return range.from < range.to ? range : null;
}

function endDrag() {
  dragStart = null;
  drawTimeline(currentChoice(charted.recording).range);
}

export function listenToTimeline() {
  const canvas = byId('timeline');
  canvas.addEventListener('pointerdown', (event) => {
    if (event.button) return;
    dragStart = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener('pointermove', (event) => {
    const range = draggedRange(event);
    if (range) drawTimeline(range);
    showTooltip(event, range ? '' : timelineTooltip(event));
  });
  canvas.addEventListener('pointerup', (event) => {
    if (dragStart === null) return;
    const { recording } = charted;
    const [range, stall] = [draggedRange(event), stallAt(event)];
    endDrag();
    if (range) {
      const [from, to] = [range.from, range.to].map((time) => (recording.start + time).toFixed());
      update({ stall: '', from, to, zoom: '', fn: '' });
    } else if (stall) {
      showStall(recording, stall);
    } else {
      update(WHOLE_TIME);
    }
  });
  canvas.addEventListener('pointercancel', endDrag);
  canvas.addEventListener('pointerleave', (event) => showTooltip(event, ''));
}

/** @param {import('../data/selection.js').Selection} selection */
export function renderTimeline({ recording, choice }) {
  charted = lastCharted([recording, stateOf(...FILTERING)], () => chart(recording));
  const isEmpty = !recording.duration || !(charted.lanes.length + charted.stallLanes + charted.gaps.length);
  byId('timeline-section').hidden = isEmpty;
  if (!isEmpty) drawTimeline(choice.range);
}
