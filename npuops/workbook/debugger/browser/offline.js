// A host without Python: that of a saved page, and of a widget whose kernel has gone.
// It cannot realign, so an edit changes the text and the subtitles and leaves the paths as they are.

import { extent } from "./common.js";
import { Change, edited, keepingSuspects } from "./edits.js";
import { encoded, subtitles } from "./files.js";

export const REVISIONS = ["accept", "dismiss", "change", "rewrite", "undo"];

/** The cues after a change. Those that hold the edited word become one. */
function editedCues(cues, change, word, frameSeconds) {
  const beside = (cue) => cue.text_start <= change.end && change.start <= cue.text_end;
  const heard = word.mark === "edited";
  let hit = cues.filter((cue) => change.overlaps(cue));
  if (!hit.length && heard) hit = cues.filter(beside).slice(0, 1);
  const others = cues.filter((cue) => !hit.includes(cue)).map((cue) => change.moved(cue));
  if (!hit.length && !heard) return others;
  const own = heard && word.text ? [word.start * frameSeconds, word.end * frameSeconds] : [];
  const [start, end] = extent([...hit.flatMap((cue) => [cue.start, cue.end]), ...own]);
  return [...others, { ...change.merged(hit), start, end }];
}

/** The cues after a change that writes down a passage, which brings cues of its own. */
function cuesWithPassage(cues, change, passage) {
  const rest = cues.map((cue) => {
    if (!change.overlaps(cue)) return change.moved(cue);
    const after = [change.end + change.growth, cue.text_end + change.growth];
    return {
      ...cue,
      ...change.between(
        ...(cue.text_start < change.start ? [cue.text_start, change.start] : after),
      ),
    };
  });
  let place = change.start;
  for (const cue of passage) {
    const { text_start } = change.between(place, change.end + change.growth);
    place = text_start + [...cue.text].length;
    rest.push({ ...cue, text_start, text_end: place });
  }
  return rest;
}

/** A draft with some characters replaced, by hand or as a suspect offers. */
function changed(draft, replacement, suspect) {
  const change = new Change(draft.scene.text, replacement);
  const { scene, word } = edited(draft.scene, change, suspect);
  if (!draft.cues?.length && !suspect?.passage) return { ...draft, scene, edits: draft.edits + 1 };
  const all = suspect?.passage
    ? cuesWithPassage(draft.cues ?? [], change, suspect.passage)
    : editedCues(draft.cues, change, word, scene.strips.frame_seconds);
  const cues = all.filter((cue) => cue.text).sort((a, b) => a.start - b.start);
  return { ...draft, scene, cues, edits: draft.edits + 1 };
}

/** The one change that turns a text into what was typed: all between their equal ends. */
function difference(text, typed) {
  const lines = text.includes("\r\n") ? typed.replaceAll("\n", "\r\n") : typed;
  const [a, b] = [[...text], [...lines]],
    shorter = Math.min(a.length, b.length);
  let head = 0,
    tail = 0;
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  while (head && /\S/.test(a[head - 1])) head--; // Whole words.
  while (tail && /\S/.test(a.at(-tail))) tail--;
  return [head, a.length - tail, b.slice(head, b.length - tail).join("")];
}

/** A draft with one of its suspects accepted or dismissed. */
function decided(draft, ask, suspect) {
  if (ask === "accept") return changed(draft, suspect.change, suspect);
  return { ...draft, scene: keepingSuspects(draft.scene, (other) => other !== suspect) };
}

export class Offline {
  realigns = false;
  hasCues = true;
  drafts = new Map(); // For each item that has been loaded, its history.

  /** `load` fetches an item by its number, and a part by that and its name. */
  constructor({ table, rules }, load) {
    Object.assign(this, { table, rules, load });
  }

  async history(item) {
    if (!this.drafts.has(item)) {
      const draft = { ...(await this.load(item)), edits: 0 };
      draft.scene.suspects.forEach((suspect, id) => (suspect.id = id)); // As groups know them.
      this.drafts.set(item, [draft]);
    }
    return this.drafts.get(item);
  }

  get draft() {
    return this.drafts.get(this.item).at(-1);
  }

  look(view) {
    this.draft.view = view;
  }

  async open(item) {
    await this.history(item);
    this.item = item;
    this.show();
  }

  show() {
    const { rules, item, table } = this,
      { scene, view, edits, layers, parts = {} } = this.draft;
    const made = `${edits} ${edits === 1 ? "edit" : "edits"} made here`;
    const headline = edits ? `${made}, and not realigned.` : scene.headline;
    const can_undo = this.drafts.get(item).length > 1;
    this.app.corpus.show(table && this.currentTable());
    this.app.show({ rules, layers, item, can_undo, scene: { ...scene, headline }, parts }, view);
  }

  /** The stored table, with what has been done since. */
  currentTable() {
    const sceneOf = (item, step = -1) => this.drafts.get(item)?.at(step).scene;
    const rows = this.table.rows.map((row) => {
      const [first, last] = [sceneOf(row.index, 0), sceneOf(row.index)];
      if (first === last) return row;
      const text = last.text === first.text ? row.text : last.text;
      return { ...row, text, suspects: last.suspects.length, touched: true };
    });
    const isLeft = ([item, id]) => sceneOf(item)?.suspects.some((one) => one.id === id) ?? true;
    const groups = this.table.groups
      .map((group) => ({ ...group, members: group.members.filter(isLeft) }))
      .filter((group) => group.members.length);
    return { ...this.table, rows, groups };
  }

  /** Add a draft to an item, or to all items of a group, or take the last ones back. */
  async revise({ ask, item, suspect, group, change, text }) {
    const drafts = await this.history(item),
      draft = drafts.at(-1);
    const next = (made, step) => ({ ...made, step, view: { ...made.view, suspect: null } });
    if (ask === "undo") {
      for (const history of this.drafts.values())
        if (history.length > 1 && history.at(-1).step === draft.step) history.pop();
      return;
    }
    const step = {}; // Drafts that share it were made together, and are undone together.
    if (ask === "change") drafts.push(next(changed(draft, change), step));
    else if (ask === "rewrite")
      drafts.push(next(changed(draft, difference(draft.scene.text, text)), step));
    else if (group === undefined)
      drafts.push(next(decided(draft, ask, draft.scene.suspects[suspect]), step));
    else {
      drafts.push(next(draft, step)); // So that Undo works from here.
      for (const [member, id] of this.table.groups.find(({ name }) => name === group).members) {
        const history = await this.history(member),
          found = history.at(-1).scene.suspects.find((one) => one.id === id);
        if (!found) continue;
        const last = history.at(-1).step === step ? history.pop() : history.at(-1);
        history.push(next(decided(last, ask, found), step));
      }
    }
  }

  async ask(request) {
    const { ask, item, name, suspect = 0, suffix } = request;
    if (ask === "part" || ask === "sound") return this.load(`${item}/${name}`);
    if (ask === "file") return encoded(subtitles(this.draft.cues, suffix));
    if (ask === "open") return this.open(item);
    await this.revise({ ...request, item: this.item });
    this.show();
    const left = this.draft.scene.suspects.length;
    if (left && (ask === "accept" || ask === "dismiss"))
      this.app.selectSuspect(suspect % left, false);
  }
}
