// Building the page. A target's text only ever goes in as a text node.

/** @typedef {Node | string} Child */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @param {string} tag such as "td" or "td.number"
 * @param {Child[]} children
 */
export function element(tag, ...children) {
  const [name, ...classes] = tag.split('.');
  const node = document.createElement(name);
  if (classes.length) node.className = classes.join(' ');
  node.append(...children.filter((child) => child !== ''));
  return node;
}

/**
 * @param {string} tag
 * @param {(event: MouseEvent) => void} action
 * @param {Child[]} children
 */
export const actionButton = (tag, action, ...children) => Object.assign(element(tag, ...children), { onclick: action });

/**
 * Gives `node` an identity among its siblings, by which patch() knows it again.
 * @param {string} key
 * @param {HTMLElement} node
 */
export function keyed(key, node) {
  node.dataset.key = key;
  return node;
}

/** @param {Node} node */
const identityOf = (node) => `${node.nodeName} ${node instanceof HTMLElement ? node.dataset.key : ''}`;

/**
 * @param {Node} old
 * @param {Node} fresh of the same kind
 */
function makeAlike(old, fresh) {
  if (!(old instanceof HTMLElement && fresh instanceof HTMLElement)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== 'open' && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  patch(old, ...fresh.childNodes);
  return old;
}

/**
 * As replaceChildren(), but it changes the nodes that are there and keeps them. So the focus,
 * selected text, what is unfolded and the browser's scroll anchor all survive a redraw.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    if (!spare.get(identityOf(node))?.push(node)) spare.set(identityOf(node), [node]);
  }
  const wanted = children.filter((child) => child !== '').map((child) => {
    const fresh = typeof child === 'string' ? new Text(child) : child;
    const old = spare.get(identityOf(fresh))?.pop();
    return old ? makeAlike(old, fresh) : fresh;
  });
  for (const node of [...spare.values()].flat()) node.remove();

  let next = parent.firstChild;
  for (const node of wanted) {
    // Moving a node takes the focus from it, so the others move around that one.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Fills the element of that id, and hides it where there is nothing to show.
 * @param {string} id
 * @param {Child[]} children
 */
export function show(id, ...children) {
  byId(id).hidden = children.every((child) => child === '');
  patch(byId(id), ...children);
}

/**
 * @param {string} colour a CSS variable's name
 * @param {boolean} isStriped as an awaiting caller is
 */
export function swatch(colour, isStriped = false) {
  const node = element(isStriped ? 'i.striped' : 'i');
  node.style.backgroundColor = `var(--${colour})`;
  return node;
}

/**
 * Sets the places to open, such as /srv/app/stats.js:9, apart from the prose.
 * @param {string} text
 */
export const withPlaces = (text) =>
  text.split(/(\S+\.[cm]?[jt]sx?:\d+)/).map((part, i) => (i % 2 ? element('code', part) : part));

/**
 * @param {string} id
 * @param {string[][]} options each a value and its label
 * @param {string} value
 */
export function fillSelect(id, options, value) {
  const select = inputById(id);
  patch(select, ...options.map(([key, label]) => keyed(key, new Option(label, key))));
  if (select.value !== value) select.value = value;
}

/** @param {string} name a CSS variable's */
export const themeColour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/**
 * Sizes and clears a canvas, for drawing in CSS pixels.
 * @param {string} id
 * @param {number} height
 */
export function freshCanvas(id, height) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = '12px system-ui, sans-serif';
  pen.textBaseline = 'middle';
  return pen;
}

/**
 * @param {MouseEvent} event
 * @param {string} text "" hides it
 */
export function showTooltip(event, text) {
  const tip = byId('tooltip');
  tip.hidden = !text;
  tip.textContent = text;
  tip.style.left = '0';
  const below = event.clientY + 18;
  const top = below + tip.offsetHeight > innerHeight ? event.clientY - tip.offsetHeight - 8 : below;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${top}px`;
}
