// The debugger's controls. A `host` stands for Python: the kernel in widget.js, or offline.js.

import { clamp, clock, element, firstWhere, reveal, Rows } from "./common.js";
import { CorpusPanel } from "./corpus.js";
import { Change, edited } from "./edits.js";
import { download, encoded, transcriptsFile } from "./files.js";
import { listenToPointer, onKey } from "./input.js";
import { decoded, Player } from "./sound.js";
import { MAX_WORDS, Timeline } from "./timeline.js";
import { tipAt } from "./tips.js";
import { Transcript } from "./transcript.js";
import { Parts } from "./wire.js";

const SETTLE_MS = 150; // After the last move, Python is told of the view.
const HELP = [
  "Click a word to hear it, and double-click it to edit it. Drag to pan, and turn the wheel to zoom.",
  "Keys: Space plays and stops. ← → words. N or ↓ goes to the next suspect, across items, and ↑ back. L listens again. A accepts, D dismisses, U undoes. " +
    "Enter edits the word. + − 0 zoom. , . frames. [ ] items.",
  "In the text, orange is a suspect, a dashed box is speech that has no text, a struck word was not read, " +
    "and a dotted one could not be checked.",
  "In the lattice, green is the best path, grey is unreachable, and a dashed row is a blank that cannot be skipped.",
];

export class Debugger {
  constructor(parent, host, file) {
    Object.assign(this, { host, file, word: null, editor: null, pointer: null, item: null });
    this.corpus = new CorpusPanel(this);
    this.saved = new Map(); // Each item's text as it was last downloaded.
    this.player = new Player(() => this.refresh());
    this.timeline = new Timeline(this);
    this.transcript = new Transcript();
    this.build(parent);
    listenToPointer(this);
    this.observer = new ResizeObserver(() => this.resized());
    this.observer.observe(this.timeline.canvas);
    // A canvas has to be told of a new theme: the host's, which it notes on the page, or the system's.
    this.hostTheme = new MutationObserver(() => this.resized());
    for (const node of [document.documentElement, document.body])
      this.hostTheme.observe(node, { attributes: true });
    this.systemTheme = matchMedia("(prefers-color-scheme: dark)");
    this.systemTheme.onchange = () => this.resized();
    this.warnOfLoss = (event) => (this.typing || this.unsaved) && event.preventDefault();
    addEventListener("beforeunload", this.warnOfLoss);
  }

  build(parent) {
    const ui = (this.ui = {}),
      add = (name, tag, ...children) => (ui[name] = element(tag, name, ...children));
    const button = (name, ...rest) => (ui[name] = this.button(name, ...rest));
    this.root = element(
      "div",
      "npuops-debugger tex2jax_ignore mathjax_ignore",
      this.corpus.root,
      add("headline", "p"),
      add("warnings", "div"),
      add(
        "tools",
        "div",
        button("play", "Play", "Play from the cursor (Space)", () => this.playOrStop()),
        button("out", "−", "Zoom out (−)", () => this.zoom(2)),
        button("in", "+", "Zoom in (+)", () => this.zoom(0.5)),
        button("whole", "All", "Show all frames (0)", () => this.zoom(Infinity)),
        button("next", "Next", "Go to the next suspect (N)", () => this.nextSuspect()),
        element("span", "waiting aside", "Waiting for Python…"),
        button("undo", "Undo", "Undo (U)", () => this.act({ ask: "undo" })),
        button("rewrite", "Edit text", "Edit the whole text", () => this.editAll()),
        element(
          "span",
          "group",
          button("txt", "Save .txt", "This item's text", () => this.saveText()),
          button("srt", "Save .srt", "Subtitles", () => this.saveSubtitles(".srt")),
          button("vtt", "Save .vtt", "Subtitles for the web", () => this.saveSubtitles(".vtt")),
        ),
        button("all", "Save all transcripts", "The text of every item", () => this.saveAll()),
      ),
      add("timeline", "div", this.timeline.canvas, add("tip", "div")),
      add("layers", "div"),
      add("alert", "p"),
      element("div", "panes", add("writing", "div", this.transcript.pane), add("suspects", "ol")),
      element(
        "details",
        "aside",
        element("summary", "", "Keys, marks and notes"),
        ...HELP.map((line) => element("p", "", line)),
        add("notes", "p"),
      ),
    );
    ui.tools.className = ui.layers.className = "bar";
    ui.undo.classList.add("apart");
    ui.tip.hidden = true;
    ui.headline.setAttribute("role", "status");
    ui.alert.setAttribute("role", "alert");
    this.suspectRows = new Rows(ui.suspects, ui.suspects);

    this.root.tabIndex = 0;
    this.root.dataset.lmSuppressShortcuts = ""; // Or JupyterLab would take A and D for its own.
    this.root.addEventListener("keydown", (event) => onKey(this, event));
    parent.append(this.root);
  }

