// Keeps the parts of a page that have `data-live` true, and says so when it cannot.

import { fetchHtml, find, findAll } from "./page.js";
import { noteChange } from "./rest.js";

const REFRESH_MILLISECONDS = 2000;
// A slow answer, such as that of a search through many drafts, is asked for less often.
const PAUSE_PER_WAIT = 5;
const LONGEST_PAUSE_MILLISECONDS = 30000;

const lastHtml = new Map(findAll("[data-live]").map((part) => [part.id, part.innerHTML]));
let lastAsked = 0;
let lastShown = 0;

const finalButtons = () => findAll("[data-final]").map((button) => button.outerHTML + button.getBoundingClientRect().top).join();

function replace(old, html) {
  const focused = old.contains(document.activeElement) && document.activeElement;
  // Its list of options may be open.
  if (lastHtml.get(old.id) === html || focused?.localName === "select") return;
  const row = focused && focused.closest("[data-id]")?.dataset.id;
  const place = focused && findAll(focused.localName, old).indexOf(focused);
  lastHtml.set(old.id, html);
  // Not by moving the nodes: each option would become the selected one on its way out.
  old.innerHTML = html;
  if (!focused || focused.dataset.final) return;
  const successor = row ? find(`[data-id="${row}"] ${focused.localName}`, old) : findAll(focused.localName, old)[place];
  if (!successor?.dataset.final) successor?.focus({ preventScroll: true });
}

export async function refreshLive(path) {
  const asked = ++lastAsked;
  const page = await fetchHtml(path);
  if (asked < lastShown) return;
  lastShown = asked;
  const before = finalButtons();
  for (const fresh of findAll("[data-live]", page)) replace(find(`#${fresh.id}`), fresh.innerHTML);
  if (finalButtons() !== before) noteChange();
}

function showTrouble(error) {
  const isSignedOut = error?.code === "unauthorized";
  if (find("#trouble").hidden === Boolean(error)) noteChange();
  find("#trouble").hidden = !error;
  find("#trouble span").textContent = isSignedOut ? "You are signed out." : `This page is out of date. ${error?.message}`;
  find("#trouble a").hidden = !isSignedOut;
}

export function keepFresh(refresh) {
  let timer;
  async function again() {
    const started = performance.now();
    if (!document.hidden) await refresh().then(() => showTrouble(null), showTrouble);
    const pause = Math.min(PAUSE_PER_WAIT * (performance.now() - started), LONGEST_PAUSE_MILLISECONDS);
    clearTimeout(timer);
    timer = setTimeout(again, Math.max(REFRESH_MILLISECONDS, pause));
  }
  document.addEventListener("visibilitychange", again);
  timer = setTimeout(again, REFRESH_MILLISECONDS);
}
