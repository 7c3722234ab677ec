// The kernel as host, through anywidget.

import { Debugger } from "./debugger.js";
import { unpacked } from "./wire.js";

function render({ model, el }) {
  const replies = new Map();
  const app = new Debugger(el, {
    realigns: true,
    look(view) {
      model.set("view", { ...view, from_browser: true });
      model.save_changes();
    },
    ask: (request) =>
      new Promise((resolve, reject) => {
        const id = Math.random(); // Every view of the widget hears every reply.
        replies.set(id, { resolve, reject });
        model.send({ ...request, id });
      }),
  });
  const show = () => app.show(unpacked(model.get("shown")), model.get("view"));
  const showTable = () => app.showTable(unpacked(model.get("table")));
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
