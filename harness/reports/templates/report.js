
const search = document.getElementById("search");
const state = document.getElementById("state");
const probes = [...document.querySelectorAll(".probe")];
// What a probe is and what happened in it. Checks that held are left out, since every probe names every store there.
const SEARCHED = ":scope > summary, .say, .reply, .rows, .opinion, .finding, .field";
const fold = (text) => text.normalize("NFC").toLowerCase().replaceAll("ё", "е");
const texts = new Map();

function textOf(probe) {
  if (!texts.has(probe)) texts.set(probe, fold([...probe.querySelectorAll(SEARCHED)].map((part) => part.textContent).join(" ")));
  return texts.get(probe);
}

function filter() {
  const words = fold(search.value).split(/\s+/).filter(Boolean);
  const fits = (probe) => (!state.value || probe.dataset.state === state.value) && words.every((word) => textOf(probe).includes(word));
  for (const probe of probes) probe.hidden = !fits(probe);
  const shown = probes.filter((probe) => !probe.hidden);
  const ids = new Set(shown.map((probe) => probe.dataset.id));
  const active = words.length > 0 || state.value !== "";
  for (const row of document.querySelectorAll(".grid [data-id]")) row.hidden = active && !ids.has(row.dataset.id);
  for (const grid of grids) if (stopOf(grid).closest("[hidden]")) moveStop(grid, newestRun(grid));
  document.getElementById("shown").textContent = active ? `${shown.length} of ${probes.length} shown.` : "";
  document.getElementById("unsearched").hidden = words.length === 0;
}

function applyFields() {
  filter();
  const { place } = address();
  const query = new URLSearchParams([["q", search.value], ["status", state.value]].filter(([, value]) => value));
  setAddress({ place: find(place)?.closest("[hidden]") ? "" : place, query: query.toString() });
}
search.addEventListener("input", applyFields);
state.addEventListener("input", applyFields);

document.addEventListener("address", ({ detail: found }) => {
  const query = new URLSearchParams(address().query);
  search.value = query.get("q") ?? "";
  const status = query.get("status") ?? "";
  // A saved link to the failures must show none on a night that has none.
  if (![...state.options].some((option) => option.value === status)) state.add(new Option(`${status} (0)`, status));
  state.value = status;
  filter();
  // A link to a probe outweighs a filter that hides it.
  if (found?.closest(".probe")?.hidden) {
    search.value = state.value = "";
    applyFields();
  }
});

// A link to a conversation that the page does not hold opens its run, with what the grid knows of the probe.
document.addEventListener("address", ({ detail: found }) => {
  document.querySelector(".sheet .asked")?.remove();
  const { place } = address();
  if (!found?.dataset.command || found.id === place) return;
  const { key, id, offers } = probeIn(place);
  const day = [...document.querySelectorAll(".grid thead a")].find((link) => address(link.hash).place === found.id);
  const row = [...day.closest("table").rows].find((one) => one.dataset.key === key);
  const cell = row?.cells[day.parentElement.cellIndex].firstElementChild;
  const passed = cell?.matches(".pass");
  const command = element("code", {}, found.dataset.command);
  const words = passed
    ? [" passed in this run. Passing conversations of earlier runs are not kept on this page. See it with ", command, "."]
    : cell?.className === "cell"
      ? [" was not in this run."]
      : [" has no conversation of this run on this page. Look for it with ", command, "."];
  const note = [element("p", {}, element("b", {}, id), ...words), element("nav", { className: "chips" }, ...offers)];
  const card = element("div", { className: `card notice ${passed ? "pass" : "warn"}` }, ...note);
  found.prepend(element("div", { className: "asked" }, card, element("p", { className: "facts" }, "The whole run:")));
});

// A grid is one tab stop, and the arrow keys move between its links.
const grids = [...document.querySelectorAll(".grid")];
const linksIn = (element) => [...element.querySelectorAll("a[href]")];
const newestRun = (grid) => linksIn(grid.tHead).at(-1);
const stopOf = (grid) => grid.querySelector("[tabindex='0']");

function moveStop(grid, link) {
  stopOf(grid)?.setAttribute("tabindex", -1);
  link.tabIndex = 0;
}

function neighbour(grid, link, key) {
  const row = link.closest("tr");
  const rows = [...grid.rows].filter((other) => !other.hidden && other.querySelector("a[href]"));
  const inRow = linksIn(row);
  const distance = (other) => Math.abs(other.parentElement.cellIndex - link.parentElement.cellIndex);
  const nearestIn = (other) => other && linksIn(other).sort((one, two) => distance(one) - distance(two))[0];
  const moves = {
    ArrowLeft: () => inRow[inRow.indexOf(link) - 1],
    ArrowRight: () => inRow[inRow.indexOf(link) + 1],
    ArrowUp: () => nearestIn(rows[rows.indexOf(row) - 1]),
    ArrowDown: () => nearestIn(rows[rows.indexOf(row) + 1]),
    Home: () => inRow[0],
    End: () => inRow.at(-1),
  };
  return moves[key] && (moves[key]() ?? link);
}

for (const grid of grids) {
  for (const link of linksIn(grid)) link.tabIndex = -1;
  moveStop(grid, newestRun(grid));
  // Passes are no links, so that the page stays small and the arrow keys go from one trouble to the next.
  grid.addEventListener("click", ({ target }) => {
    if (!target.matches("i.pass")) return;
    const day = newestRun(grid).closest("tr").cells[target.parentElement.cellIndex].firstElementChild;
    follow(`${day.hash}/${target.closest("tr").dataset.key}`, day);
  });
  grid.addEventListener("focusin", (event) => moveStop(grid, event.target));
  grid.addEventListener("keydown", (event) => {
    const next = !(event.altKey || event.metaKey) && neighbour(grid, event.target, event.key);
    if (!next) return;
    event.preventDefault();
    next.focus({ preventScroll: true });
    next.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
}
