// Builds one stack through every tier, prints it as V8 itself reports it, and waits to be recorded.
// It needs --allow-natives-syntax, and wasmModule() from tests/fixtures/wasm_module.js.
const source = `
let armed = false;
function wait() {
  if (!armed) return 0;
  return report(new Error().stack), Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 6e4);
}
const instance = new WebAssembly.Instance(wasmModule(), { env: { back: wait } });
const routes = {};
routes.inferred = function () {
  return instance.exports.run(1);
};\r
\r
function 計算𠮷() {
  return routes.inferred();
}
function innermostInlined(n) {
  const doubled = n * 2;
  return [計算𠮷(), doubled].length;
}
const outerInlined = (n) =>
  innermostInlined(n + 1) + 1;
function turbofan(n) {
  n++;
  return outerInlined(n) + n;
}
function barrier(n) {
  return turbofan(n);
}
function maglevInlined(n) {
  n++;
  return barrier(n) + n;
}
function maglev(n) {
  n++;
  return maglevInlined(n) + n;
}
function sparkplug(n) {
  n += 70000 * n + 300;
  if (n < 0) return -1;
  const result = maglev(1);
  return result + n;
}
function discardedInlined(n) {
  return sparkplugBarrier(n) + 1;
}
function unrelated(n) {
  return routes.inferred.length + n;
}
function discarded(n) {
  const result = discardedInlined(n);
  return unrelated(result);
}
function discardedMaglev(n) {
  const result = discardedMaglevInlined(n);
  return unrelated(result);
}
function discardedMaglevInlined(n) {
  return discardedBarrier(n) + 1;
}
function sparkplugBarrier(n) {
  if (armed) %DeoptimizeFunction(discarded);
  return sparkplug(n);
}
function discardedBarrier(n) {
  if (armed) %DeoptimizeFunction(discardedMaglev);
  return discarded(n);
}
function manyLocals() {
  let ${Array.from({ length: 80 }, (_, i) => `v${i}`)};
  const capture = () => [${Array.from({ length: 80 }, (_, i) => `v${i}`)}];
  return discardedMaglev(capture().length);
}
class Order {
  constructor() {
    const self = () => this;
    self().total;
  }
  get total() {
    return manyLocals();
  }
}
function* generator() {
  yield new Order();
}
async function start() {
  [1].forEach(() => generator().next());
}

const hasMaglev = parseInt(process.versions.node) >= 24;
const tiers = { turbofan: 'turbofan', outerInlined: 'turbofan inlined', innermostInlined: 'turbofan inlined',
  maglev: hasMaglev ? 'maglev' : 'interpreter', maglevInlined: hasMaglev ? 'maglev inlined' : 'interpreter',
  sparkplug: 'sparkplug', discarded: 'turbofan', discardedInlined: 'turbofan inlined' };
Object.assign(tiers, { discardedMaglev: tiers.maglev, discardedMaglevInlined: tiers.maglevInlined });
function report(sites) {
  const lines = sites.map((site) => {
    const name = site.getFunctionName();
    if (String(site.getFileName()).startsWith('wasm:')) return ['spin', 'wasm-function[2]', 'run'][sites.indexOf(site) - 1];
    if (!site.getFileName()) return null;
    return [name || '(anonymous)', '/srv/my app/é.js', site.getEnclosingLineNumber(), site.getLineNumber(),
      tiers[name] || 'interpreter'].join(' ');
  });
  writeSync(1, lines.filter(Boolean).join('\\n') + '\\n');
}

for (const f of [計算𠮷, barrier, sparkplugBarrier, discardedBarrier]) %NeverOptimizeFunction(f);
for (const f of [maglev, maglevInlined, turbofan, outerInlined, innermostInlined, unrelated,
  discarded, discardedInlined, discardedMaglev, discardedMaglevInlined]) %PrepareFunctionForOptimization(f);
discardedMaglev(1);
discardedMaglev(1);
%OptimizeFunctionOnNextCall(turbofan);
%OptimizeFunctionOnNextCall(discarded);
if (hasMaglev) eval('%OptimizeMaglevOnNextCall(maglev); %OptimizeMaglevOnNextCall(discardedMaglev)');
turbofan(1);
discardedMaglev(1);
%CompileBaseline(sparkplug);
Error.stackTraceLimit = 26;
Error.prepareStackTrace = (error, sites) => sites;
armed = true;
start();
`;
Object.assign(globalThis, { wasmModule: module.exports, writeSync: require('fs').writeSync });
require('vm').runInThisContext(source, { filename: 'file:///srv/my%20app/%C3%A9.js', lineOffset: 10 });
