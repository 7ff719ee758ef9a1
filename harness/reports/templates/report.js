"use strict";
const search = document.getElementById("search");
const state = document.getElementById("state");
const probes = [...document.querySelectorAll(".probe")];
const fold = (text) => text.normalize("NFC").toLowerCase().replaceAll("ё", "е");
let texts;

function filter() {
  texts ??= probes.map((probe) => fold(probe.textContent));
  const words = fold(search.value).split(/\s+/).filter(Boolean);
  const shown = probes.filter((probe, n) => {
    const fits = (!state.value || probe.dataset.state === state.value) && words.every((word) => texts[n].includes(word));
    probe.hidden = !fits;
    return fits;
  });
  const ids = new Set(shown.map((probe) => probe.dataset.id));
  const active = words.length > 0 || state.value !== "";
  for (const row of document.querySelectorAll(".row[data-id]")) row.hidden = active && !ids.has(row.dataset.id);
  document.getElementById("shown").value = active ? `${shown.length} of ${probes.length} shown` : "";
}
search.addEventListener("input", filter);
state.addEventListener("input", filter);

// A cell of the grid shows its part of the run's digest in place, so the reader keeps their position.
const dialog = document.querySelector("dialog");
document.addEventListener("click", (event) => {
  const cell = event.target.closest(".row > a");
  if (cell) {
    event.preventDefault();
    const probe = cell.parentElement.dataset.id;
    const [summary, ...parts] = document.querySelector(cell.hash).cloneNode(true).children;
    const title = document.createElement("h3");
    title.append(...summary.childNodes);
    const wanted = parts.filter((part) => probe === undefined || [undefined, probe].includes(part.dataset.id));
    dialog.lastElementChild.replaceChildren(title, ...wanted);
    dialog.showModal();
  } else if (event.target.matches("dialog > button")) {
    dialog.close();
  }
});
