"use strict";
// The address holds the view, as #TARGET?sort=KEY&order=down&search=TEXT. A history entry holds where the reader was.

const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const table = document.querySelector("table.sortable");
const givenRows = table ? [...table.tBodies[0].rows] : [];
const controls = all(".filters [name]");
const FOCUSED = "a, button, input, select, summary, [tabindex], [id]";
const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });

function readAddress() {
  const [target, query] = location.hash.slice(1).split("?");
  return { target, options: new URLSearchParams(query) };
}

function address(target, options) {
  return `#${target}${options.size ? `?${options}` : ""}`;
}

function place() {
  const open = all("details").flatMap((details, index) => (details.open ? [index] : []));
  const focus = all(FOCUSED).indexOf(document.activeElement);
  return { open, focus, top: scrollY, tableTop: table?.parentElement.scrollTop };
}

function showTable(options) {
  if (!table) return;
  const headers = all("thead th", table);
  const column = headers.findIndex((header) => header.dataset.key === options.get("sort"));
  const sign = options.get("order") === "down" ? -1 : 1;
  headers.forEach((header) => header.removeAttribute("aria-sort"));
  headers[column]?.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = ({ dataset: a, textContent: first }, { dataset: b, textContent: second }) => {
    if (a.value === undefined) return sign * collator.compare(first.trim(), second.trim());
    // A missing figure goes last in both directions.
    if (a.value === "" || b.value === "") return (a.value === "") - (b.value === "");
    return sign * (a.value - b.value);
  };
  const rows = column < 0 ? givenRows : [...givenRows].sort((a, b) => compare(a.cells[column], b.cells[column]));
  if (rows.some((row, index) => row !== table.tBodies[0].rows[index])) table.tBodies[0].append(...rows);

  const passes = (row, { name, value }) =>
    name === "search"
      ? row.cells[0].textContent.toLowerCase().includes(value.trim().toLowerCase())
      : !value || row.dataset[name].split("|").includes(value);
  for (const control of controls) control.value = options.get(control.name) ?? "";
  for (const row of rows) row.hidden = !controls.every((control) => passes(row, control));
  const count = document.getElementById("filter-count");
  count.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} ${count.dataset.unit}`;
}

function show() {
  const { target, options } = readAddress();
  showTable(options);
  linkTo(options);
  if (history.state) {
    all("details").forEach((details, index) => (details.open = history.state.open.includes(index)));
    scrollTo(0, history.state.top);
    if (table) table.parentElement.scrollTop = history.state.tableTop;
    focusOn(all(FOCUSED)[history.state.focus]);
    return;
  }
  const element = document.getElementById(target);
  const details = element?.closest("details");
  if (details) details.open = true;
  element?.scrollIntoView();
  focusOn(details?.querySelector("summary") ?? element);
  remember();
}

// The next Tab then goes on from there.
function focusOn(element) {
  if (element?.tabIndex < 0) element.tabIndex = -1;
  element?.focus({ preventScroll: true });
}

// Links carry the view, so that one that is opened in another tab keeps it.
function linkTo(options) {
  for (const link of all('a[href^="#"]')) link.setAttribute("href", address(link.hash.slice(1).split("?")[0], options));
}

function remember() {
  history.replaceState(place(), "");
}

function changeOptions(section, changes) {
  const { options } = readAddress();
  for (const [name, value] of Object.entries(changes)) value ? options.set(name, value) : options.delete(name);
  history.replaceState(place(), "", address(section.id, options));
  linkTo(options);
  return options;
}

function changeTable(changes) {
  showTable(changeOptions(table.closest("section"), changes));
}

function setOpen(isOpen) {
  all(".class").forEach((section) => (section.open = isOpen));
}

document.body.classList.add("scripted");
history.scrollRestoration = "manual";
for (const header of table ? all("thead th", table) : []) {
  header.querySelector("button").addEventListener("click", () =>
    changeTable({ sort: header.dataset.key, order: header.getAttribute("aria-sort") === "ascending" ? "down" : "" }));
}
for (const control of controls) control.addEventListener("input", () => changeTable({ [control.name]: control.value }));
addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  link.focus({ preventScroll: true });
  remember();
  history.pushState(null, "", link.hash);
  show();
});
addEventListener("click", ({ target }) => {
  const section = target.closest(".class > summary")?.parentElement;
  if (section && !section.open) history.replaceState(place(), "", address(section.id, readAddress().options));
});
let pause; // browsers limit how often history may change
for (const name of ["scroll", "toggle", "focusin"]) {
  addEventListener(name, () => (clearTimeout(pause), (pause = setTimeout(remember, 150))), true);
}
addEventListener("popstate", show);
document.getElementById("open-all")?.addEventListener("click", () => setOpen(true));
document.getElementById("close-all")?.addEventListener("click", () => setOpen(false));
for (const button of all("button.copy")) {
  button.addEventListener("click", () => navigator.clipboard.writeText(button.parentElement.nextElementSibling.textContent));
}
