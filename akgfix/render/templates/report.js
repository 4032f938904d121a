"use strict";

document.addEventListener("click", (event) => {
  const picked = event.target.closest(".statement");
  if (!picked) return;
  const name = [...picked.classList].find((word) => word.startsWith("s-"));
  const choose = !picked.classList.contains("chosen");
  for (const other of picked.closest(".linked").querySelectorAll(".statement")) {
    const chosen = other.classList.toggle("chosen", choose && other.classList.contains(name));
    const pane = other.closest("div.graph");
    if (chosen && pane && other !== picked) {
      const box = other.getBoundingClientRect(), frame = pane.getBoundingClientRect();
      pane.scrollBy(box.left - frame.left - frame.width / 3, box.top - frame.top - frame.height / 3);
    }
  }
});

const index = document.getElementById("index");
if (index) {
  const body = index.querySelector("tbody"), rows = [...body.rows];
  const headers = [...index.querySelectorAll("th")];
  let indexPosition = 0;

  const route = () => {
    const page = document.getElementById("page-" + location.hash.slice(1));
    if (page && !index.hidden) indexPosition = scrollY;
    index.hidden = Boolean(page);
    document.getElementById("back").hidden = !page;
    document.querySelector("main").replaceChildren(...(page ? [page.content.cloneNode(true)] : []));
    scrollTo(0, page ? 0 : indexPosition);
  };
  addEventListener("hashchange", route);
  route();

  document.getElementById("search").addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const row of rows) row.hidden = !words.every((w) => row.dataset.words.toLowerCase().includes(w));
    document.getElementById("shown").textContent = `${rows.filter((row) => !row.hidden).length} shown`;
  });

  headers.forEach((header, column) => header.addEventListener("click", () => {
    const numeric = "number" in rows[0].cells[column].dataset;
    const before = header.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    for (const other of headers) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    rows.sort((one, other) => {
      const a = one.cells[column], b = other.cells[column];
      const order = numeric ? a.dataset.number - b.dataset.number : a.textContent.localeCompare(b.textContent);
      return descending ? -order : order;
    });
    body.append(...rows);
  }));
}
