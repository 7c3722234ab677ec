// The files that the browser writes itself, so that saving a text never depends on Python.

import { element } from "./common.js";

/** As `TextFile.encoded` in _util/files.py. */
export function encoded(text, { encoding = "utf-8", mark = "" } = {}) {
  const marked = mark + text;
  if (!encoding.startsWith("utf-16")) return new TextEncoder().encode(marked);
  const bytes = new DataView(new ArrayBuffer(2 * marked.length));
  for (let i = 0; i < marked.length; i++)
    bytes.setUint16(2 * i, marked.charCodeAt(i), encoding === "utf-16-le");
  return bytes;
}

/** As `Slot.filled` in ctc/io/transcripts_file.py. */
function filled(text, quoting, around) {
  const special = quoting + ("\t|".includes(quoting) ? "\r\n" : '\r\n"');
  if (quoting === "json") text = JSON.stringify(text);
  else if (quoting === "line") text = text.trim().replace(/[\r\n]+/g, " ");
  else if (quoting === '"' || [...special].some((char) => text.includes(char)))
    text = `"${text.replaceAll('"', '""')}"`;
  return around.join(text);
}

/** The transcripts file with the edited texts of the table's rows. */
export function transcriptsFile(file, rows) {
  const characters = [...file.text],
    pieces = [];
  const edited = rows
    .filter(({ text }) => text !== null)
    .sort((a, b) => file.slots[a.index][0] - file.slots[b.index][0] || a.index - b.index);
  let done = 0;
  for (const { index, text } of edited) {
    const [start, stop, quoting, around] = file.slots[index];
    pieces.push(characters.slice(done, start).join(""), filled(text, quoting, around));
    done = stop;
  }
  return encoded(pieces.join("") + characters.slice(done).join(""), file);
}

export function download(bytes, name) {
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(element("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** As `as_srt` and `as_vtt` write them, in ctc/io/subtitles.py. */
export function subtitles(cues, suffix) {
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
