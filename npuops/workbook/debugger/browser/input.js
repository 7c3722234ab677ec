// What keys, the pointer and the wheel do to a debugger.

const DRAG_PIXELS = 4; // A press that moves less is a click.

export function onKey(app, event) {
  // JupyterLab keeps its shortcuts with Ctrl, such as the one that saves the notebook.
  app.root.toggleAttribute("data-lm-suppress-shortcuts", !(event.ctrlKey || event.metaKey));
  if (event.isComposing) return; // Enter then chooses a character, as in typing Chinese.
  const action = (event.target === app.editor?.field ? editorKey : commandKey)(app, event);
  if (!action) return;
  event.preventDefault();
  event.stopPropagation();
  action();
}

function editorKey(app, { key, ctrlKey, metaKey }) {
  if (key === "Escape") return () => app.closeEditor();
  return key === "Enter" && (!app.editor.whole || ctrlKey || metaKey)
    ? () => app.applyEditor()
    : null;
}

function commandKey(app, { key, ctrlKey, metaKey, altKey, repeat, target }) {
  const undo = () => app.act({ ask: "undo" }),
    once = (action) => (repeat ? () => {} : action);
  if (ctrlKey || metaKey || altKey) return key === "z" && !altKey ? undo : null;
  if (target.matches("button, summary") && (key === " " || key === "Enter")) return null;
  const name = key.length === 1 ? key.toLowerCase() : key;
  const always = {
    "[": () => app.stepItem(-1),
    "]": () => app.stepItem(1),
    n: () => app.nextSuspect(),
    ArrowDown: () => app.nextSuspect(),
    u: undo,
  };
  if (!app.frames) return always[name];
  // The arrows follow time, which runs to the right in any script.
  return {
    ...always,
    " ": once(() => app.playOrStop()),
    ArrowLeft: () => app.stepWord(-1),
    ArrowRight: () => app.stepWord(1),
    ArrowUp: () => app.previousSuspect(),
    ",": () => app.selectFrame(app.view.frame - 1),
    ".": () => app.selectFrame(app.view.frame + 1),
    "+": () => app.zoom(0.5),
    "=": () => app.zoom(0.5),
    "-": () => app.zoom(2),
    0: () => app.zoom(Infinity),
    Enter: () => app.editWord(app.word),
    Escape: () => (app.closeEditor(), app.player.stop()),
    l: () => app.listen(),
    a: once(() => app.decide("accept", app.view.suspect)),
    d: once(() => app.decide("dismiss", app.view.suspect)),
  }[name];
}

export function listenToPointer(app) {
  const { timeline, transcript } = app,
    { canvas } = timeline;
  const place = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return { x: event.clientX - left - timeline.left, y: event.clientY - top };
  };
  const jump = ({ x }) => app.pan({ start: (x / timeline.width) * app.frames - app.view.span / 2 });

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    const at = (app.pointer = place(event));
    app.drag = {
      ...at,
      start: app.view.start,
      overview: timeline.stripAt(at.y)?.name === "all",
      moved: false,
    };
    canvas.setPointerCapture(event.pointerId);
    if (app.drag.overview) jump(at);
  });
  canvas.addEventListener("pointermove", (event) => {
    const at = (app.pointer = place(event)),
      { drag } = app;
    if (drag) drag.moved ||= Math.abs(at.x - drag.x) > DRAG_PIXELS;
    if (drag?.overview) jump(at);
    else if (drag?.moved) app.pan({ start: drag.start - (at.x - drag.x) / timeline.scale });
    const clickable = timeline.stripAt(at.y)?.name === "all" || timeline.wordUnder(at) !== null;
    canvas.style.cursor = drag?.moved ? "grabbing" : clickable ? "pointer" : "crosshair";
    app.redraw();
  });
  canvas.addEventListener("pointerup", (event) => {
    const at = place(event),
      { drag } = app;
    app.drag = null;
    app.focus();
    if (!drag || drag.moved || drag.overview || at.x < 0) return;
    if (timeline.wordUnder(at) !== null) return app.selectWord(timeline.wordUnder(at));
    app.player.stop();
    app.selectFrame(timeline.frameAt(at.x));
  });
  for (const name of ["pointerleave", "pointercancel"]) {
    canvas.addEventListener(
      name,
      () => (Object.assign(app, { pointer: null, drag: null }), app.redraw()),
    );
  }
  canvas.addEventListener("dblclick", (event) => app.editWord(timeline.wordUnder(place(event))));
  canvas.addEventListener(
    "wheel",
    (event) => {
      const pixels = event.deltaMode ? 30 : 1,
        { start, span } = app.view; // Some wheels count lines.
      const sideways = event.shiftKey
        ? event.deltaX || event.deltaY
        : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
      // With everything in view, a turn further scrolls the page, which is otherwise a trap.
      if (!sideways && !event.ctrlKey && event.deltaY > 0 && span >= app.frames) return;
      event.preventDefault();
      if (sideways) app.pan({ start: start + (sideways * pixels) / timeline.scale });
      else
        app.zoom(
          2 ** ((event.deltaY * pixels) / (event.ctrlKey ? 100 : 300)),
          timeline.frameAt(Math.max(0, place(event).x)),
        );
    },
    { passive: false },
  );

  const wordOf = ({ target }) => transcript.spans.indexOf(target);
  let clicked = -1; // The first click of two may scroll another word under the pointer.
  transcript.pane.addEventListener("click", (event) => {
    if (event.detail > 1) return;
    clicked = wordOf(event);
    if (clicked < 0) return;
    app.selectWord(clicked);
    app.focus();
  });
  transcript.pane.addEventListener("dblclick", () => app.editWord(clicked));
  transcript.pane.addEventListener("pointerover", (event) => {
    if (wordOf(event) >= 0) event.target.title = app.scene.words[wordOf(event)].tip;
  });
}
