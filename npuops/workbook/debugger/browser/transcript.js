// The transcript, as flowing text.

import { element, reveal } from "./common.js";

/** The text as it was typed, with a span for each word. */
export class Transcript {
  constructor() {
    Object.assign(this, { pane: element("div", "text"), spans: [], lit: {}, lines: new Map() });
  }

  /** Show a scene. A line that has not changed keeps its element, and so needs no new layout. */
  show({ text, words, suspects }) {
    this.characters = [...text];
    for (const name in this.lit) this.light(name, 0, 0);
    const lines = [[]];
    let done = 0;
    const addUpTo = (end) => {
      const [first, ...others] = this.between(done, end).split(/\r\n|[\r\n]/);
      lines.at(-1).push(first);
      for (const line of others) lines.push([line]);
    };
    for (const word of words) {
      addUpTo(word.text_start);
      const doubt = word.suspect === null ? "" : `suspect ${suspects[word.suspect].verdict}`;
      lines.at(-1).push([`word ${word.mark} ${doubt}`, word.text, word.mark === "missing"]);
      done = word.text_end;
    }
    addUpTo(this.characters.length);

    const spare = this.lines;
    this.lines = new Map();
    const paragraphs = lines.map((pieces) => {
      const key = JSON.stringify(pieces),
        paragraph = spare.get(key)?.shift() ?? Transcript.paragraph(pieces);
      if (!this.lines.has(key)) this.lines.set(key, []);
      this.lines.get(key).push(paragraph);
      return paragraph;
    });
    for (const paragraph of [...spare.values()].flat()) paragraph.remove();
    let next = this.pane.firstChild;
    for (const paragraph of paragraphs) {
      if (paragraph === next) next = next.nextSibling;
      else this.pane.insertBefore(paragraph, next);
    }
    this.spans = [...this.pane.querySelectorAll(".word")];
  }

  static paragraph(pieces) {
    const paragraph = Object.assign(element("p"), { dir: "auto" });
    for (const piece of pieces) {
      if (typeof piece === "string") {
        paragraph.append(piece);
        continue;
      }
      // What is missing is drawn by the style sheet, so that a copy of the text leaves it out.
      const [className, text, missing] = piece,
        span = element("span", className, missing ? "" : text);
      if (missing) span.dataset.heard = text;
      paragraph.append(span);
    }
    return paragraph;
  }

  between(start, end) {
    return this.characters.slice(start, end).join("");
  }

  /** Give a class to one run of words, and to no others. Return whether that changed anything. */
  light(name, first, stop) {
    const [oldFirst, oldStop] = this.lit[name] ?? [0, 0];
    for (let i = oldFirst; i < oldStop; i++)
      if (i < first || i >= stop) this.spans[i].classList.remove(name);
    for (let i = first; i < stop; i++)
      if (i < oldFirst || i >= oldStop) this.spans[i].classList.add(name);
    this.lit[name] = [first, stop];
    return first !== oldFirst || stop !== oldStop;
  }

  reveal(index) {
    if (this.spans[index] && !this.spans[index].hidden) reveal(this.pane, this.spans[index]);
  }
}
