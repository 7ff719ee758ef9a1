"use strict";
// The address, `#PLACE?QUERY`, is all the state that a page has. So a copied link, a reload and Back show the same.
const dialog = document.querySelector("dialog");
const missing = document.getElementById("missing");

function address(hash = location.hash) {
  const [, place, query] = hash.match(/^#?([^?]*)\??(.*)/);
  // Unlike decodeURIComponent, this takes a stray `%` as it is.
  return { place: new URLSearchParams(`place=${place}`).get("place"), query };
}

// `sheets` counts the steps of history that were taken since the dialog opened.
function setAddress(changes, method = "replaceState", sheets = 0) {
  const { place, query } = { ...address(), ...changes };
  history[method]({ sheets }, "", `#${place}${query && "?"}${query}`);
}

// A conversation that the page no longer holds gives way to its run.
function find(place) {
  const whole = place.startsWith("run-") ? place.split("/")[0] : place;
  return document.getElementById(place) ?? document.getElementById(whole);
}
const isSheet = (place) => find(place)?.matches(".sheet");

// Of `run-RUN/PROBE`: the probe as an anchor spells it, its id, and links to what the page now holds of it.
function probeIn(place) {
  const key = place.match(/^run-[^/]*\/(.+)/)?.[1] ?? "";
  const places = [...document.querySelectorAll("[data-probes]")].filter((one) => key && one.dataset.probes.split(" ").includes(key));
  const offers = places.map((one) => element("a", { href: `#${one.id}` }, one.dataset.offer));
  return { key, id: address(key.replaceAll(".", "%")).place, offers };
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function sayMissing(place) {
  const { id, offers } = probeIn(place);
  const [unknown, gone, links] = missing.children;
  unknown.firstElementChild.textContent = `#${place}`;
  gone.firstElementChild.textContent = id;
  links.replaceChildren(...offers);
  unknown.hidden = offers.length > 0;
  gone.hidden = links.hidden = !unknown.hidden;
}

function show({ jump }) {
  const { place } = address();
  const found = find(place);
  document.dispatchEvent(new CustomEvent("address", { detail: found }));
  missing.hidden = Boolean(found) || !place;
  if (!missing.hidden) sayMissing(place);
  if (isSheet(place)) {
    dialog.lastElementChild.replaceChildren(...found.cloneNode(true).children);
    dialog.ariaLabel = found.querySelector("h2").textContent.trim();
    if (!dialog.open) dialog.showModal();
    dialog.firstElementChild.focus();
    dialog.scrollTop = 0;
    return;
  }
  dialog.close();
  const details = found?.closest("details");
  if (details) details.open = true;
  if (jump && place) {
    landing(place).scrollIntoView();
    landing(place).focus({ preventScroll: true });
  }
}

// What takes the focus for a place.
function landing(place) {
  const found = find(place) ?? missing;
  const summary = found.closest("details")?.firstElementChild;
  if (!summary) found.tabIndex = -1;
  return summary ?? found;
}

const linksTo = (hash) => [...document.links].filter((link) => link.hash === hash);

function follow(hash, link) {
  // The step that is left keeps which link that was, for Back.
  history.replaceState({ ...history.state, exit: [link.hash, linksTo(link.hash).indexOf(link)] }, "");
  const { place, query } = address(hash);
  const steps = history.state?.sheets ?? 0;
  // A dialog that the page opened with has no step of history to go back to.
  const sheets = isSheet(place) && (steps || !dialog.open) ? steps + 1 : 0;
  setAddress(query ? { place, query } : { place }, "pushState", sheets);
  show({ jump: true });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  const details = event.target.closest("summary")?.parentElement;
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    follow(link.hash, link);
  } else if (details?.id) {
    setAddress({ place: details.open ? "" : details.id });
  } else if (event.target === dialog.firstElementChild || isOnBackdrop(event)) {
    dialog.close();
  }
});

function isOnBackdrop({ target, x, y }) {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  return target === dialog && (x < left || x > right || y < top || y > bottom);
}

dialog.addEventListener("close", () => {
  const { place } = address();
  if (dialog.open || !isSheet(place)) return;
  if (history.state?.sheets) return history.go(-history.state.sheets);
  setAddress({ place: "" });
  linksTo(`#${encodeURI(find(place).id)}`).find((link) => link.checkVisibility())?.focus();
});

// After Back, the browser restores the scroll position. An entry with no state is an address that was just typed.
function arrive(jump) {
  if (location.hash && !history.state) setAddress({});
  show({ jump });
}

// Corrects what the browser is about to do with the address, unless the reader has moved the focus by then.
function afterBrowser(correct) {
  const focused = document.activeElement;
  requestAnimationFrame(() => {
    if ([focused, document.body, find(address().place)].includes(document.activeElement)) correct();
  });
}

addEventListener("popstate", ({ state }) => {
  arrive(!state);
  // Back gives the focus to the link that was followed, and Forward to the place.
  const { place } = address();
  const [hash, number] = state?.exit ?? [];
  afterBrowser(() => {
    if (dialog.open) dialog.firstElementChild.focus();
    else if (hash) linksTo(hash)[number]?.focus();
    else if (place) landing(place).focus({ preventScroll: true });
  });
});
addEventListener("DOMContentLoaded", () => arrive(true));
// A reload closes the other probes, so the position that the browser restores is no longer that of the place.
addEventListener("pageshow", ({ persisted }) => persisted || afterBrowser(() => dialog.open || show({ jump: true })));
