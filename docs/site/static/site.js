// Make wide blocks readable in a narrow window. Only the browser knows which ones do not fit.

const overflows = (element) => element.scrollWidth > element.clientWidth + 1;

/** Lay a table out as one group of labelled cells for each row, if its columns do not fit. */
function stackIfTooWide(table) {
  const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const cell of table.querySelectorAll("td")) cell.dataset.label = headings[cell.cellIndex];
  table.classList.remove("stacked");
  table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth + 1);
}

function fit() {
  for (const head of document.querySelectorAll("article thead")) stackIfTooWide(head.parentElement);
  // A grid or a formula has to keep its shape, so it scrolls, and says so.
  for (const block of document.querySelectorAll("article div")) {
    block.classList.remove("scrolls");
    block.classList.toggle("scrolls", getComputedStyle(block).overflowX === "auto" && overflows(block));
  }
}

addEventListener("DOMContentLoaded", fit);
addEventListener("resize", fit);
addEventListener("toggle", fit, { capture: true }); // A folded answer has no width until it opens.
