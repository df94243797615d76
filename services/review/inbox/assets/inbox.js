// The list beside the open draft: filtering it, keeping it fresh and moving through it. The address
// says what is shown, so a reload and the browser's Back button both work.

import { clearSelection, select, showSelection, showTogether, toggle } from "./bulk.js";
import { focusText, openId } from "./forms.js";
import { listenToKeys } from "./keys.js";
import { keepFresh, refreshLive } from "./live.js";
import { filled, find, findAll, toast } from "./page.js";
import { checkForNews, open, wantedId } from "./panel.js";
import { whileChanging } from "./rest.js";
import { hasEdit } from "./typed.js";

const main = find("main");
const filters = find("#filters");
const onePane = matchMedia("(max-width: 50rem)");

// The filters and the cursor.
let view = filled([...new FormData(filters), ["status", main.dataset.status], ["cursor", find("#rows ul").dataset.cursor]]);
// Moves wait for each other, since one may have to turn the page first.
let lastMove = Promise.resolve();

// Newest first. An id begins with its time, so ids compare as the list is ordered.
const listedIds = () => findAll("#rows li").map((row) => row.dataset.id);
const isReading = () => !onePane.matches || main.classList.contains("reading");

function address() {
  const draft = isReading() && wantedId();
  return `/?${new URLSearchParams({ ...view, ...(draft && { draft }) })}`;
}

function markRows() {
  for (const row of findAll("#rows li")) {
    find("a", row).ariaCurrent = row.dataset.id === openId() ? "true" : null;
    row.classList.toggle("unsaved", hasEdit(row.dataset.id));
  }
  showSelection();
}

async function refreshList() {
  const asked = view;
  await refreshLive(`/inbox/list?${new URLSearchParams(view)}`);
  // The server turns back from a page that has run empty.
  if (asked === view) view = filled(Object.entries({ ...view, cursor: find("#rows ul").dataset.cursor }));
  markRows();
}

async function changeView(changes) {
  view = filled(Object.entries({ ...view, cursor: "", ...changes }));
  for (const name of ["search", "kind", "source"]) filters.elements[name].value = view[name] ?? "";
  await refreshList();
  find("#rows").scrollTop = 0;
}

function move(work) {
  const earlier = lastMove;
  lastMove = whileChanging(() => earlier.then(work)).catch((error) => toast(error.message, true));
}

function navigate(changes) {
  if (!("cursor" in changes)) clearSelection();
  move(async () => {
    await changeView(changes);
    if (!listedIds().includes(wantedId())) open(listedIds()[0]);
    history.pushState(null, "", address());
  });
}

async function older(than) {
  const look = () => listedIds().find((id) => !than || id < than);
  if (!look() && find("#rows [rel=next]")) await changeView({ cursor: than });
  return look();
}

async function newer(than) {
  const look = () => listedIds().findLast((id) => !than || id > than);
  if (!look() && find("#rows [rel=prev]")) await changeView(changesOf(find("#rows [rel=prev]")));
  return look();
}

// The draft is not waited for, so that several steps in a row load only the last.
const step = (neighbour) => move(async () => {
  const id = await neighbour(wantedId());
  if (id) open(id);
});

function showList() {
  main.classList.remove("reading");
  if (history.state?.isFromList) history.back();
  else history.replaceState(null, "", address());
}

// On a phone the next draft would open under the finger, so the list comes back instead.
function moveOn({ detail: decided }) {
  select([decided], false);
  find(`#rows [data-id="${decided}"]`)?.remove();
  if (onePane.matches) showList();
  move(async () => {
    await open(onePane.matches ? undefined : (await older(decided)) ?? (await newer(decided)));
    refreshList().catch(() => {});
  });
}

// A link's `data-view` is a query, in which an empty value clears that filter.
const changesOf = (link) => Object.fromEntries(new URLSearchParams(link.dataset.view));

find(".queue").addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.dataset.view) return navigate(changesOf(link));
  const opening = open(link.closest("li").dataset.id);
  if (isReading()) return;
  // Only once it has loaded, so that the draft before it never shows under the finger.
  opening.then(() => {
    if (isReading() || openId() !== link.closest("li").dataset.id) return;
    main.classList.add("reading");
    history.pushState({ isFromList: true }, "", address());
  });
});

filters.addEventListener("submit", (event) => {
  event.preventDefault();
  focusText();
  navigate(Object.fromEntries(new FormData(filters)));
});
filters.addEventListener("input", ({ target }) => {
  if (target.matches("select") || target.value === "") navigate(Object.fromEntries(new FormData(filters)));
});

addEventListener("popstate", () => {
  const { draft, ...shown } = Object.fromEntries(new URLSearchParams(location.search));
  main.classList.toggle("reading", Boolean(draft));
  move(async () => {
    const wanted = { status: "pending", search: "", kind: "", source: "", cursor: "", ...shown };
    if (Object.keys(wanted).some((name) => wanted[name] !== (view[name] ?? ""))) await changeView(wanted);
    if (draft && draft !== wantedId()) await open(draft);
  });
});

find("#panel").addEventListener("decided", moveOn);
find("#panel").addEventListener("left", showList);
find("#panel").addEventListener("opened", () => {
  markRows();
  find("#rows [aria-current]")?.scrollIntoView({ block: "nearest" });
  history.replaceState(history.state, "", address());
});
find("#bulk").addEventListener("decided", () => refreshList().catch(() => {}));
find("#open-help").addEventListener("click", () => find("#help").showModal());

listenToKeys({
  j: () => step(older),
  k: () => step(newer),
  x: () => move(() => toggle(wantedId())),
  b: () => move(showTogether),
  "/": () => find("#search").focus(),
  "?": () => find("#help").showModal(),
});
markRows();
keepFresh(() => Promise.all([refreshList(), checkForNews()]));
