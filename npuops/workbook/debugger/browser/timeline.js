// The strips that share the time axis, on one canvas.

import { clamp, clock, element } from "./common.js";

const BLUE = "#1e88d0",
  ORANGE = "#e69f00",
  RED = "#d55e00",
  GREEN = "#00c78c",
  PINK = "#cc79a7";
const HEIGHTS = {
  all: 18,
  audio: 60,
  image: 64,
  words: 26,
  forced: 30,
  greedy: 30,
  regret: 36,
  ruler: 18,
  cells: 200,
};
const STRIP_GAP = 4;
const NEAR_PIXELS = 4; // A click this far beside a word's box is on the word.
export const MAX_WORDS = 300; // With more in view, they are neither drawn nor lit.
const RIGHT_TO_LEFT = /^\P{L}*[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;

/** The canvas. Each strip is drawn by the method of its name, from y = 0 to its height. */
export class Timeline {
  constructor(app) {
    this.app = app;
    this.canvas = element("canvas");
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute(
      "aria-label",
      "The sound or image, the words, the paths, the regret and the lattice",
    );
    this.pen = this.canvas.getContext("2d");
  }

  /** Decide which strips there are, and where. */
  lay() {
    const { strips } = this.app.scene,
      { aligned } = strips;
    const present = {
      audio: strips.loudness,
      image: strips.image,
      words: aligned,
      forced: aligned,
      regret: aligned,
    };
    let top = 1;
    this.strips = Object.entries(HEIGHTS)
      .filter(([name]) => !(name in present) || present[name])
      .map(([name, height]) => ({
        name,
        height,
        top: (top += height + STRIP_GAP) - height - STRIP_GAP,
      }));
    this.height = top;
    this.canvas.style.height = `${top}px`;
    this.resize();
  }

  resize() {
    const width = this.canvas.clientWidth,
      ratio = (this.ratio = devicePixelRatio);
    this.left = width < 500 ? 44 : 60;
    this.width = Math.max(1, width - this.left - 1);
    Object.assign(this.canvas, {
      width: Math.round(width * ratio),
      height: Math.round(this.height * ratio),
    });
    this.pen.scale(ratio, ratio);
    this.ink = getComputedStyle(this.canvas).color || "black"; // It has none until it is in the page.
    // The cells' blue leans towards the ink, so that it stands out from the paper in any theme.
    const ink = channels(this.ink);
    this.heat = [30, 136, 208].map((blue, i) => Math.round(0.65 * blue + 0.35 * ink[i]));
    this.app.root.style.setProperty("--heat", `rgb(${this.heat})`);
    this.summary = null;
  }

  get scale() {
    return this.width / this.app.view.span;
  }
  x(frame) {
    return (frame - this.app.view.start) * this.scale;
  }
  frameAt(x) {
    return this.app.view.start + x / this.scale;
  }
  stripAt(y) {
    return this.strips.find(({ top, height }) => y < top + height + STRIP_GAP / 2);
  }

  /** The number of the word at a point of the canvas, or null. */
  wordUnder({ x, y }) {
    if (x < 0 || this.stripAt(y)?.name !== "words") return null;
    return this.app.wordAt(this.frameAt(x), NEAR_PIXELS / this.scale);
  }

  draw() {
    const { pen, app } = this,
      { start, span } = app.view;
    if (this.ratio !== devicePixelRatio) this.resize(); // The window has moved to another screen.
    this.first = Math.floor(start);
    this.stop = Math.min(app.frames, Math.ceil(start + span));
    pen.clearRect(0, 0, this.left + this.width + 2, this.height);
    for (const { name, top, height } of this.strips) {
      pen.save();
      pen.translate(this.left, top);
      if (name !== "ruler" && name !== "cells") this.label(name, height / 2);
      if (name === "cells") {
        this.rows = app.layer === "emissions" ? this.classRows(height) : this.stateRows(height);
      }
      pen.beginPath();
      pen.rect(0, -1, this.width + 1, height + 2);
      pen.clip();
      this[name](height);
      if (name !== "all" && name !== "words") this.cursors(height);
      pen.restore();
    }
  }

  fill(color, alpha, x, y, width, height) {
    this.pen.fillStyle = color;
    this.pen.globalAlpha = alpha;
    this.pen.fillRect(x, y, width, height);
  }

  stroke(color, width, dashes, trace) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: color, lineWidth: width, globalAlpha: 1 });
    pen.setLineDash(dashes);
    pen.beginPath();
    trace(pen);
    pen.stroke();
  }

  font(size) {
    if (this.fontSize !== size || this.pen.font !== this.fontName) {
      this.pen.font = `${size}px system-ui, sans-serif`;
      Object.assign(this, { fontSize: size, fontName: this.pen.font });
    }
  }

  write(text, x, y, { size = 11, align = "center", alpha = 1, most } = {}) {
    const direction = RIGHT_TO_LEFT.test(text) ? "rtl" : "ltr";
    this.font(size);
    Object.assign(this.pen, {
      fillStyle: this.ink,
      globalAlpha: alpha,
      textAlign: align,
      textBaseline: "middle",
      direction,
    });
    this.pen.fillText(text, x, y, most);
  }

  label(text, y, size = 11) {
    const short = [...text].length > 10 ? `${[...text].slice(0, 9).join("")}…` : text;
    this.write(short, -5, y, { size, align: "right", alpha: 0.75, most: this.left - 6 });
  }

  note(text, height) {
    this.write(text, this.width / 2, height / 2, { alpha: 0.7, most: this.width });
  }

  /** Call `visit(x, width, first, stop)` for each frame in view, or for each pixel's frames. */
  columns(visit) {
    const step = Math.ceil(1 / this.scale);
    // Bins start at multiples of their size, or they would shimmer as the view is dragged.
    for (let t = this.first - (this.first % step); t < this.stop; t += step) {
      visit(this.x(t), step * this.scale, t, Math.min(t + step, this.app.frames));
    }
  }

  cursors(height) {
    const { view, playhead, selection } = this.app;
    if (selection)
      this.fill(
        BLUE,
        0.1,
        this.x(selection.start),
        0,
        (selection.end - selection.start) * this.scale,
        height,
      );
    this.fill(this.ink, 0.5, Math.round(this.x(view.frame + 0.5)), -1, 1, height + 2);
    if (playhead !== null) this.fill(RED, 1, this.x(playhead) - 1, -1, 2, height + 2);
  }

  all(height) {
    const { view, frames, playhead, scene } = this.app,
      scale = this.width / frames;
    this.summary ??= Array.from({ length: this.width }, (_, x) => {
      const first = Math.floor(x / scale);
      return scene.strips.loudness
        ? highest(scene.strips.loudness, first, Math.max(first + 1, (x + 1) / scale))
        : 0;
    });
    this.fill(this.ink, 0.07, 0, 0, this.width, height);
    this.summary.forEach((peak, x) =>
      this.fill(this.ink, 0.25, x, (height * (1 - peak)) / 2, 1, height * peak),
    );
    for (const { start, end, verdict } of scene.suspects) {
      const [color, alpha] = verdict === "unsure" ? [ORANGE, 0.5] : [RED, 0.85];
      this.fill(color, alpha, start * scale, 3, Math.max(2, (end - start) * scale), height - 6);
    }
    const width = Math.max(4, view.span * scale),
      x = Math.min(view.start * scale, this.width - width);
    this.fill(BLUE, 0.15, x, 0, width, height);
    this.stroke(BLUE, 1.5, [], (pen) => pen.rect(x + 0.75, 0, width - 1, height));
    if (playhead !== null) this.fill(RED, 1, playhead * scale - 1, 0, 2, height);
  }

  audio(height) {
    const { view, rules, sounds, scene } = this.app,
      { loudness, frame_seconds } = scene.strips;
    const bar = (x, width, low, high) =>
      this.fill(
        this.ink,
        0.6,
        x,
        (height / 2) * (1 - high),
        width,
        Math.max(0.7, (height / 2) * (high - low)),
      );
    const close = view.span * frame_seconds <= 2 * rules.part_seconds && this.scale > 1;
    let low = 0,
      high = 0;
    for (let x = 0; x < this.width; x++) {
      const frame = this.frameAt(x),
        seconds = frame * frame_seconds,
        n = Math.floor(seconds / rules.part_seconds);
      const sound = close && n < this.app.soundParts && sounds.peek(`sound/${n}`);
      if (sound) {
        const first = Math.floor((seconds - n * rules.part_seconds) * sound.rate);
        const last = Math.min(
          first + Math.ceil((frame_seconds * sound.rate) / this.scale),
          sound.samples.length - 1,
        );
        low = high = sound.samples[first] ?? 0;
        for (let i = first + 1; i <= last; i++) {
          low = Math.min(low, sound.samples[i]);
          high = Math.max(high, sound.samples[i]);
        }
        bar(x, 1, low / sound.peak, high / sound.peak);
      } else {
        high = highest(
          loudness,
          Math.floor(frame),
          Math.max(frame + 1 / this.scale, Math.floor(frame) + 1),
        );
        bar(x, 1, -high, high);
      }
    }
  }

  image(height) {
    const { image, frames } = this.app;
    this.pen.globalAlpha = 1;
    if (image) this.pen.drawImage(image, this.x(0), 0, frames * this.scale, height);
  }

  words(height) {
    const { app, pen } = this,
      [first, stop] = app.wordsInView();
    if (stop - first > MAX_WORDS)
      return this.note(
        `${(stop - first).toLocaleString("en")} words: zoom in to read them`,
        height,
      );
    let free = -2;
    for (let i = first; i < stop; i++) {
      const word = app.scene.words[i],
        suspect = word.suspect !== null;
      const x = this.x(word.start),
        width = Math.max(2, (word.end - word.start) * this.scale);
      if (word.mark === "unread") {
        if (app.scene.words[i - 1]?.mark !== "unread")
          this.fill(suspect ? RED : this.ink, 1, x - 1, 0, 3, height);
        continue;
      }
      this.fill(
        suspect ? ORANGE : word.mark === "edited" ? GREEN : BLUE,
        suspect ? 0.33 : 0.2,
        x,
        1,
        width,
        height - 2,
      );
      const outline = (color, line, dashes) =>
        this.stroke(color, line, dashes, () => pen.rect(x, 1, width, height - 2));
      if (i === app.word) outline(BLUE, 2, []);
      else if (word.mark === "missing") outline(RED, 1, [4, 3]);
      else if (word.mark === "unchecked") outline(this.ink, 1, [1, 3]);
      else if (suspect) outline(RED, 1, []);
      // A word may spill over its box, and makes way for the one before it.
      if (width < 3) continue;
      this.font(13);
      const half = pen.measureText(word.text).width / 2,
        from = Math.max(x, 0),
        to = Math.min(x + width, this.width);
      const middle = Math.max(clamp((from + to) / 2, half, this.width - half), free + half);
      // But never over a box that stands out, where it would pass for that word's text.
      const next = app.scene.words[i + 1],
        standsOut = next && (next.suspect !== null || i + 1 === app.word),
        limit = standsOut ? Math.max(to, this.x(next.start)) + 2 : Infinity;
      const fits = 2 * half < to - from + 26 && middle < to + half / 2 && middle + half < limit;
      if (fits || to - from > 80) {
        this.write(
          word.text,
          fits ? middle : from + 3,
          height / 2 + 1,
          fits ? { size: 13 } : { align: "left", most: to - from - 6 },
        );
        free = fits ? middle + half + 2 : to;
      }
    }
  }

  forced(height) {
    this.path(this.app.scene.strips.forced, height);
  }
  greedy(height) {
    this.path(this.app.scene.strips.greedy, height);
  }

  /** A class a frame: low and grey for a blank, and tall for a token, whose sign stands above. */
  path(classes, height) {
    const { aligned, forced, greedy, blank, signs } = this.app.scene.strips,
      gap = this.scale > 4 ? 1 : 0;
    this.columns((x, width, first, stop) => {
      let tokens = 0,
        differs = false;
      for (let t = first; t < stop; t++) {
        tokens += classes[t] !== blank;
        differs ||= aligned && forced[t] !== greedy[t];
      }
      const tall = 4 + (9 * tokens) / (stop - first);
      this.fill(
        differs ? ORANGE : tokens ? BLUE : this.ink,
        differs || tokens ? 1 : 0.22,
        x,
        height - tall,
        width - gap,
        tall,
      );
    });
    if (this.scale < 3.5) return;
    const size = clamp(Math.round(this.scale * 1.7), 9, 13);
    this.font(size);
    for (let t = this.first, end = t, free = -Infinity; t < this.stop; t = end) {
      while (end < this.stop && classes[end] === classes[t]) end++;
      if (classes[t] === blank && this.scale < 18) continue;
      const sign = signs[classes[t]],
        middle = this.x((t + end) / 2),
        half = this.pen.measureText(sign).width / 2;
      if (middle - half < free - 2) continue;
      this.write(sign, middle, 9, { size, alpha: classes[t] === blank ? 0.5 : 1 });
      free = middle + half;
    }
  }

  regret(height) {
    const { regret } = this.app.scene.strips;
    const top = Math.max(5, 5 * Math.ceil(highest(regret, this.first, this.stop) / 5));
    this.columns((x, width, first, stop) => {
      const tall = (height * highest(regret, first, stop)) / top;
      if (tall) this.fill(RED, 1, x, height - tall, Math.max(1, width - (width > 4)), tall);
    });
    this.fill(this.ink, 0.4, 0, height, this.width, 1);
    this.write(`${top} nats`, this.width - 2, 6, { size: 10, align: "right", alpha: 0.7 });
  }

  ruler(height) {
    const { view, scene } = this.app,
      seconds = scene.strips.frame_seconds,
      unit = seconds ?? 1;
    const least = Math.max((80 / this.scale) * unit, seconds ? 0 : 1),
      power = 10 ** Math.floor(Math.log10(least));
    const steps =
      seconds && least > 10
        ? [15, 30, 60, 120, 300, 600, 1800, 3600]
        : [1, 2, 5, 10].map((n) => n * power);
    const step = steps.find((step) => step >= least) ?? 3600 * Math.ceil(least / 3600);
    const decimals = Math.max(0, -Math.floor(Math.log10(step)));
    for (
      let n = Math.ceil((view.start * unit) / step);
      n * step <= (view.start + view.span) * unit;
      n++
    ) {
      const x = this.x((n * step) / unit),
        text = seconds ? clock(n * step, decimals) : String(n * step);
      this.fill(this.ink, 0.4, Math.round(x), 0, 1, height);
      if (x < this.width - 7 * text.length)
        this.write(text, x + 4, height / 2, { align: "left", alpha: 0.75 });
    }
  }

  /** Each part of one kind that is in view and has arrived, with its first frame. */
  *partsInView(kind) {
    const { rules, parts } = this.app;
    for (
      let n = Math.floor(this.first / rules.part_frames);
      n * rules.part_frames < this.stop;
      n++
    ) {
      const part = parts.peek(`${kind}/${n}`);
      if (part) yield [part, n * rules.part_frames];
    }
  }

  /** Call `visit(frame, class, probability, isOnPath, part)` for the likely classes in view. */
  eachClass(visit) {
    for (const [part, start] of this.partsInView("emissions")) {
      const { width, classes, probabilities } = part;
      const stop = Math.min(classes.length, (this.stop - start) * width);
      for (let i = Math.max(0, this.first - start) * width; i < stop; i++) {
        visit(
          start + Math.floor(i / width),
          classes[i],
          probabilities[i],
          i % width === width - 1,
          part,
        );
      }
    }
  }

  /** Choose the classes that matter in view as the heat map's rows, and name them. */
  classRows(height) {
    const { rules, scene, detailed } = this.app,
      { aligned, forced, greedy } = scene.strips;
    const totals = new Map(),
      named = {};
    if (detailed) {
      this.eachClass((frame, label, probability, isOnPath, part) => {
        // The path's own classes count as certain, or a wrong letter would get no row.
        const weight = isOnPath ? Number(aligned) : probability;
        const times = aligned && forced[frame] !== greedy[frame] ? rules.disputed_weight : 1;
        totals.set(label, (totals.get(label) ?? 0) + weight * times);
        named[label] = part.signs[label];
      });
    }
    const ranked = [...totals]
      .sort((a, b) => b[1] - a[1] || a[0] - b[0])
      .slice(0, rules.max_classes);
    const classes = ranked
      .filter(([, total]) => total >= rules.min_probability)
      .map(([label]) => label)
      .sort((a, b) => a - b);
    const tall = height / classes.length;
    classes.forEach((label, row) =>
      this.label(named[label], (row + 0.5) * tall + 1, Math.min(13, Math.floor(tall))),
    );
    return { classes, named, tall };
  }

  /** Choose the states around the best path as the lattice's rows, and name them. */
  stateRows(height) {
    const { scene, detailed } = this.app,
      { states, labels, signs, blank } = scene.strips;
    const first = Math.max(0, states[this.first] - 3),
      stop = Math.min(2 * labels.length + 1, states[this.stop - 1] + 4);
    const tall = height / (stop - first),
      y = (state) => (state - first + 0.5) * tall;
    // Every state, or only labels, or only words: whichever there is room for.
    if (tall >= 4.5) {
      for (let state = first; state < stop; state++) {
        if (state % 2 || tall >= 10)
          this.label(signs[state % 2 ? labels[state >> 1] : blank], y(state), tall < 5.5 ? 9 : 11);
      }
    } else if (detailed) {
      let free = 5;
      for (const word of scene.words.slice(...this.app.wordsInView())) {
        const place = y(states[(word.start + word.end) >> 1]);
        if (
          word.mark === "unread" ||
          word.mark === "missing" ||
          !(place >= free && place < height - 4)
        )
          continue;
        this.label(word.text, place);
        free = place + 12;
      }
    }
    return { first, stop, tall, y };
  }

  cells(height) {
    const { layer, detailed, rules } = this.app;
    this.fill(this.ink, 0.025, 0, 0, this.width, height);
    if (layer !== "emissions") this.lattice(this.rows);
    else if (detailed) this.emissions(this.rows);
    if (!detailed)
      this.note(`Zoom to ${rules.max_cell_frames} frames or fewer for the cells`, height / 4);
  }

  emissions({ classes, tall }) {
    const rowOf = new Map(classes.map((label, row) => [label, row])),
      { aligned, greedy } = this.app.scene.strips;
    const dot = clamp(this.scale / 2, 1.5, 5);
    for (let row = 1; row < classes.length; row += 2)
      this.fill(this.ink, 0.035, 0, row * tall, this.width, tall);
    this.eachClass((frame, label, probability, isOnPath) => {
      if (!rowOf.has(label)) return;
      const x = this.x(frame),
        y = rowOf.get(label) * tall;
      if (!isOnPath && probability)
        this.fill(`rgb(${this.heat})`, probability, x, y, this.scale, tall);
      if (!isOnPath || !aligned) return;
      if (label === greedy[frame])
        this.fill(GREEN, 1, x + (this.scale - dot) / 2, y + (tall - dot) / 2, dot, dot);
      else
        this.stroke(ORANGE, 1.5, [], (pen) => pen.rect(x + 0.5, y + 0.5, this.scale - 1, tall - 1));
    });
  }

  lattice({ first, stop, tall, y }) {
    const { layer, detailed, rules, scene } = this.app,
      { states, labels } = scene.strips,
      { pen } = this;
    if (detailed) {
      Object.assign(pen, { globalAlpha: 1, imageSmoothingEnabled: false });
      for (const [part, start] of this.partsInView(layer)) {
        if (part.ink !== this.ink) part.shaded = shadedCells(part, rules.layers[layer], this.heat);
        part.ink = this.ink;
        const { shaded } = part;
        pen.drawImage(
          shaded,
          this.x(start),
          (part.first_states[0] - first) * tall,
          shaded.width * this.scale,
          shaded.height * tall,
        );
      }
      this.stroke(PINK, 1, [5, 4], () => {
        for (let state = Math.max(2, first + (first % 2)); state < stop; state += 2) {
          if (labels[state / 2 - 1] !== labels[state / 2]) continue;
          pen.moveTo(0, y(state));
          pen.lineTo(this.width, y(state));
        }
      });
    }
    this.stroke(GREEN, 1.3, [], () =>
      this.columns((x, width, frame) => pen.lineTo(x + width / 2, y(states[frame]))),
    );
  }
}

/** The red, green and blue of any CSS colour. */
function channels(color) {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  pen.fillStyle = color;
  pen.fillRect(0, 0, 1, 1);
  return pen.getImageData(0, 0, 1, 1).data;
}

function highest(values, first, stop) {
  let top = 0;
  for (let i = first; i < stop; i++) if (values[i] > top) top = values[i];
  return top;
}

/** A part of the lattice with a pixel for each cell. Its strength is opacity, to suit any theme. */
function shadedCells({ width, first_states, values }, { low, high }, heat) {
  const frames = first_states.length,
    top = first_states[0];
  const pixels = new ImageData(frames, first_states[frames - 1] + width - top),
    signed = low < 0 && high > 0;
  values.forEach((value, i) => {
    const frame = Math.floor(i / width),
      at = 4 * ((first_states[frame] - top + (i % width)) * frames + frame);
    const strength = signed ? Math.abs(value) / high : (value - low) / (high - low);
    const color = signed && value > 0 ? [213, 94, 0] : heat;
    pixels.data.set(Number.isNaN(value) ? [128, 128, 128, 60] : [...color, 255 * strength], at);
  });
  const canvas = Object.assign(element("canvas"), { width: pixels.width, height: pixels.height });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}
