// The kernel as host, through anywidget.

import { Debugger } from "./debugger.js";
import { Offline } from "./offline.js";
import { unpacked } from "./wire.js";

const GONE =
  "The kernel has stopped, so this debugger can no longer realign or open other items. " +
  "Your edits are still here: save them before you run the cell again.";

function render({ model, el }) {
  const replies = new Map();
  const kernel = {
    realigns: true,
    hasCues: true,
    look(view) {
      model.set("view", { ...view, from_browser: true });
      model.save_changes();
    },
    async ask(request) {
      const id = Math.random(); // Every view of the widget hears every reply.
      try {
        model.send({ ...request, id });
      } catch {
        await goOffline();
        throw new Error("That was not done. Try again.");
      }
      return new Promise((resolve, reject) => replies.set(id, { resolve, reject }));
    },
  };
  const app = new Debugger(el, kernel, unpacked(model.get("file")));
  const show = () => app.show(unpacked(model.get("shown")), model.get("view"));
  const showTable = () => app.corpus.show(unpacked(model.get("table")));

  /** Go on with the item in view as a saved page would. */
  async function goOffline() {
    if (app.host !== kernel) return;
    const { scene, parts, rules, item } = unpacked(model.get("shown")),
      { table } = app.corpus;
    const load = async (name) => {
      if (name !== item) throw new Error("That needs the kernel, which has stopped.");
      return { scene: { ...scene, warnings: [GONE, ...scene.warnings] }, view: app.view, parts };
    };
    const host = new Offline({ rules, table: table && { ...table, groups: [] } }, load);
    app.host = Object.assign(host, { app, hasCues: false });
    for (const { reject } of replies.values()) reject(new Error("That was not done. Try again."));
    const { typing } = app;
    app.closeEditor();
    await host.open(item);
    if (typing) app.resumeTyping(typing);
  }

  model.on("comm_live_update", goOffline); // JupyterLab sends this when the kernel restarts.
  model.on("change:shown", show);
  model.on("change:table", showTable);
  model.on("change:view", () => {
    const view = model.get("view"); // That of a new scene is taken up with the scene.
    if (view.revision === app.revision && !view.from_browser) app.look(view);
  });
  model.on("msg:custom", ({ id, error, listen }, [bytes] = []) => {
    if (listen) app.listen();
    if (error) replies.get(id)?.reject(new Error(error));
    else replies.get(id)?.resolve(unpacked(bytes));
    replies.delete(id);
  });
  show();
  showTable();
  return () => app.close();
}

export default { render };
