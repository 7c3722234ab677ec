// A saved page as host. It answers from what page.py stored, and keeps the user's edits in the
// browser's local storage, as a log of requests that it repeats after a reload.

import { Debugger } from "./debugger.js";
import { Offline, REVISIONS } from "./offline.js";
import { unpacked } from "./wire.js";

async function stored(name) {
  const bytes = Uint8Array.from(atob(document.getElementById(name).textContent), (char) =>
    char.charCodeAt(0),
  );
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return unpacked(new Uint8Array(await new Response(inflated).arrayBuffer()));
}

class Page extends Offline {
  log = [];

  async start(parent, start) {
    this.key = `npuops ${start.key}`;
    const { item = start.item, typing } = this.kept();
    await this.catchUp();
    this.app = new Debugger(parent, this, start.file);
    await this.open(item);
    if (typing) this.app.resumeTyping(typing);
    this.app.focus();
    // The same page in another tab.
    addEventListener("storage", async ({ key }) => {
      if (key === this.key && (await this.catchUp())) this.show();
    });
  }

  kept() {
    try {
      return JSON.parse(localStorage.getItem(this.key)) ?? {};
    } catch {
      return {};
    }
  }

  /** Repeat the kept requests that this tab has not seen. Return whether there were any. */
  async catchUp() {
    const unseen = this.kept().log?.slice(this.log.length) ?? [];
    this.log.push(...unseen);
    for (const request of unseen) await this.revise(request);
    return unseen.length > 0;
  }

  keep(typing) {
    try {
      localStorage.setItem(this.key, JSON.stringify({ log: this.log, item: this.item, typing }));
    } catch {
      this.app.warn("This browser cannot keep your edits across a reload. Save before you leave.");
    }
  }

  async ask(request) {
    const reply = await super.ask(request);
    if (!REVISIONS.includes(request.ask) && request.ask !== "open") return reply;
    if (request.ask !== "open") this.log.push({ ...request, item: this.item });
    this.keep();
    return reply;
  }
}

const start = await stored("start");
new Page(start, stored).start(document.querySelector("main"), start);