  button(name, text, title, action) {
    const button = Object.assign(element("button", name, text), { title, type: "button" });
    // A button that had the focus and was replaced would leave the keys to the notebook.
    button.addEventListener("mousedown", (event) => event.preventDefault());
    button.addEventListener("click", (event) => {
      event.stopPropagation();
      // By the second click of a double click, another row's button is in this place.
      const inList = button.closest("li");
      if (event.detail < 2 || !inList) action();
      if (event.detail || inList) this.focus(); // So that Space plays.
    });
    return button;
  }

  focus() {
    (this.editor?.field ?? this.root).focus({ preventScroll: true });
  }

  close() {
    this.player.stop();
    this.player.context?.close();
    this.observer.disconnect();
    this.hostTheme.disconnect();
    this.systemTheme.onchange = null;
    removeEventListener("beforeunload", this.warnOfLoss);
  }

  // What Python says.

  show({ rules, layers, revision, item, can_undo, scene, parts }, view) {
    const fetch = (ask, name) => this.host.ask({ ask, revision, item, name });
    if (item !== this.item) {
      this.player.stop();
      this.sounds = new Parts(
        (name) => fetch("sound", name).then(decoded),
        () => this.redraw(),
      );
      this.image = null;
      if (scene.strips?.image) {
        createImageBitmap(new Blob([scene.strips.image])).then((image) => {
          if (item === this.item) this.image = image;
          this.redraw();
        });
      }
    }
    const unsent = !this.busy && this.typing;
    this.closeEditor();
    Object.assign(this, {
      rules,
      revision,
      item,
      scene,
      layers: layers ?? Object.keys(rules.layers),
      canUndo: can_undo,
      frames: scene.strips?.greedy.length ?? 0,
    });
    this.parts = new Parts(
      (name) => fetch("part", name),
      () => this.redraw(),
    );
    for (const name in parts) this.parts.keep(name, parts[name]);

    const { ui } = this;
    ui.headline.textContent = scene.headline;
    ui.warnings.replaceChildren(...scene.warnings.map((line) => element("p", "", line)));
    ui.notes.textContent = scene.notes.join(" ");
    this.warn(
      unsent ? `The text was changed elsewhere, so this was not applied: ${unsent.value}` : "",
    );
    for (const name of ["timeline", "layers", "out", "in", "whole"])
      ui[name].hidden = !scene.strips;
    this.corpus.select();
    if (scene.strips) this.timeline.lay();
    this.showText(scene, view);
    if (item === this.awaited) this.selectSuspect(0);
    this.awaited = null;
  }

  warn(message) {
    this.ui.alert.textContent = message;
  }

  showText(scene, view) {
    this.scene = scene;
    this.ui.suspects.hidden = !scene.suspects.length;
    this.transcript.show(scene);
    this.suspectRows.show(scene.suspects, (suspect, number) => this.suspectRow(suspect, number));
    this.look(view);
  }

  look({ start, span, frame, layer, suspect }) {
    this.view = { start, span, frame, layer, suspect };
    const { words } = this.scene,
      own = words.findIndex((word) => suspect !== null && word.suspect === suspect);
    this.word = own >= 0 ? own : this.wordAt(frame);
    this.showLayers();
    this.showSelection();
    if (this.frames) this.paint();
  }

