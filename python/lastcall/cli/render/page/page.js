"use strict";
// Sorts, filters and pages the incidents. It only moves and hides rows, and never makes markup of their text.
const table = document.getElementById("incidents");
if (table) {
  const PAGE = 25;
  const [filter, paging, count, more] = ["filter", "paging", "count", "more"].map((id) => document.getElementById(id));
  const body = table.tBodies[0];
  const rows = Array.from(body.rows, (row) => ({ row, text: row.textContent.toLowerCase() }));
  let limit = PAGE;

  const show = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matching = rows.filter(({ text }) => words.every((word) => text.includes(word)));
    const shown = matching.slice(0, limit).map(({ row }) => row);
    for (const row of shown) row.hidden = false;
    body.replaceChildren(...shown);
    count.textContent = `Showing ${shown.length.toLocaleString("en")} of ${matching.length.toLocaleString("en")}.`;
    more.hidden = shown.length === matching.length;
    return shown;
  };

  const sortBy = (heading) => {
    const isNumeric = "numeric" in heading.dataset;
    const before = heading.getAttribute("aria-sort");
    const ascends = before ? before === "descending" : !isNumeric;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascends ? "ascending" : "descending");
    for (const it of rows) {
      const cell = it.row.cells[heading.cellIndex];
      const key = cell.dataset.key ?? cell.textContent;
      it.key = isNumeric ? Number(key) : key.toLowerCase();
    }
    rows.sort((a, b) => ((a.key > b.key) - (a.key < b.key)) * (ascends ? 1 : -1));
    show();
  };

  for (const heading of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(heading));
    heading.append(button);
  }
  filter.addEventListener("input", () => {
    limit = PAGE;
    show();
  });
  more.addEventListener("click", () => {
    const next = limit;
    limit *= 4;
    show()[next].querySelector("summary").focus();
  });

  // Paper cannot be unfolded.
  let folded = [];
  addEventListener("beforeprint", () => {
    folded = [...body.querySelectorAll("details:not([open])")];
    for (const details of folded) details.open = true;
  });
  addEventListener("afterprint", () => {
    for (const details of folded) details.open = false;
  });

  filter.hidden = paging.hidden = false;
  show();
}
