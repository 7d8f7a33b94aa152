"use strict";

const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const FRAME_MILLISECONDS = 350;

function makeSortable(table) {
  const headers = all("thead th", table);
  const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });
  headers.forEach((header, column) => {
    header.querySelector("button").addEventListener("click", () => {
      const ascending = header.getAttribute("aria-sort") !== "ascending";
      const sign = ascending ? 1 : -1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      const compare = ({ dataset: a, textContent: first }, { dataset: b, textContent: second }) => {
        if (a.value === undefined) return sign * collator.compare(first.trim(), second.trim());
        // A missing figure goes last in both directions.
        if (a.value === "" || b.value === "") return (a.value === "") - (b.value === "");
        return sign * (a.value - b.value);
      };
      const body = table.tBodies[0];
      body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
    });
  });
}

function makeFilterable(table) {
  const [search, verdict, head, count] = ["search", "verdict", "head", "count"].map((name) =>
    document.getElementById(`filter-${name}`));
  const apply = () => {
    const words = search.value.trim().toLowerCase();
    const rows = [...table.tBodies[0].rows];
    for (const row of rows) {
      row.hidden = !(
        row.cells[0].textContent.toLowerCase().includes(words) &&
        (!verdict.value || row.dataset.kinds.split(" ").includes(verdict.value)) &&
        (!head?.value || row.dataset.head === head.value)
      );
    }
    count.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} classes`;
  };
  [search, verdict, head].forEach((control) => control?.addEventListener("input", apply));
  apply();
}

// Each canvas plays one of its example's film strips, so no picture is embedded twice.
function makePlayers() {
  const visible = new Set();
  let playing = !matchMedia("(prefers-reduced-motion: reduce)").matches;
  const show = (example, frame) => {
    const cells = all(".times > *", example);
    example.dataset.frame = frame;
    cells.forEach((cell, index) => cell.classList.toggle("now", index === frame));
    for (const canvas of all("canvas", example)) {
      const strip = example.querySelector(`img.${canvas.dataset.strip}`);
      const width = strip.naturalWidth / cells.length;
      if (!width) continue;
      canvas.width = width;
      canvas.height = strip.naturalHeight;
      canvas.getContext("2d").drawImage(strip, -frame * width, 0);
    }
  };
  const setPlaying = (value) => {
    playing = value;
    all(".pause").forEach((button) => (button.textContent = playing ? "Pause" : "Play"));
  };
  const observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      visible[isIntersecting ? "add" : "delete"](target);
      if (isIntersecting) show(target, Number(target.dataset.frame ?? 0));
    }
  });
  for (const example of all(".example:has(canvas)")) {
    observer.observe(example);
    example.querySelector(".pause").addEventListener("click", () => setPlaying(!playing));
    all(".times > *", example).forEach((cell, frame) =>
      cell.addEventListener("click", () => (setPlaying(false), show(example, frame))));
  }
  setPlaying(playing);
  setInterval(() => {
    for (const example of visible) {
      const frames = example.querySelector(".times").children.length;
      show(example, (Number(example.dataset.frame) + (playing ? 1 : 0)) % frames);
    }
  }, FRAME_MILLISECONDS);
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  const details = target?.closest("details");
  if (details) details.open = true;
  target?.scrollIntoView();
}

document.body.classList.add("scripted");
all("#class-table").forEach((table) => (makeSortable(table), makeFilterable(table)));
makePlayers();
addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (link) reveal(link.getAttribute("href"));
});
addEventListener("hashchange", () => reveal(location.hash));
for (const [id, open] of [["open-all", true], ["close-all", false]]) {
  document.getElementById(id)?.addEventListener("click", () => all(".class").forEach((section) => (section.open = open)));
}
reveal(location.hash);
