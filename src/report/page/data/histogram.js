// Durations in the buckets of src/model/histogram.h.

export class Histogram {
  /** @param {number[]} bounds */
  constructor(bounds) {
    this.bounds = bounds;
    /** @type {Map<number, number>} */
    this.buckets = new Map();
    this.count = this.sum = this.max = 0;
  }

  /**
   * @param {[number, number][]} buckets
   * @param {number} sum
   * @param {number} max
   */
  add(buckets, sum, max) {
    for (const [bucket, count] of buckets) {
      this.buckets.set(bucket, (this.buckets.get(bucket) ?? 0) + count);
      this.count += count;
    }
    this.sum += sum;
    this.max = Math.max(this.max, max);
  }

  /** @param {import('./recording.js').Series} series */
  addSeries({ buckets = [], sum = 0, max = 0 }) {
    this.add(buckets, sum, max);
  }

  /**
   * @param {import('./recording.js').Written['points']} points
   * @param {number} i
   */
  addPoint(points, i) {
    this.add([[points.bucket[i], points.count[i]]], points.value[i], points.max[i]);
  }

  /**
   * As histogram_quantile() has it, so that the page and the terminal agree.
   * @param {number} quantile
   */
  quantile(quantile) {
    let rank = Math.max(Math.ceil(quantile * this.count), 1);
    if (rank >= this.count) return this.max;
    for (const [bucket, count] of [...this.buckets].sort((a, b) => a[0] - b[0])) {
      const low = this.bounds[bucket - 1] ?? 0;
      const high = Math.min(this.bounds[bucket], this.max);
      if (rank <= count) return Math.min(high, low + ((high - low) * (rank - 0.5)) / count);
      rank -= count;
    }
    return this.max;
  }
}
