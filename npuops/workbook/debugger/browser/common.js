// Small helpers for numbers and elements.

const ROWS_AT_ONCE = 200; // Of a list or a table. More follow as it is scrolled.

export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

export const extent = (places) => [Math.min(...places), Math.max(...places)];

export function clock(seconds, decimals) {
  const rounded = Number(seconds.toFixed(decimals)),
    rest = (rounded % 60).toFixed(decimals);
  return rounded < 60
    ? `${rest} s`
    : `${Math.floor(rounded / 60)}:${rounded % 60 < 10 ? "0" : ""}${rest}`;
}

/** An element. Strings become text nodes, so a user's text is never read as HTML. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** The first index whose item passes a test that fails for all before it. */
export function firstWhere(items, test) {
  let low = 0,
    high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Scroll a pane, and never the page around it, until a child is in sight. */
export function reveal(pane, child) {
  const outer = pane.getBoundingClientRect(),
    inner = child.getBoundingClientRect();
  const header = pane.firstChild.tHead?.offsetHeight ?? 0;
  if (inner.top < outer.top + header || inner.bottom > outer.bottom) {
    pane.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
  }
}

/** Rows in a scrolling pane, made only as they come near, of which one may be selected. */
export class Rows {
  constructor(pane, parent) {
    Object.assign(this, { pane, parent, items: [] });
    pane.addEventListener("scroll", () => {
      if (pane.scrollTop + 2 * pane.clientHeight > pane.scrollHeight)
        this.grow(parent.children.length);
    });
  }

  show(items, makeRow) {
    const { scrollTop } = this.pane,
      count = this.parent.children.length;
    Object.assign(this, { items, makeRow });
    this.parent.replaceChildren();
    this.grow(Math.max(0, count - ROWS_AT_ONCE));
    this.pane.scrollTop = scrollTop;
  }

  grow(past) {
    const made = this.parent.children.length;
    this.parent.append(
      ...this.items.slice(made, past + ROWS_AT_ONCE).map((item, i) => this.makeRow(item, made + i)),
    );
  }

  select(index) {
    this.parent.querySelector(".selected")?.classList.remove("selected");
    if (index === null || !this.items[index]) return;
    if (index >= this.parent.children.length) this.grow(index);
    this.parent.children[index].classList.add("selected");
    reveal(this.pane, this.parent.children[index]);
  }
}
