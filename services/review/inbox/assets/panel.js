// The open draft. It changes only when the reviewer asks; news from elsewhere goes into a banner.

import { command, fetchHtml, filled, find, findAll, toast } from "./page.js";

// So that a key pressed twice cannot decide a draft that has only just appeared.
const SETTLE_MILLISECONDS = 300;
const DONE = {
  approve: "Approved", reject: "Rejected", edit: "Saved", redraft: "Asked for another text",
  reopen: "Reopened", retry: "Sending again", cancel: "Cancelled", sent: "Marked as sent",
};

const panel = find("#panel");
const unsavedEdits = new Map();
let isBusy = false;
let lastAsked = 0;

const article = () => find("article", panel);
export const openId = () => article()?.dataset.id;
const announce = (name, detail) => panel.dispatchEvent(new CustomEvent(name, { detail }));

// Only fields that differ are sent, since a form control rewrites the line ends of what it holds.
function edits() {
  const editor = find("#editor");
  if (!editor) return {};
  const changed = findAll("input, textarea", editor).filter((field) => field.value !== field.shownValue);
  return Object.fromEntries(changed.map(({ name, value }) => [name, value === "" && name !== "body" ? null : value]));
}

const hasEdits = () => Object.keys(edits()).length > 0;

// `mode` is "editor", the verb of a prompt, or nothing for the plain buttons.
function setMode(mode) {
  const isEditing = mode === "editor" || hasEdits();
  const hidden = { "#editor": !isEditing, "#editor-actions": mode !== "editor", "#actions": Boolean(mode) };
  for (const [selector, isHidden] of Object.entries(hidden)) find(selector)?.toggleAttribute("hidden", isHidden);
  for (const prompt of findAll(".prompt")) prompt.hidden = prompt.dataset.verb !== mode;
  (mode ? find(mode === "editor" ? "#editor textarea" : ".prompt:not([hidden]) input") : panel).focus();
  if (mode === "editor") find("#editor").scrollIntoView({ block: "nearest" });
}

function prepare() {
  const shown = article();
  if (!shown) return panel.replaceChildren(find("#nothing-open").content.cloneNode(true));
  const kept = unsavedEdits.get(shown.dataset.id);
  for (const field of findAll("#editor input, #editor textarea")) {
    field.shownValue = field.value;
    if (kept && field.name in kept) field.value = kept[field.name] ?? "";
  }
  unsavedEdits.delete(shown.dataset.id);
  if (hasEdits()) {
    setMode(shown.dataset.status === "pending" ? "editor" : undefined);
    toast("Your unsaved edit is kept below the draft.");
  }
  setTimeout(() => (shown.dataset.ready = "yes"), SETTLE_MILLISECONDS);
}

export async function open(id) {
  const asked = ++lastAsked;
  try {
    const content = id ? await fetchHtml(`/inbox/drafts/${id}`) : "";
    if (asked !== lastAsked) return;
    if (hasEdits()) unsavedEdits.set(openId(), edits());
    panel.replaceChildren(content);
    prepare();
    announce("opened");
  } catch (error) {
    toast(error.message, true);
  }
}

export async function checkForNews() {
  const shown = article();
  if (!shown || isBusy) return;
  const { id, revision, status, updatedAt } = shown.dataset;
  const query = new URLSearchParams({ revision, status, updated_at: updatedAt });
  const news = find(".news", await fetchHtml(`/inbox/drafts/${id}/news?${query}`));
  if (!news || shown !== article() || isBusy || news.isEqualNode(find(".news"))) return;
  find("#banner").replaceChildren(news);
  find("#editor :focus")?.scrollIntoView({ block: "nearest" });
  for (const button of findAll("footer button", shown)) {
    button.disabled = Boolean(news.dataset.blocks) && !["leave", "discard"].includes(button.dataset.action);
  }
}

function discardEdits() {
  for (const field of findAll("#editor input, #editor textarea")) field.value = field.shownValue;
}

async function give(verb, fields = {}) {
  const shown = article();
  if (isBusy || !shown.dataset.ready) return;
  isBusy = true;
  try {
    const { isQueued } = await command(shown, verb, fields);
    toast(isQueued ? "Stored. It is applied as soon as an approver runs." : DONE[verb]);
    delete shown.dataset.ready;
    unsavedEdits.delete(shown.dataset.id);
    if (shown !== article()) return;
    discardEdits();
    if (["edit", "reopen"].includes(verb)) await open(shown.dataset.id);
    else announce("decided", shown.dataset.id);
  } catch (error) {
    toast(error.message, true);
  } finally {
    isBusy = false;
  }
  checkForNews().catch(() => {});
}

function act(action) {
  if (action === "load") return open(openId());
  if (action === "back") return announce("left");
  if (action === "discard") discardEdits();
  if (action === "leave" || action === "discard") return setMode(hasEdits() ? "editor" : undefined);
  if (action === "edit") return setMode("editor");
  return find(`.prompt[data-verb=${action}]`) ? setMode(action) : give(action);
}

// Says whether the key was one of the open draft's.
export function press(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    find("#editor-actions:not([hidden]) .primary")?.click();
    return true;
  }
  if (event.key === "Escape" && panel.contains(event.target)) {
    setMode(hasEdits() ? "editor" : undefined);
    panel.focus();
    return true;
  }
  if (event.target.matches("input:not([type=checkbox]), textarea, select") || event.ctrlKey || event.metaKey) return false;
  const button = findAll("[aria-keyshortcuts]", panel).find((one) => one.ariaKeyShortcuts === event.key);
  if (button?.closest("[hidden]") && event.key === "e") setMode("editor");
  else if (button && !button.closest("[hidden]") && !event.repeat) button.click();
  return Boolean(button);
}

panel.addEventListener("click", (event) => {
  const action = event.target.closest("[data-action]")?.dataset.action;
  if (action) act(action);
});

// Enter in a one-line field would otherwise press the form's first button, which approves.
panel.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("#editor input")) event.preventDefault();
});

panel.addEventListener("submit", (event) => {
  event.preventDefault();
  const { target: form, submitter } = event;
  const verb = submitter?.value || form.dataset.verb;
  if (verb === "edit" && !hasEdits()) setMode();
  else give(verb, form.id === "editor" ? edits() : filled(new FormData(form)));
});

addEventListener("beforeunload", (event) => {
  if (hasEdits() || unsavedEdits.size > 0) event.preventDefault();
});

prepare();