  suspectRow({ verdict, old, new: heard, gain, start, sound }, number) {
    const seconds = this.scene.strips.frame_seconds;
    const place = seconds ? clock(start * seconds, 1) : `frame ${start}`;
    const [was, is] = [old, heard].map((text) => element("bdi", "", text));
    const edit = old && heard ? [was, " → ", is] : old ? ["delete ", was] : ["insert ", is];
    const row = element(
      "li",
      "",
      element("span", `verdict ${verdict}`, verdict),
      element("span", "edit", ...edit, " ", element("span", "aside gain", `${gain}, at ${place}`)),
      element(
        "span",
        "group",
        sound
          ? this.button("listen", "Listen", "Listen (L)", () => this.selectSuspect(number))
          : "",
        this.button("accept", "Accept", "Make this edit (A)", () => this.decide("accept", number)),
        this.button("dismiss", "Dismiss", "Keep the text (D)", () =>
          this.decide("dismiss", number),
        ),
      ),
    );
    row.addEventListener("click", () => this.selectSuspect(number));
    return row;
  }

  showLayers() {
    const { layers } = this.rules,
      { title, low, high } = layers[this.layer];
    const buttons = this.layers
      .filter((name) => name === "emissions" || this.scene.strips?.aligned)
      .map((name) => {
        const button = this.button("", name, layers[name].title, () => {
          this.move({ layer: name });
          this.showLayers();
        });
        button.setAttribute("aria-pressed", name === this.layer);
        return button;
      });
    const scale = element(
      "span",
      "scale",
      low,
      element("i", low < 0 && high > 0 ? "signed" : ""),
      high,
    );
    this.ui.layers.replaceChildren(...buttons, element("span", "aside apart", `${title} `, scale));
  }

  showSelection() {
    const { word, transcript } = this;
    transcript.light("selected", word ?? 0, word === null ? 0 : word + 1);
    transcript.reveal(word);
    this.suspectRows.select(this.view.suspect);
    this.refresh();
  }

  /** Bring the buttons up to date. */
  refresh() {
    const {
      ui,
      scene: { strips },
    } = this;
    ui.play.hidden = !strips?.loudness;
    ui.play.textContent = this.player.run ? "Stop" : "Play";
    ui.undo.disabled = !this.canUndo;
    // Without realignment, edits far apart would fuse all of a recording's subtitles between them.
    ui.rewrite.hidden = !this.host.realigns && !this.file.slots && this.scene.words.length > 0;
    ui.all.hidden = !this.file.slots;
    ui.next.disabled = !this.scene.suspects.length && !this.corpus.nextWithSuspects();
    ui.rewrite.textContent = this.editor?.whole ? "Apply text" : "Edit text";
    ui.srt.hidden = ui.vtt.hidden = !(strips?.aligned && strips.frame_seconds && this.host.hasCues);
    this.redraw();
  }

  // What is where.

  get layer() {
    return this.scene.strips?.aligned ? this.view.layer : "emissions";
  }
  get detailed() {
    return this.view.span <= this.rules.max_cell_frames;
  }
  get selection() {
    return this.scene.suspects[this.view.suspect] ?? this.scene.words[this.word];
  }
  get soundParts() {
    return Math.ceil(this.scene.strips.sound_seconds / this.rules.part_seconds);
  }

  get playhead() {
    const { seconds } = this.player;
    return seconds === null ? null : seconds / this.scene.strips.frame_seconds;
  }

  wordsInView() {
    const { words } = this.scene,
      { start, span } = this.view;
    const stop = firstWhere(words, (word) => word.start >= start + span);
    return [
      Math.min(
        stop,
        firstWhere(words, (word) => word.end > start),
      ),
      stop,
    ];
  }

