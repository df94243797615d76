// The list beside the open draft: keeping it fresh, moving through it, and selecting from it.

import { showTogether } from "./bulk.js";
import { fetchHtml, find, findAll, toast } from "./page.js";
import { checkForNews, open, openId, press } from "./panel.js";

const REFRESH_MILLISECONDS = 2000;

const main = find("main");
const query = new URLSearchParams(location.search);
query.set("status", main.dataset.status);
const selected = new Set();
const lastHtml = new Map();
// Where the open draft stood, for moving on after it has left the list.
let lastPlace = 0;

const listedIds = () => findAll("#rows li").map((row) => row.dataset.id);

function markRows() {
  const ids = listedIds();
  if (ids.includes(openId())) lastPlace = ids.indexOf(openId());
  for (const id of selected) if (!ids.includes(id)) selected.delete(id);
  for (const row of findAll("#rows li")) {
    find("a", row).ariaCurrent = row.dataset.id === openId() ? "true" : null;
    for (const box of findAll("input", row)) box.checked = selected.has(row.dataset.id);
  }
  if (!find("#open-bulk")) return;
  find("#open-bulk").disabled = selected.size === 0;
  find("#open-bulk .count").textContent = selected.size;
  find("#select-all").checked = selected.size > 0 && selected.size === ids.length;
}

async function refreshList() {
  for (const fresh of findAll("[data-live]", await fetchHtml(`/inbox/list?${query}`))) {
    const old = find(`#${fresh.id}`);
    const focused = old.contains(document.activeElement) && document.activeElement;
    const focusedRow = focused && focused.closest("li");
    if (lastHtml.get(fresh.id) === fresh.innerHTML || (focused && !focusedRow)) continue;
    lastHtml.set(fresh.id, fresh.innerHTML);
    // Not by moving the nodes: each option would become the selected one on its way out.
    old.innerHTML = fresh.innerHTML;
    if (focusedRow) find(`li[data-id="${focusedRow.dataset.id}"] ${focused.localName}`)?.focus({ preventScroll: true });
  }
  markRows();
}

function step(direction) {
  const ids = listedIds();
  const place = ids.includes(openId()) ? lastPlace + direction : Math.min(lastPlace + Math.min(direction, 0), ids.length - 1);
  if (ids[place]) open(ids[place]);
}

async function moveOn({ detail: decided }) {
  const ids = listedIds();
  const place = ids.includes(decided) ? ids.indexOf(decided) : lastPlace;
  const others = ids.filter((id) => id !== decided);
  await open(others[Math.min(place, others.length - 1)]);
  refreshList().catch(() => {});
}

function toggle(id) {
  if (!selected.delete(id) && find("#open-bulk")) selected.add(id);
  markRows();
}

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  x: () => toggle(openId()),
  b: () => find("#open-bulk")?.click(),
  "/": () => find("#search").focus(),
  "?": () => find("#help").showModal(),
};

document.addEventListener("keydown", (event) => {
  if (find("dialog[open]") || event.altKey) return;
  if (press(event)) return event.preventDefault();
  if (event.key === "Escape") return event.target.blur();
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
});

find("#rows").addEventListener("click", (event) => {
  const id = event.target.closest("li")?.dataset.id;
  if (!id || event.ctrlKey || event.metaKey) return;
  if (event.target.matches("input")) return toggle(id);
  event.preventDefault();
  main.classList.add("reading");
  open(id);
});

find("#panel").addEventListener("decided", moveOn);
find("#panel").addEventListener("left", () => main.classList.remove("reading"));
find("#panel").addEventListener("opened", () => {
  markRows();
  find("#rows [aria-current]")?.scrollIntoView({ block: "nearest" });
  if (!openId()) main.classList.remove("reading");
  query.set("draft", openId() ?? "");
  history.replaceState(null, "", `/?${query}`);
});
find("#bulk").addEventListener("decided", () => {
  selected.clear();
  refreshList().catch(() => {});
});
find("#filters").addEventListener("change", (event) => event.target.matches("select") && find("#filters").submit());
find("#open-help").addEventListener("click", KEYS["?"]);
find("#open-bulk")?.addEventListener("click", () => showTogether(listedIds().filter((id) => selected.has(id))));
find("#select-all")?.addEventListener("change", ({ target }) => {
  selected.clear();
  if (target.checked) listedIds().forEach((id) => selected.add(id));
  markRows();
});

async function keepFresh() {
  if (!document.hidden) await Promise.all([refreshList(), checkForNews()]).catch((error) => toast(error.message, true));
  setTimeout(keepFresh, REFRESH_MILLISECONDS);
}

markRows();
setTimeout(keepFresh, REFRESH_MILLISECONDS);
