// A saved page as host. It answers from what page.py stored.
// It cannot realign, so an edit changes the text and the subtitles and leaves the paths as they are.

import { extent } from "./common.js";
import { Debugger } from "./debugger.js";
import { Change, edited, keepingSuspects } from "./edits.js";
import { unpacked } from "./wire.js";

async function stored(name) {
  const bytes = Uint8Array.from(atob(document.getElementById(name).textContent), (char) =>
    char.charCodeAt(0),
  );
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return unpacked(new Uint8Array(await new Response(inflated).arrayBuffer()));
}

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
  const all = suspect?.passage
    ? cuesWithPassage(draft.cues, change, suspect.passage)
    : editedCues(draft.cues, change, word, scene.strips.frame_seconds);
  const cues = all.filter((cue) => cue.text).sort((a, b) => a.start - b.start);
  return { ...draft, scene, cues, edits: draft.edits + 1 };
}

/** As `as_srt` and `as_vtt` write them, in ctc/io/subtitles.py. */
function subtitles(cues, suffix) {
  const escaped = (char) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;", "{": "&#123;" })[char];
  const times = (cue) =>
    [cue.start, cue.end]
      .map((seconds) => new Date(Math.round(1000 * seconds)).toISOString().slice(11, 23))
      .join(" --> ");
  if (suffix === ".vtt")
    return `WEBVTT\n\n${cues.map((cue) => `${times(cue)}\n${cue.text.replace(/[&<>]/g, escaped)}\n\n`).join("")}`;
  const markup = /<(?=[/\p{L}\p{N}_])|(?<=--)>|&(?=#?[\p{L}\p{N}_]+;)|\{(?=\\)/gu;
  return cues
    .map(
      (cue, n) =>
        `${n + 1}\n${times(cue).replaceAll(".", ",")}\n${cue.text.replace(markup, escaped)}\n\n`,
    )
    .join("");
}

/** As `Given.encoded` does it. */
function encoded(text, encoding) {
  const marked = encoding ? `\ufeff${text}` : text;
  if (!encoding?.startsWith("utf-16")) return new TextEncoder().encode(marked);
  const bytes = new DataView(new ArrayBuffer(2 * marked.length));
  for (let i = 0; i < marked.length; i++)
    bytes.setUint16(2 * i, marked.charCodeAt(i), encoding === "utf-16-le");
  return bytes;
}

class Page {
  realigns = false;
  drafts = new Map(); // For each item that has been opened, all its drafts.
  unsaved = new Set();

  async start(parent) {
    const { item, table, rules } = await stored("start");
    Object.assign(this, { rules, app: new Debugger(parent, this) });
    await this.open(item);
    this.app.showTable(table);
    addEventListener("beforeunload", (event) => this.unsaved.size && event.preventDefault());
  }

  get draft() {
    return this.drafts.get(this.item).at(-1);
  }

  look(view) {
    this.draft.view = view;
  }

  async open(item) {
    if (!this.drafts.has(item)) this.drafts.set(item, [{ ...(await stored(item)), edits: 0 }]);
    this.item = item;
    this.show();
  }

  show() {
    const {
      rules,
      item,
      draft: { scene, view, edits },
    } = this;
    const made = `${edits} ${edits === 1 ? "edit" : "edits"} made here`;
    const headline = edits ? `${made}, and not realigned.` : scene.headline;
    this.app.show(
      {
        rules,
        item,
        can_undo: this.drafts.get(item).length > 1,
        scene: { ...scene, headline },
        parts: {},
      },
      view,
    );
  }

  /** Go on to a new draft, and to the suspect that has taken the place of one that is gone. */
  push(draft, gone = null) {
    const { suspects } = draft.scene;
    if (draft.scene.text !== this.draft.scene.text) this.unsaved.add(this.item);
    this.drafts.get(this.item).push({ ...draft, view: { ...draft.view, suspect: null } });
    this.show();
    if (gone !== null && suspects.length) this.app.selectSuspect(gone % suspects.length, false);
  }

  async ask({ ask, name, item, suspect, change, suffix }) {
    const { draft } = this;
    if (ask === "part" || ask === "sound") return stored(`${item}/${name}`);
    if (ask === "file") {
      this.unsaved.delete(this.item);
      return suffix === ".txt"
        ? encoded(draft.scene.text, draft.encoding)
        : encoded(subtitles(draft.cues, suffix));
    }
    if (ask === "open") await this.open(item);
    const offered = draft.scene.suspects[suspect];
    if (ask === "accept") this.push(changed(draft, offered.change, offered), suspect);
    if (ask === "dismiss") {
      this.push(
        { ...draft, scene: keepingSuspects(draft.scene, (other) => other !== offered) },
        suspect,
      );
    }
    if (ask === "change") this.push(changed(draft, change));
    if (ask === "undo" && this.drafts.get(this.item).length > 1) {
      this.drafts.get(this.item).pop();
      this.show();
    }
    return null;
  }
}

new Page().start(document.querySelector("main"));
