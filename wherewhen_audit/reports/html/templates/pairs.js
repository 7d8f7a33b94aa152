// A scan's leaks, a page at a time. The address holds the page and the filter, and the browser keeps what is accepted.
const PAIRS_A_PAGE = 24;

function makePairs(section) {
  const pairs = all(".pair", section).map((card) => ({ card, box: card.querySelector("input") }));
  const [find, choice] = all(".pair-controls [name]", section);
  const button = (id) => document.getElementById(id);
  const storeKey = `wherewhen-audit ${section.dataset.scan}`;
  const accepted = () => pairs.filter(({ box }) => box.checked).map(({ card }) => card.dataset.csv);
  let found, page, onPage;

  const keep = () => {
    button("export").textContent = `Export ${accepted().length} accepted as CSV`;
    try { localStorage.setItem(storeKey, JSON.stringify(accepted())); } catch {} // a browser may forbid or limit it
  };
  // Only a new filter changes the list, so that accepting a pair moves no other onto a page that has been seen.
  const findPairs = () => {
    const { options } = readAddress();
    [find.value, choice.value] = [options.get("find") ?? "", options.get("show") ?? ""];
    found = pairs.filter(({ card, box }) =>
      ["", card.dataset.basis, box.checked ? "accepted" : "open"].includes(choice.value)
      && card.querySelector(".reels").textContent.toLowerCase().includes(find.value.trim().toLowerCase()));
    showPage();
  };
  const showPage = () => {
    const { options } = readAddress();
    const last = Math.max(1, Math.ceil(found.length / PAIRS_A_PAGE));
    page = Math.min(last, Math.max(1, parseInt(options.get("page")) || 1));
    onPage = new Set(found.slice((page - 1) * PAIRS_A_PAGE, page * PAIRS_A_PAGE));
    for (const pair of pairs) pair.card.hidden = !onPage.has(pair);
    [button("earlier").disabled, button("later").disabled] = [page === 1, page === last];
    button("pair-count").textContent = `Page ${page} of ${last}, with ${found.length} of ${pairs.length} pairs`;
  };
  const turn = (pages) => {
    changeOptions(section, { page: page + pages });
    showPage();
    section.scrollIntoView();
    [...onPage][0].box.focus({ preventScroll: true });
  };

  try {
    const kept = new Set(JSON.parse(localStorage.getItem(storeKey)));
    for (const { card, box } of pairs) box.checked = kept.has(card.dataset.csv);
  } catch {}
  for (const one of [find, choice]) {
    one.addEventListener("input", () => (changeOptions(section, { [one.name]: one.value, page: "" }), findPairs()));
  }
  section.querySelector(".pairs").addEventListener("change", keep);
  button("earlier").addEventListener("click", () => turn(-1));
  button("later").addEventListener("click", () => turn(1));
  button("accept-page").addEventListener("click", () => (onPage.forEach(({ box }) => (box.checked = true)), keep()));
  button("clear-page").addEventListener("click", () => (onPage.forEach(({ box }) => (box.checked = false)), keep()));
  button("export").addEventListener("click", () => {
    const href = URL.createObjectURL(new Blob([section.dataset.csv, ...accepted()], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: "accepted_leaks.csv" }).click();
  });
  addEventListener("popstate", findPairs);
  keep();
  findPairs();
}

all("#leaks").forEach(makePairs);
