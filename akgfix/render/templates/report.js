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

  const search = document.getElementById("search"), title = document.title;

  // A name that akgfix has shortened has ... for its middle.
  const holds = (text, word) => {
    let from = 0;
    return word.split("...").every((piece) => {
      const at = text.indexOf(piece, from);
      from = at + piece.length;
      return at >= 0;
    });
  };

  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const row of rows) {
      const text = row.dataset.words.toLowerCase();
      row.hidden = !words.every((word) => text.split(" ").some((one) => holds(one, word)));
    }
    document.getElementById("shown").textContent = words.length ? `${rows.filter((row) => !row.hidden).length} shown` : "";
  };
  search.addEventListener("input", filter);
  // Back brings the search's text back only after this script has run.
  addEventListener("pageshow", () => setTimeout(filter));

  // An address is a kernel's name, with the end of its path after an @ if it has namesakes.
  // Those come and go, so an address may fit several pages or none. No page is guessed.
  const namesakes = (key) => pages.filter(({ dataset }) => key === dataset.name || key.startsWith(dataset.name + "@"));
  const pageAt = (key) => {
    const exact = pages.find((page) => page.dataset.key === key);
    const fitting = namesakes(key).filter(({ dataset }) => ("/" + dataset.tail).endsWith("/" + key.slice(dataset.name.length + 1)));
    return exact ?? (fitting.length === 1 ? fitting[0] : null);
  };

  const route = () => {
    const key = new URLSearchParams("key=" + location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)).get("key");
    const page = key && pageAt(key), missing = document.getElementById("missing");
    const [namesake] = key && !page ? namesakes(key) : [];
    if (page && !index.hidden) [indexPosition, opened] = [scrollY, document.activeElement];
    index.hidden = Boolean(page);
    document.title = page ? `${page.dataset.title} · akgfix` : title;
    document.getElementById("back").hidden = !page;
    missing.hidden = Boolean(page) || !key;
    missing.textContent = namesake
      ? `This report cannot tell which kernel ${key} is. Those of that name are listed.`
      : `This report has no kernel named ${key}.`;
    if (namesake) search.value = namesake.dataset.name;
    filter();
    document.querySelector("main").replaceChildren(...(page ? [page.content.cloneNode(true)] : []));
    // The keyboard goes on from the page's head, or from the link that opened it.
    (page ? document.querySelector("main h1") : opened)?.focus({ preventScroll: true });
    scrollTo(0, page ? 0 : indexPosition);
  };
  addEventListener("hashchange", route);
  route();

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
