// The stacks that the reader's choices leave.
import { currentChoice, sampleFilter } from './choice.js';
import { timedShare } from './recording.js';

/**
 * @typedef {import('./recording.js').Recording} Recording
 * @typedef {ReturnType<typeof selectSamples>} Selection
 */

/**
 * What each sample weighs within `choice`.
 * @param {Recording} recording
 * @param {import('./choice.js').Choice} choice
 */
export function chosenWeights(recording, choice) {
  const { samples, ticks, tickTimes } = recording;
  const { profile, range } = choice;
  const isChosen = sampleFilter(recording, choice, profile);
  const weights = new Float64Array(samples.weight.length);
  if (range && timedShare(recording, profile)) {
    ticks.sample.forEach((sample, i) => {
      const isWithin = tickTimes[i] >= range.from && tickTimes[i] <= range.to;
      if (isWithin && isChosen(sample)) weights[sample] += ticks.weight[i];
    });
  } else {
    samples.weight.forEach((weight, i) => (weights[i] = isChosen(i) ? weight : 0));
  }
  return weights;
}

/** @param {Recording} recording */
export function selectSamples(recording) {
  const choice = currentChoice(recording);
  const weights = chosenWeights(recording, choice);
  const stackWeights = new Float64Array(recording.callerOf.length);
  weights.forEach((weight, i) => (stackWeights[recording.samples.stack[i]] += weight));
  return {
    recording,
    choice,
    profile: recording.profiles[choice.profile] ?? { event: '', unit: 'samples', period: 0 },
    weights,
    stackWeights,
    total: weights.reduce((sum, weight) => sum + weight, 0),
  };
}
