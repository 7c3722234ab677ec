// Sound, which comes in parts of a few seconds.

import { clamp } from "./common.js";

export async function decoded({ encoded: bytes, rate, peak }) {
  const buffer = await new OfflineAudioContext(1, 1, rate).decodeAudioData(bytes.slice().buffer);
  return { buffer, samples: buffer.getChannelData(0), rate, peak };
}

/** Plays a stretch to the sample, by the sound card's clock, fetching a little ahead. */
export class Player {
  static AHEAD_SECONDS = 3;
  static START_SECONDS = 0.03;

  constructor(onChange) {
    Object.assign(this, { onChange, run: null, context: null });
  }

  /** The time being played, or null. */
  get seconds() {
    const { run, context } = this;
    if (run?.zero === undefined) return null;
    return clamp(context.currentTime - (context.outputLatency || 0) - run.zero, run.start, run.end);
  }

  async play(sounds, partSeconds, start, end) {
    this.stop();
    const run = (this.run = { start, end, sources: [] });
    this.onChange();
    const first = Math.floor(start / partSeconds),
      last = Math.ceil(end / partSeconds) - 1;
    const load = (n) => sounds.load(`sound/${Math.min(n, last)}`);
    const [{ rate }] = await Promise.all([load(first), load(first + 1)]);
    if (run !== this.run) return;
    if (this.context?.sampleRate !== rate) {
      // At the sound's own rate, the parts join without a click.
      this.context?.close();
      this.context = new AudioContext({ sampleRate: rate });
    }
    const { context } = this,
      onSample = (seconds) => Math.round(seconds * rate) / rate;
    await context.resume();
    for (let n = first; n <= last && run === this.run; n++) {
      const { buffer } = await load(n);
      if (run !== this.run) return;
      const from = onSample(Math.max(start, n * partSeconds)),
        to = onSample(Math.min(end, (n + 1) * partSeconds));
      if (!(run.zero + from > context.currentTime)) {
        // The first part, or one that came late.
        run.zero = onSample(context.currentTime + Player.START_SECONDS) - from;
      }
      const source = new AudioBufferSourceNode(context, { buffer });
      source.connect(context.destination);
      source.start(run.zero + from, from - n * partSeconds, to - from);
      run.sources = [...run.sources.slice(-2), source];
      if (n === last) source.onended = () => run === this.run && this.stop();
      const spare = run.zero + to - context.currentTime - Player.AHEAD_SECONDS;
      await new Promise((resolve) => setTimeout(resolve, 1000 * spare));
    }
  }

  stop() {
    if (!this.run) return;
    for (const source of this.run.sources) source.stop();
    this.run = null;
    this.onChange();
  }
}
