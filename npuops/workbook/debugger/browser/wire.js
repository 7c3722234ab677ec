// What Python sends. Places in time are frames, and places in the text are code points.

const MAX_REQUESTS = 3;
const MAX_KEPT_PARTS = 200;
const ARRAYS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  float32: Float32Array,
};

/** The inverse of `packed` in wire.py. */
export function unpacked({ buffer, byteOffset, byteLength }) {
  const bytes = buffer.slice(byteOffset, byteOffset + byteLength);
  const length = new DataView(bytes).getUint32(0, true);
  const withArrays = (value) => {
    if (value?.dtype)
      return new ARRAYS[value.dtype](bytes, 4 + length + value.offset, value.length);
    for (const key in value)
      if (typeof value[key] === "object") value[key] = withArrays(value[key]);
    return value;
  };
  return withArrays(JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, 4, length))));
}

/** The parts of a scene that have been fetched, by name. */
export class Parts {
  constructor(fetch, onArrival) {
    Object.assign(this, { fetch, onArrival, asked: new Map(), ready: new Map(), waiting: 0 });
  }

  load(name) {
    if (!this.asked.has(name)) {
      this.waiting++;
      const part = this.fetch(name).then((part) => (this.keep(name, part), part));
      this.asked.set(name, part);
      part.catch(() => {}).then(() => (this.waiting--, this.onArrival()));
    }
    return this.asked.get(name);
  }

  keep(name, part) {
    this.ready.set(name, part);
    if (this.ready.size > MAX_KEPT_PARTS) {
      const [oldest] = this.ready.keys();
      this.ready.delete(oldest);
      this.asked.delete(oldest);
    }
  }

  /** The part if it is here. Few requests are out at once, so a fast drag leaves no queue. */
  peek(name) {
    if (!this.ready.has(name) && this.waiting < MAX_REQUESTS) this.load(name);
    return this.ready.get(name);
  }
}
