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
  node.classList.add(...classes);
  node.append(...children);
  return node;
}

/**
 * @param {string} tag
 * @param {() => void} action
 * @param {Child[]} children
 */
export function actionButton(tag, action, ...children) {
  const node = element(tag, ...children);
  node.addEventListener('click', action);
  return node;
}

/**
 * @param {HTMLElement[]} headings
 * @param {HTMLElement[]} rows
 */
export function tableOf(headings, rows) {
  return element('table', element('thead', element('tr', ...headings)), element('tbody', ...rows));
}

/** @param {number} origin */
export function swatch(origin) {
  const node = element('i');
  node.style.background = `var(--origin${origin})`;
  return node;
}

/**
 * @param {string} id
 * @param {string[][]} options each a value and its label
 * @param {string} value
 */
export function fillSelect(id, options, value) {
  const select = inputById(id);
  const signature = JSON.stringify(options);
  // Replacing the options would close a list that the reader has open.
  if (select.dataset.options !== signature) {
    select.replaceChildren(...options.map(([key, label]) => new Option(label, key)));
    select.dataset.options = signature;
  }
  select.value = value;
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
  const width = canvas.clientWidth;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = '12px system-ui, sans-serif';
  pen.textBaseline = 'middle';
  return { pen, width };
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

/**
 * Sets the places to open, such as /srv/app/stats.js:9, apart from the prose.
 * @param {string} text
 */
export const withPlaces = (text) =>
  text.split(/(\S+\.[cm]?[jt]sx?:\d+)/).map((part, i) => (i % 2 ? element('code', part) : part));
