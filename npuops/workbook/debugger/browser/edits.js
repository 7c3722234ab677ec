// An edit to a scene, without realignment: all that a page can do, and what the widget shows until
// Python answers.

import { extent, firstWhere } from "./common.js";

/** Some characters of a text replaced by others, and where that leaves everything else. */
export class Change {
  constructor(text, [start, end, typed]) {
    const before = [...text];
    this.after = [...before.slice(0, start), ...typed, ...before.slice(end)];
    Object.assign(this, { start, end, growth: this.after.length - before.length });
  }

  overlaps({ text_start, text_end }) {
    return text_start < this.end && this.start < text_end;
  }

  /** A word or a cue that the change does not overlap, in its new place. */
  moved(thing) {
    const shift = thing.text_start < this.end ? 0 : this.growth;
    return { ...thing, text_start: thing.text_start + shift, text_end: thing.text_end + shift };
  }

  /** The new text between two places, on one line and without space at its ends. */
  between(from, to) {
    while (from < to && /\s/.test(this.after[from])) from++;
    while (from < to && /\s/.test(this.after[to - 1])) to--;
    return {
      text_start: from,
      text_end: to,
      text: this.after.slice(from, to).join("").replace(/\s+/g, " "),
    };
  }

  /** What becomes of the change and of some words or cues around it, taken as one. */
  merged(things) {
    const from = Math.min(this.start, things[0]?.text_start ?? Infinity);
    return this.between(from, Math.max(this.end, things.at(-1)?.text_end ?? 0) + this.growth);
  }
}

/** A scene without the suspects that fail a test. Those that stay are numbered anew. */
export function keepingSuspects(scene, keeps) {
  const kept = [...scene.suspects.keys()].filter((n) => keeps(scene.suspects[n]));
  const numbers = new Map(kept.map((old, n) => [old, n]));
  const words = scene.words
    .filter((word) => word.mark !== "missing" || word.suspect === null || numbers.has(word.suspect))
    .map((word) => ({ ...word, suspect: numbers.get(word.suspect) ?? null }));
  return { ...scene, words, suspects: kept.map((n) => scene.suspects[n]) };
}

/** The one word that takes the place of those that a change overlaps. */
function editedWord(change, overlapped, suspect) {
  const spoken = overlapped.filter((word) => word.mark !== "unread");
  if (suspect?.new) spoken.push(suspect);
  const sounds = spoken.flatMap(({ sound }) => sound ?? []);
  const [start, end] = extent([...overlapped, ...spoken].flatMap(({ start, end }) => [start, end]));
  const mark = spoken.length ? "edited" : "unread",
    tip = "edited here, and not realigned";
  return {
    ...change.merged(overlapped),
    start,
    end,
    mark,
    tip,
    suspect: null,
    sound: sounds.length ? extent(sounds) : null,
  };
}

/** The scene after a change that was typed or that a suspect offered, and the word that it made. */
export function edited(before, change, suspect) {
  const placeOf = ({ change: [text_start, text_end] }) => ({ text_start, text_end });
  const isOutdated = (other) =>
    change.overlaps(placeOf(other)) ||
    (other.change[0] === change.start && other.change[1] === change.end);
  const scene = keepingSuspects(before, (other) => !isOutdated(other));
  const suspects = scene.suspects.map((other) => {
    const { text_start, text_end } = change.moved(placeOf(other));
    return { ...other, change: [text_start, text_end, other.change[2]] };
  });
  const word = editedWord(
    change,
    scene.words.filter((word) => change.overlaps(word)),
    suspect,
  );
  const words = scene.words
    .filter((other) => !change.overlaps(other))
    .map((other) => change.moved(other));
  const place = firstWhere(words, (other) => other.text_end > word.text_start);
  if (word.text && word.start <= word.end) words.splice(place, 0, word);
  return { word, scene: { ...scene, text: change.after.join(""), words, suspects } };
}
