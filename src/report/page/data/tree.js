// The call tree that the flame graph draws. It is kept in typed arrays; boxes are made from it
// only as they become wide enough to see, so a view costs what it shows.
import { APPLICATION, GC, NATIVE, OTHER, isAwaiting, lineOf, makeFunction, serviceOf } from './recording.js';
import { lastResult, state, stateOf } from '../state.js';

/**
 * @typedef {import('./recording.js').Fn} Fn
 * @typedef {object} Box
 * @property {Fn} fn
 * @property {string} key among its siblings
 * @property {number} [awaitLine] only where it is an awaiting caller
 * @property {number} origin
 * @property {number} total
 * @property {number} depth
 * @property {Box | null} parent
 * @property {number[]} nodes of the tree: one, or in the inverted view one for each stack
 * @property {number[]} weights of those stacks, in the inverted view
 * @property {Box[]} [children]
 */

const lastTree = lastResult();

export class CallTree {
  /** @param {import('./selection.js').Selection} selection */
  constructor({ recording, weights }) {
    this.fns = [...recording.fns, makeFunction(['all', '', 0, OTHER])];
    /** @type {Map<string, number>} */
    this.headings = new Map();
    // Each await of a function has a number of its own in `fns`, so that it gets its own box.
    /** @type {Map<string, number>} */
    this.awaits = new Map();
    /** @type {Map<number, number>} */
    this.awaitLines = new Map();
    this.count = 1;
    this.parent = new Int32Array(1024);
    this.fn = new Int32Array(1024);
    this.slots = new Int32Array(2048);
    this.fn[0] = recording.fns.length;

    const leaves = this.addSamples(recording, weights);
    this.self = new Float64Array(this.count);
    weights.forEach((weight, sample) => (this.self[leaves[sample]] += weight));
    this.total = this.self.slice();
    this.firstChild = new Int32Array(this.count);
    this.nextSibling = new Int32Array(this.count);
    for (let node = this.count - 1; node > 0; node--) {
      const parent = this.parent[node];
      this.total[parent] += this.total[node];
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
  }

  /**
   * Where that child is in the hash table, or would go.
   * @param {number} parent
   * @param {number} fn
   */
  slotOf(parent, fn) {
    const mask = this.slots.length - 1;
    const hash = Math.imul(parent, 0x9e3779b1) ^ Math.imul(fn, 0x85ebca6b);
    for (let slot = (hash ^ (hash >>> 15)) & mask; ; slot = (slot + 1) & mask) {
      const node = this.slots[slot];
      if (!node || (this.parent[node] === parent && this.fn[node] === fn)) return slot;
    }
  }

  grow() {
    const [parent, fn] = [this.parent, this.fn];
    (this.parent = new Int32Array(4 * this.count)).set(parent);
    (this.fn = new Int32Array(4 * this.count)).set(fn);
    this.slots = new Int32Array(8 * this.count);
    for (let node = 1; node < this.count; node++) this.slots[this.slotOf(parent[node], fn[node])] = node;
  }

  /**
   * @param {number} parent
   * @param {number} fn
   */
  child(parent, fn) {
    if (this.count === this.fn.length) this.grow();
    const slot = this.slotOf(parent, fn);
    if (!this.slots[slot]) {
      this.parent[this.count] = parent;
      this.fn[this.count] = fn;
      this.slots[slot] = this.count++;
    }
    return this.slots[slot];
  }

  /**
   * The node that a call of `fn` from `parent` is drawn in.
   * @param {number} parent
   * @param {number} fn
   */
  enter(parent, fn) {
    const { isPlumbing, isMarker, origin } = this.fns[fn];
    if (isPlumbing && state.frames !== 'all') return parent;
    if (state.frames === 'own' && origin !== APPLICATION && !isMarker) {
      if (this.fns[this.fn[parent]].origin !== APPLICATION) return parent;
    }
    for (let node = parent; state.folded && node; node = this.parent[node]) {
      if (this.fn[node] === fn) return node;
    }
    return this.child(parent, fn);
  }

  /**
   * The number in `fns` of the stack's innermost frame.
   * @param {import('./recording.js').Recording} recording
   * @param {number} stack
   */
  numberOf(recording, stack) {
    const fn = recording.fnOf[stack];
    if (!isAwaiting(recording, stack)) return fn;
    const line = lineOf(recording, stack);
    const number = this.awaits.get(`${fn} ${line}`) ?? this.fns.push(this.fns[fn]) - 1;
    this.awaits.set(`${fn} ${line}`, number);
    this.awaitLines.set(number, line);
    return number;
  }

  /**
   * The node of a service or a thread under `parent`. One without a name has none.
   * @param {number} parent
   * @param {string} name
   */
  heading(parent, name) {
    if (!name) return parent;
    if (!this.headings.has(name)) this.headings.set(name, this.fns.push(makeFunction([name, '', 0, OTHER])) - 1);
    return this.child(parent, this.headings.get(name) ?? 0);
  }

  /**
   * Adds the stacks under their services and threads, and returns the node that each sample ends in.
   * @param {import('./recording.js').Recording} recording
   * @param {Float64Array} weights
   */
  addSamples(recording, weights) {
    const { samples, labels, callerOf, services } = recording;
    /** @type {Map<number, number[]>} */
    const byBase = new Map();
    weights.forEach((weight, sample) => {
      if (!weight) return;
      const service = this.heading(0, services.length > 1 ? serviceOf(recording, samples.pid[sample]) : '');
      const base = this.heading(service, labels[samples.thread[sample]]);
      if (!byBase.get(base)?.push(sample)) byBase.set(base, [sample]);
    });

    const leaves = new Int32Array(weights.length);
    // By stack: its node, and the base under which that node is.
    const nodeOf = new Int32Array(callerOf.length);
    const baseOf = new Int32Array(callerOf.length).fill(-1);
    /** @type {number[]} */
    const path = [];
    for (const [base, members] of byBase) {
      nodeOf[0] = baseOf[0] = base;
      for (const sample of members) {
        let stack = samples.stack[sample];
        for (; baseOf[stack] !== base; stack = callerOf[stack]) path.push(stack);
        for (let next; (next = path.pop()); stack = next) {
          nodeOf[next] = this.enter(nodeOf[stack], this.numberOf(recording, next));
          baseOf[next] = base;
        }
        leaves[sample] = nodeOf[stack];
      }
    }
    return leaves;
  }

  /** @returns {Box} */
  rootBox() {
    const fn = this.fns[this.fn[0]];
    return { fn, key: '', origin: OTHER, total: this.total[0], depth: 0, parent: null, nodes: [0], weights: [] };
  }

  /**
   * Widest first.
   * @param {Box} parent
   */
  childrenOf(parent) {
    if (parent.children) return parent.children;
    /** @type {Map<number, Box>} */
    const boxes = new Map();
    /** @type {(node: number, weight: number) => void} */
    const add = (node, weight) => {
      if (!node || !weight) return;
      let box = boxes.get(this.fn[node]);
      if (!box) {
        const fn = this.fns[this.fn[node]];
        const isInCollector = !state.inverted && parent.origin === GC && fn.origin === NATIVE;
        const origin = isInCollector ? GC : fn.origin;
        const awaitLine = this.awaitLines.get(this.fn[node]);
        const key = awaitLine === undefined ? fn.key : `${fn.key}-${awaitLine}`;
        box = { fn, key, awaitLine, origin, total: 0, depth: parent.depth + 1, parent, nodes: [], weights: [] };
        boxes.set(this.fn[node], box);
      }
      box.total += weight;
      box.nodes.push(node);
      box.weights.push(weight);
    };

    if (!state.inverted) {
      for (let node = this.firstChild[parent.nodes[0]]; node; node = this.nextSibling[node]) {
        add(node, this.total[node]);
      }
    } else if (parent.depth) {
      parent.nodes.forEach((node, i) => add(this.parent[node], parent.weights[i]));
    } else {
      this.self.forEach((weight, node) => add(node, weight));
    }
    return (parent.children = [...boxes.values()].sort((a, b) => b.total - a.total));
  }
}

/** @param {import('./selection.js').Selection} selection */
export const callTreeOf = (selection) => lastTree([selection, stateOf('frames', 'folded')], () => new CallTree(selection));
