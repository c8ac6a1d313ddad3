// Click to zoom, in the flame graph that src/report/svg.c writes. An .svg file holds this alone.

const graph = document.querySelector('svg');
const [inset, characterWidth] = [graph?.dataset.inset, graph?.dataset.characterWidth].map(Number);

const boxes = [...document.querySelectorAll('g.box')].map((group) => {
  const [title, rect, text] = group.children;
  const [x, y, width] = ['x', 'y', 'width'].map((name) => Number(rect.getAttribute(name)));
  const words = title.textContent ?? '';
  return { group: /** @type {SVGElement} */ (group), rect, text, x, y, width, label: words.slice(0, words.lastIndexOf(' (')) };
});

/** @param {typeof boxes[0]} chosen */
function zoom(chosen) {
  const [all] = boxes;
  /** @param {number} x */
  const place = (x) => all.x + all.width * Math.min(Math.max((x - chosen.x) / chosen.width, 0), 1);
  for (const box of boxes) {
    const left = place(box.x);
    const width = place(box.x + box.width) - left;
    const room = Math.floor((width - 2 * inset) / characterWidth);
    box.group.style.display = width > 0.05 ? '' : 'none';
    box.group.style.opacity = box.y < chosen.y ? '0.6' : '1';
    box.rect.setAttribute('x', String(left));
    box.rect.setAttribute('width', String(width));
    box.text.setAttribute('x', String(left + inset));
    box.text.textContent = room > 2 ? [...box.label].slice(0, room).join('') : '';
  }
}

for (const box of boxes) box.group.addEventListener('click', () => zoom(box));
