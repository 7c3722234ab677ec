// A batch's table of items, and its groups of suspects that make the same change.

import { element, Rows } from "./common.js";

const HEADINGS = ["item", "", "verdict", "loss", "WER", "edits or problem"];

export class CorpusPanel {
  constructor(app) {
    const header = element("tr", "", ...HEADINGS.map((name) => element("th", "", name)));
    const body = element("tbody"),
      items = element("div", "items", element("table", "", element("thead", "", header), body));
    Object.assign(this, { app, table: null, list: new Rows(items, body) });
    this.caption = element("p", "aside caption");
    this.groups = element("ol", "groups");
    this.root = element("div", "batch", this.caption, element("div", "panes", items, this.groups));
  }

  show(table) {
    this.table = table;
    this.root.hidden = !table;
    if (!table) return;
    const count = (test) => table.rows.filter(test).length.toLocaleString("en");
    const edited = count((row) => row.text !== null),
      open = count((row) => row.suspects && !row.hidden);
    this.caption.textContent = `${table.caption}. ${edited} edited, ${open} with suspects left.`;
    this.list.show(
      table.rows.filter((row) => !row.hidden),
      (row) => this.itemRow(row),
    );
    this.groups.hidden = !table.groups.length;
    this.groups.replaceChildren(...table.groups.map((group) => this.groupRow(group)));
    this.select();
    if (this.app.scene) this.app.refresh();
  }

  /** The place in the table of the item in view. */
  get place() {
    return this.list.items.findIndex(({ index }) => index === this.app.item);
  }

  select() {
    this.list.select(this.place);
  }

  /** The next row that has suspects, starting again at the top. */
  nextWithSuspects() {
    const { items } = this.list;
    return [...items.slice(this.place + 1), ...items].find((row) => row.suspects);
  }

  itemRow({ index, cells: [name, verdict, loss, wer, , reason], suspects, text, touched }) {
    const done = touched && !suspects;
    const cells = [
      element("bdi", "", name),
      element(
        "span",
        "marks",
        [text !== null && "edited", done && "done"].filter(Boolean).join(", "),
      ),
      element("span", `verdict ${verdict}`, verdict),
      loss,
      wer,
      reason,
    ];
    const row = element("tr", done ? "done" : "", ...cells.map((cell) => element("td", "", cell)));
    row.title = reason;
    row.addEventListener("click", () => this.app.act({ ask: "open", item: index }));
    return row;
  }

  groupRow({ name, members }) {
    const button = (ask, text) =>
      this.app.button("", text, `${text}, in every item`, () => this.app.act({ ask, group: name }));
    return element(
      "li",
      "",
      element(
        "span",
        "edit",
        element("b", "", `${members.length}× `),
        name.replace(" -> ", "\u200e → "),
      ),
      element("span", "group", button("accept", "Accept all"), button("dismiss", "Dismiss all")),
    );
  }
}