  /** The word that holds a frame, or whose box is within some frames of it. */
  wordAt(frame, slack = 0) {
    const { words } = this.scene,
      next = firstWhere(words, (word) => word.start > frame);
    let last = next - 1;
    while (words[last]?.mark === "unread") last--;
    if (words[last] && frame < words[last].end + slack) return last;
    return words[next] && frame > words[next].start - slack ? next : null;
  }

  // Drawing.

  resized() {
    if (!this.frames) return;
    this.timeline.resize();
    this.showSelection();
    this.paint();
  }

  redraw() {
    this.queued ??= requestAnimationFrame(() => {
      this.queued = null;
      if (this.frames) this.paint();
    });
  }

  paint() {
    const { playhead, transcript, view } = this;
    if (
      playhead !== null &&
      this.follows &&
      (playhead > view.start + view.span || playhead < view.start)
    ) {
      this.move({ start: playhead - view.span / 20 });
    }
    this.timeline.draw();
    const [first, stop] = this.wordsInView(),
      playing = playhead === null ? null : this.wordAt(playhead);
    const few = stop - first <= MAX_WORDS && stop - first < this.scene.words.length;
    transcript.light("in-view", first, few ? stop : first);
    const readsOn = transcript.light("playing", playing ?? 0, playing === null ? 0 : playing + 1);
    if (readsOn && !this.editor) transcript.reveal(playing);
    if (this.panned && !this.editor) transcript.reveal((first + stop) >> 1);
    this.panned = false;
    this.showTip();
    if (this.player.run) this.redraw();
  }

  showTip() {
    const { tip } = this.ui,
      lines = this.pointer && !this.drag?.moved ? tipAt(this, this.pointer) : [];
    tip.hidden = !lines.length;
    if (tip.hidden) return;
    tip.replaceChildren(...lines.map((line) => element("p", "", ...line)));
    const { x, y } = this.pointer,
      { left, width, height } = this.timeline;
    tip.style.left = `${clamp(left + x - tip.offsetWidth / 2, 0, left + width - tip.offsetWidth)}px`;
    tip.style.top = `${y + 20 + tip.offsetHeight > height ? y - tip.offsetHeight - 12 : y + 20}px`;
  }

  // Moving about.

  move(change) {
    const view = Object.assign(this.view, change);
    view.span = Math.min(Math.max(view.span, this.rules.min_frames), this.frames);
    view.start = clamp(view.start, 0, this.frames - view.span);
    view.frame = clamp(Math.floor(view.frame), 0, this.frames - 1);
    clearTimeout(this.unsettled);
    this.unsettled = setTimeout(() => this.settle(), SETTLE_MS);
    this.redraw();
  }

  settle() {
    clearTimeout(this.unsettled);
    this.host.look({ ...this.view, revision: this.revision });
  }

  /** Move as the user asks. The transcript follows, and the view stops following the playhead. */
  pan(change) {
    Object.assign(this, { panned: true, follows: false });
    this.move(change);
  }

  /** Widen the view by a factor, and keep one frame in its place: the cursor, if that is in view. */
  zoom(factor, anchor) {
    const { start, span, frame } = this.view;
    anchor ??= frame >= start && frame < start + span ? frame + 0.5 : start + span / 2;
    const wanted = Math.min(Math.max(span * factor, this.rules.min_frames), this.frames);
    this.pan({ span: wanted, start: anchor - ((anchor - start) * wanted) / span });
  }

  select(word, suspect, { start, end }) {
    const { view } = this,
      inSight = start >= view.start && end <= view.start + view.span;
    this.word = word;
    this.move({
      suspect,
      frame: start,
      start: inSight ? view.start : start - Math.max(view.span / 20, (view.span - end + start) / 2),
    });
    this.showSelection();
  }

  selectWord(index) {
    const word = this.scene.words[index];
    if (!word) return;
    this.select(index, word.suspect, word);
    this.play(word.sound);
  }

  selectSuspect(number, plays = true) {
    const suspect = this.scene.suspects[number],
      word = this.scene.words.findIndex((word) => word.suspect === number);
    if (!suspect) return;
    this.select(word < 0 ? null : word, number, suspect);
    if (plays) this.play(suspect.sound);
  }

