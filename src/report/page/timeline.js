// The timeline: stalls above the lanes, and choosing a time by dragging.
import { byId, freshCanvas, showTooltip, themeColour } from './dom.js';
import { timelineLanes } from './lanes.js';
import { chosenRange, isStallChosen } from './selection.js';
import { showStall, stallTitle } from './stalls.js';
import { WHOLE_TIME, lastResult, stateOf, update } from './state.js';
import { clockText } from './words.js';

const GUTTER = 150;
const LANE = 30;
const AXIS = 20;
const CLICK_SLOP = 4;
const AXIS_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 86400];

/**
 * @type {{recording: import('./data.js').Recording, lanes: import('./lanes.js').Lane[],
 *   stalls: import('./data.js').Stall[]}}
 */
let charted;
const lastCharted = lastResult();
/** @type {number | null} */
let dragStart = null;

const plotWidth = () => byId('timeline').clientWidth - GUTTER;
/** @param {number} time */
const xOfTime = (time) => GUTTER + Math.max(0, Math.min(1, time / charted.recording.duration)) * plotWidth();
/** @param {number} x */
const timeOfX = (x) => Math.max(0, Math.min(1, (x - GUTTER) / plotWidth())) * charted.recording.duration;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} bottom
 * @param {string} title
 * @param {string} scale
 */
function drawLaneFrame(pen, bottom, title, scale) {
  pen.fillStyle = themeColour('rule');
  pen.fillRect(0, bottom, GUTTER + plotWidth(), 1);
  pen.fillStyle = themeColour('ink');
  pen.fillText(title, 0, bottom - LANE / 2);
  pen.fillStyle = themeColour('faint');
  pen.fillText(scale, GUTTER - 8 - pen.measureText(scale).width, bottom - LANE / 2);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} top
 */
function drawTimeAxis(pen, top) {
  const { start, duration } = charted.recording;
  const step = 1000 * (AXIS_STEPS.find((s) => (s * 1000 * plotWidth()) / duration > 90) ?? 604800);
  pen.fillStyle = themeColour('faint');
  for (let time = step - (start % step); time < duration; time += step) {
    const label = step < 86400e3 ? clockText(start + time) : new Date(start + time).toLocaleDateString();
    pen.fillRect(xOfTime(time), top, 1, 5);
    if (xOfTime(time) < GUTTER + plotWidth() - 60) pen.fillText(label, xOfTime(time) + 4, top + 11);
  }
}

/** @param {{from: number, to: number} | null} range */
function drawTimeline(range) {
  const { lanes, stalls } = charted;
  const height = (lanes.length + Math.sign(stalls.length)) * LANE;
  const { pen } = freshCanvas('timeline', height + AXIS);
  let bottom = 0;
  if (stalls.length) {
    drawLaneFrame(pen, (bottom += LANE), 'Stalls', String(stalls.length));
    const colours = [themeColour('critical'), themeColour('faint')];
    for (const { time, duration, saturated } of stalls) {
      const margin = saturated ? 11 : 5;
      pen.fillStyle = colours[Number(saturated)];
      pen.fillRect(xOfTime(time), margin, Math.max(2, xOfTime(time + duration) - xOfTime(time)), LANE - 2 * margin);
    }
  }
  for (const { title, bars, step, top, colour, format } of lanes) {
    drawLaneFrame(pen, (bottom += LANE), title, format(top));
    pen.fillStyle = themeColour(colour);
    for (const { time, value } of bars) {
      const left = Math.round(xOfTime(time));
      const barHeight = value > 0 ? Math.max(1, (value / top) * (LANE - 4)) : 0;
      pen.fillRect(left, bottom - barHeight, Math.max(1, Math.round(xOfTime(time + step)) - left), barHeight);
    }
  }
  drawTimeAxis(pen, height);
  if (!range) return;
  const [left, right] = [xOfTime(range.from), xOfTime(range.to)];
  pen.fillStyle = themeColour('paper');
  pen.globalAlpha = 0.65;
  pen.fillRect(GUTTER, 0, left - GUTTER, height);
  pen.fillRect(right, 0, GUTTER + plotWidth() - right, height);
  pen.globalAlpha = 1;
  pen.strokeStyle = themeColour('accent');
  pen.strokeRect(left, 0.5, right - left, height);
}

/** @param {MouseEvent} event */
function stallAt({ offsetX, offsetY }) {
  /** @param {number} slop */
  const within = (slop) => charted.stalls.find(({ time, duration }) =>
    offsetX >= xOfTime(time) - slop && offsetX <= xOfTime(time + duration) + slop);
  return offsetY < LANE ? within(0) ?? within(CLICK_SLOP) : undefined;
}

/** @param {MouseEvent} event */
function timelineTooltip(event) {
  const stall = stallAt(event);
  const time = timeOfX(event.offsetX);
  byId('timeline').style.cursor = stall ? 'pointer' : '';
  if (stall) return `${stallTitle(charted.recording, stall)}\n${stall.text}`;
  const readings = charted.lanes.flatMap(({ title, bars, step, format }) => {
    const bar = bars.find((each) => time >= each.time && time < each.time + step);
    return bar ? [`${title} ${format(bar.value)}`] : [];
  });
  return event.offsetX < GUTTER ? '' : [clockText(charted.recording.start + time, true), ...readings].join('\n');
}

/** @param {MouseEvent} event */
function draggedRange({ offsetX }) {
  if (dragStart === null || Math.abs(offsetX - dragStart) < CLICK_SLOP) return null;
  return { from: timeOfX(Math.min(dragStart, offsetX)), to: timeOfX(Math.max(dragStart, offsetX)) };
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
    const range = draggedRange(event);
    const stall = stallAt(event);
    dragStart = null;
    drawTimeline(chosenRange(recording));
    if (range) {
      update({ stall: '', from: (recording.start + range.from).toFixed(), to: (recording.start + range.to).toFixed() });
    } else if (stall) {
      showStall(recording, stall);
    } else {
      update(WHOLE_TIME);
    }
  });
  canvas.addEventListener('pointercancel', () => (dragStart = null));
  canvas.addEventListener('pointerleave', (event) => showTooltip(event, ''));
}

/** @param {import('./data.js').Recording} recording */
export function renderTimeline(recording) {
  lastCharted([recording, stateOf('pid', 'thread', 'route')], () => {
    const lanes = recording.duration ? timelineLanes(recording) : [];
    charted = { recording, lanes, stalls: recording.stalls.filter(isStallChosen) };
  });
  const isEmpty = !recording.duration || !(charted.lanes.length + charted.stalls.length);
  byId('timeline-section').hidden = isEmpty;
  if (!isEmpty) drawTimeline(chosenRange(recording));
}
