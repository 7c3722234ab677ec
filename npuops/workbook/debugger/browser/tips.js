// What is said about the place under the pointer. A line is a list of texts and elements.

import { clamp, clock, element } from "./common.js";

const MAX_TOLD = 4; // Classes.
const LOWEST_FLOAT32 = -3.4e38; // It stands for -inf.

const bold = (text) => element("bdi", "", element("b", "", text));

export function tipAt(app, { x, y }) {
  const { timeline } = app,
    { strips, words } = app.scene,
    strip = timeline.stripAt(y);
  if (!strip || strip.name === "all" || x < 0 || x >= timeline.width) return [];
  const word = words[timeline.wordUnder({ x, y })];
  if (word) return [[bold(word.text), `: ${word.tip}`]];

  const frame = Math.min(Math.floor(timeline.frameAt(x)), app.frames - 1);
  const likely = likelyClasses(app, frame);
  const lines = [
    [`Frame ${frame}`, strips.frame_seconds ? `, ${clock(frame * strips.frame_seconds, 2)}` : ""],
    likely
      .slice(0, -1)
      .slice(0, MAX_TOLD)
      .flatMap(({ sign, probability }, i) => [i ? ", " : "", bold(sign), ` ${probability}`]),
  ];
  if (strips.aligned) {
    const regret = strips.regret[frame].toFixed(1);
    lines.push([
      "The path takes ",
      bold(strips.signs[strips.forced[frame]]),
      `, at a regret of ${regret}`,
    ]);
  }
  if (strip.name === "cells" && app.detailed) {
    const { rows } = timeline,
      row = Math.floor(clamp(y - strip.top, 0, strip.height - 0.01) / rows.tall);
    lines.push(
      app.layer === "emissions"
        ? classLine(rows, row, likely)
        : cellLine(app, frame, rows.first + row),
    );
  }
  return lines;
}

/** The part of one kind that holds a frame, if it has arrived, and the frame's place in it. */
function partAt({ parts, rules }, kind, frame) {
  return [
    parts.peek(`${kind}/${Math.floor(frame / rules.part_frames)}`),
    frame % rules.part_frames,
  ];
}

/** A frame's likeliest classes in order, and last the path's. */
function likelyClasses(app, frame) {
  const [part, t] = partAt(app, "emissions", frame);
  return Array.from({ length: part?.width ?? 0 }, (_, i) => {
    const label = part.classes[t * part.width + i];
    return {
      label,
      sign: part.signs[label],
      probability: part.probabilities[t * part.width + i].toFixed(3),
    };
  });
}

function classLine({ classes, named }, row, likely) {
  const label = classes[row],
    found = likely.find((other) => other.label === label);
  if (label === undefined || !likely.length) return [];
  const probability = found?.probability ?? `at most ${likely.at(-2).probability}`;
  return ["Class ", bold(named[label]), ` (${label}): ${probability}`];
}

function cellLine(app, frame, state) {
  const { layer, rules } = app,
    { signs, labels, blank } = app.scene.strips;
  const [part, t] = partAt(app, layer, frame),
    column = state - part?.first_states[t];
  if (!(column >= 0 && column < part.width)) return [];
  const value = part.values[t * part.width + column];
  const number = value <= LOWEST_FLOAT32 ? "-inf" : value.toFixed(rules.layers[layer].decimals);
  const said = Number.isNaN(value) ? "unreachable" : `${layer} ${number}`;
  return [`State ${state}, `, bold(signs[state % 2 ? labels[state >> 1] : blank]), `: ${said}`];
}