  selectFrame(frame) {
    this.select(null, null, { start: Math.floor(frame), end: Math.floor(frame) + 1 });
  }

  stepWord(step) {
    const next = firstWhere(this.scene.words, (word) => word.start > this.view.frame);
    this.selectWord(this.word === null ? next - (step < 0) : this.word + step);
  }

  /** After an item's last suspect, go on to the next item that has any. */
  nextSuspect() {
    const number = (this.view.suspect ?? -1) + 1,
      row = number >= this.scene.suspects.length && this.corpus.nextWithSuspects();
    if (!row || row.index === this.item)
      return this.selectSuspect(number % this.scene.suspects.length);
    this.awaited = row.index;
    this.act({ ask: "open", item: row.index });
  }

  previousSuspect() {
    this.selectSuspect((this.view.suspect || this.scene.suspects.length) - 1);
  }

  stepItem(step) {
    const row = this.corpus.list.items[this.corpus.place + step];
    if (row) this.act({ ask: "open", item: row.index });
  }

  // Sound.

  play(stretch) {
    this.player.stop();
    const { frame_seconds, sound_seconds } = this.scene.strips;
    const [start, end] = (stretch ?? [0, 0]).map((frame) =>
      Math.min(frame * frame_seconds, sound_seconds),
    );
    if (!(start < end)) return;
    this.follows = true;
    this.player.play(this.sounds, this.rules.part_seconds, start, end).catch((error) => {
      this.player.stop();
      this.warn(`Cannot play: ${error.message}`);
    });
  }

  listen() {
    this.play(
      this.selection?.sound ?? this.scene.words[this.wordAt(this.view.frame, Infinity)]?.sound,
    );
  }

  playOrStop() {
    const { playhead, view, selection } = this;
    if (!this.player.run)
      return this.play([
        selection?.start === view.frame && selection.sound ? selection.sound[0] : view.frame,
        this.frames,
      ]);
    this.player.stop();
    if (playhead !== null) this.move({ frame: playhead });
  }

  // Changing the text.

  /** Ask Python for something, one request at a time, and never over typing that is not applied. */
  async act(request, fromEditor = false) {
    if (this.busy || (!fromEditor && !this.leaveEditor())) return null;
    this.settle();
    this.busy = true;
    this.root.classList.add("busy");
    this.warn("");
    try {
      const reply = await this.host.ask({ ...request, revision: this.revision });
      if (fromEditor) this.closeEditor();
      return reply;
    } catch (error) {
      this.warn(error.message);
      return null;
    } finally {
      this.busy = false;
      this.root.classList.remove("busy");
    }
  }

  async decide(ask, number) {
    if (number === null || this.busy || !this.leaveEditor()) return;
    this.player.stop();
    this.selectSuspect(number, false); // Undo comes back to this view.
    const { scene, view } = this,
      answered = this.act({ ask, suspect: number });
    if (ask !== "accept" || !this.host.realigns) return;
    // The edit shows at once, however long the realignment takes. If that fails, it is taken back.
    const suspect = scene.suspects[number];
    const preview = edited(scene, new Change(scene.text, suspect.change), suspect).scene;
    this.showText(preview, { ...view, suspect: null });
    await answered;
    if (this.scene === preview) this.showText(scene, view);
  }

  // Saving.

  get name() {
    return this.corpus.list.items[this.corpus.place]?.cells[0] ?? "corrected";
  }

  /** Whether there are texts that no kernel holds, and that have not been saved as they stand. */
  get unsaved() {
    if (this.host.realigns) return false;
    const texts = this.corpus.table?.rows.map((row) => [row.index, row.text]) ?? [
      [this.item, this.canUndo || !this.host.hasCues ? this.scene.text : null],
    ];
    return texts.some(([item, text]) => text !== null && this.saved.get(item) !== text);
  }

