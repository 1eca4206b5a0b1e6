// Sorts by a column when its heading is pressed. Cells without a value go last either way.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";

    const numeric = heading.classList.contains("number");
    const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    const body = heading.closest("table").tBodies[0];
    const rows = Array.from(body.rows, (row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, key: numeric ? cell.dataset.value : cell.textContent };
    });
    rows.sort((a, b) => !a.key - !b.key || (a.key ? sign * compare(a.key, b.key) : 0));
    body.replaceChildren();
    for (const { row } of rows) body.append(row);
  });
}

// Shows only the rows that contain every word typed above their table.
for (const filter of document.querySelectorAll("input[type=search]")) {
  filter.addEventListener("input", () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const row of filter.nextElementSibling.querySelectorAll("tbody tr")) {
      const text = Array.from(row.cells, (cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
}
