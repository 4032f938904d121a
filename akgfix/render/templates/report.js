"use strict";

const FIT = "0";

function zoom(pane, how) {
  const svg = pane.querySelector("svg"), now = Number(svg.style.zoom || getComputedStyle(svg).zoom);
  const fitting = Math.min(1, (pane.closest(".linked").clientWidth - 4) / svg.width.baseVal.value);
  const next = how === FIT ? fitting : now * (how === "-" ? 0.8 : 1.25);
  svg.style.zoom = Math.min(Math.max(next, 0.05), 4);
}

function mark(picked) {
  const name = [...picked.classList].find((word) => word.startsWith("s-"));
  const choose = !picked.classList.contains("chosen");
  for (const other of picked.closest(".linked").querySelectorAll(".statement")) {
    const chosen = other.classList.toggle("chosen", choose && other.classList.contains(name));
    other.querySelector("button")?.setAttribute("aria-pressed", chosen);
    if (!chosen || other === picked) continue;
    for (let fold = other; (fold = fold.parentElement.closest("details:not(.more)"));) fold.open = true;
    const pane = other.closest("div.graph");
    if (pane) {
      const box = other.getBoundingClientRect(), frame = pane.getBoundingClientRect();
      pane.scrollBy(box.left - frame.left - frame.width / 3, box.top - frame.top - frame.height / 3);
    }
  }
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-zoom]"), statement = target.closest(".statement");
  if (button) zoom(button.closest(".pane").querySelector("div.graph"), button.dataset.zoom);
  else if (statement) mark(statement);
});

document.addEventListener("keydown", (event) => {
  const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey;
  if (isPlain && event.target.matches("div.graph") && ["+", "=", "-", FIT].includes(event.key)) zoom(event.target, event.key);
});

const index = document.getElementById("index");
if (index) {
  const body = index.querySelector("tbody"), rows = [...body.rows];
  const headers = [...index.querySelectorAll("th")];
  let indexPosition = 0;

  const pages = [...document.querySelectorAll("template")];
  let opened = null;

  // An address is a kernel's name, with its file after an @ if it has namesakes. Those come and go.
  const pageAt = (key) => pages.find((page) => page.dataset.key === key)
    ?? pages.find((page) => key === page.dataset.name || key.startsWith(page.dataset.name + "@"));

  const route = () => {
    const key = new URLSearchParams("key=" + location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)).get("key");
    const page = key && pageAt(key), missing = document.getElementById("missing");
    if (page && !index.hidden) [indexPosition, opened] = [scrollY, document.activeElement];
    index.hidden = Boolean(page);
    document.getElementById("back").hidden = !page;
    missing.hidden = Boolean(page) || !key;
    missing.textContent = `This report has no kernel named ${key}.`;
    document.querySelector("main").replaceChildren(...(page ? [page.content.cloneNode(true)] : []));
    // The keyboard goes on from the page's head, or from the link that opened it.
    (page ? document.querySelector("main h1") : opened)?.focus({ preventScroll: true });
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
