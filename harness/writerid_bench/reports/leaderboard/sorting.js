// A heading sorts the entries by its column. Blanks stay last, and the control stays beneath.
const words = new Intl.Collator(undefined, { numeric: true });

function keyOf(cell) {
  const { order } = cell.dataset;
  const text = cell.textContent.trim();
  return order ? Number(order) : text && text !== "unmeasured" ? text : null;
}

function sortBy(heading) {
  const table = heading.closest("table");
  const was = heading.ariaSort;
  const ascending = was ? was === "descending" : "ascending" in heading.dataset;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";

  const [body] = table.tBodies;
  const keyed = Array.from(body.rows, (row) => [keyOf(row.cells[heading.cellIndex]), row]);
  keyed.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return (ascending ? 1 : -1) * (typeof a === "number" ? a - b : words.compare(a, b));
  });
  body.replaceChildren();
  for (const [, row] of keyed) body.append(row);
}

for (const button of document.querySelectorAll(".ranking thead button")) {
  button.addEventListener("click", () => sortBy(button.parentNode));
}