  saveText() {
    if (!this.leaveEditor()) return;
    download(encoded(this.scene.text, this.file.slots ? {} : this.file), `${this.name}.txt`);
    this.saved.set(this.item, this.scene.text);
  }

  saveAll() {
    if (!this.leaveEditor()) return;
    // An accepted edit is on the screen before Python has put it into the table.
    const rows = this.corpus.table.rows.map((row) =>
      this.busy && row.index === this.item ? { ...row, text: this.scene.text } : row,
    );
    download(transcriptsFile(this.file, rows), this.file.path);
    for (const { index, text } of rows) this.saved.set(index, text);
  }

  async saveSubtitles(suffix) {
    const bytes = await this.act({ ask: "file", suffix });
    if (bytes) download(bytes, this.name + suffix);
  }

  // Typing.

  /** What has been typed and not applied, and in the place of which word, or else null. */
  get typing() {
    const { field, before, word } = this.editor ?? {};
    return field && field.value !== before ? { word, value: field.value } : null;
  }

  resumeTyping({ word, value }) {
    if (word === null) this.editAll();
    else this.editWord(word);
    if (!this.editor) return this.warn(`This was not applied: ${value}`);
    this.editor.field.value = value;
    this.editor.field.dispatchEvent(new Event("input"));
  }

  /** Put a field in the place of an element. `request` gives the request for what was typed. */
  openEditor(field, text, word, request) {
    const replaced = word === null ? this.transcript.pane : this.transcript.spans[word];
    field.addEventListener("input", () => this.host.keep?.(this.typing));
    Object.assign(field, { value: text, dir: "auto", spellcheck: false });
    this.editor = { field, replaced, request, word, before: field.value, whole: word === null };
    replaced.after(field);
    replaced.hidden = true;
    this.refresh();
    this.focus();
  }

  editWord(index) {
    const word = this.scene.words[index];
    if (!word || word.mark === "missing" || this.busy || !this.leaveEditor()) return;
    const field = element("input"),
      { text_start: start, text_end: end } = word;
    const fit = () => (field.style.width = `${Math.max(3, 0.65 * field.value.length + 2)}em`);
    field.setAttribute("aria-label", "The word");
    field.addEventListener("input", fit);
    this.openEditor(field, word.text, index, (typed) => {
      const isSpace = (at) => this.transcript.characters[at] === " ";
      // A word that is deleted takes one of its spaces with it.
      const change = typed
        ? [start, end, typed]
        : isSpace(end)
          ? [start, end + 1, ""]
          : [start - isSpace(start - 1), end, ""];
      return { ask: "change", change };
    });
    fit();
    field.select();
    reveal(this.transcript.pane, field);
  }

  editAll() {
    if (this.editor?.whole) return this.applyEditor();
    if (this.busy || !this.leaveEditor()) return;
    const field = element("textarea"),
      word = this.scene.words[this.word];
    field.setAttribute("aria-label", "The whole text");
    this.openEditor(field, this.scene.text, null, (text) => ({ ask: "rewrite", text }));
    const caret = this.transcript.between(0, word?.text_start ?? 0).replaceAll("\r\n", "\n").length;
    field.setSelectionRange(caret, caret);
    field.blur();
    this.focus(); // Only a new focus scrolls to the caret.
  }

  applyEditor() {
    if (this.typing) this.act(this.editor.request(this.editor.field.value), true);
    else this.closeEditor();
  }

  /** Close the editor unless that would lose typing. Return whether it is closed. */
  leaveEditor() {
    if (this.typing) {
      this.warn(
        `First apply your typing with ${this.editor.whole ? "Ctrl+Enter" : "Enter"}, or discard it with Esc.`,
      );
      this.focus();
    } else this.closeEditor();
    return !this.editor;
  }

  closeEditor() {
    if (!this.editor) return;
    const { field, replaced } = this.editor,
      focused = field.matches(":focus");
    this.editor = null;
    this.host.keep?.();
    if (focused) this.focus();
    field.remove();
    replaced.hidden = false;
    this.warn("");
    this.refresh();
  }
}
