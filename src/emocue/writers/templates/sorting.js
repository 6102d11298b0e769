// Sorting a table of statistics.

const compareText = new Intl.Collator(undefined, { numeric: true }).compare;

function getSortKey(cell) {
  return "value" in cell.dataset ? Number(cell.dataset.value) : cell.textContent;
}

delegateEvent("click", ".statistics thead th:has(button)", (heading) => {
  const previousOrder = heading.getAttribute("aria-sort");
  const isAscending = previousOrder ? previousOrder === "descending" : !heading.matches("[data-descending]");
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", isAscending ? "ascending" : "descending");

  const compareKeys = (a, b) => (typeof a === "number" ? a - b : compareText(a, b));
  for (const body of heading.closest("table").tBodies) {
    const entries = [...body.rows].map((row) => [getSortKey(row.cells[heading.cellIndex]), row]);
    entries.sort(([a], [b]) => (isAscending ? compareKeys(a, b) : compareKeys(b, a)));
    body.replaceChildren();
    for (const [, row] of entries) body.append(row);
  }
  heading.closest(".scroll").scrollTop = 0;
});
