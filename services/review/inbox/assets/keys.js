// The keyboard. A letter only moves or opens something, because it may be part of running text.
// Ctrl+Enter approves and never does anything else, and Alt+Enter confirms whatever else is asked.

import { act, leaveForm } from "./panel.js";
import { find, findAll, toast } from "./page.js";
import { isChanging } from "./rest.js";

const TYPING_PAUSE_MILLISECONDS = 1000;

let strayKeyAt = -Infinity;
// Words have gone into no field, so the reviewer may think that the draft holds them.
let hasStrayText = false;

const isField = (element) => element.matches("input:not([type=checkbox]), textarea, select");
const scope = () => find("dialog[open]") ?? find("#panel");

function buttonFor(shortcut) {
  const buttons = findAll(`[aria-keyshortcuts~="${shortcut}"]:enabled`, scope());
  return buttons.find((button) => button.checkVisibility());
}

function approve(target) {
  const button = buttonFor("Control+Enter");
  if (!button || (isField(target) && !target.closest("#editor"))) {
    return toast(`Ctrl+Enter only approves, and cannot here.${buttonFor("Alt+Enter") ? " Alt+Enter confirms." : ""}`, true);
  }
  if (!hasStrayText) return button.click();
  hasStrayText = false;
  toast("Not approved: what you typed went into no field. Try again to approve the text as it is shown.", true);
}

// Gives what the letter does, or nothing if it does nothing now.
function shortcutFor(key, listKeys) {
  if (find("dialog[open]")) return undefined;
  if (Object.hasOwn(listKeys, key)) return listKeys[key];
  // By the footer and not by the button, since an unsaved edit hides the plain buttons.
  const button = findAll("#panel [data-action][aria-keyshortcuts]").find((one) => one.getAttribute("aria-keyshortcuts") === key);
  const isAvailable = button && find("#panel").checkVisibility() && !isChanging();
  return isAvailable ? () => act(button.dataset.action) : undefined;
}

function noteStrayKey({ key, timeStamp }, isTyping) {
  strayKeyAt = timeStamp;
  hasStrayText ||= isTyping;
  if (isTyping) toast("What you type goes into no field. Stop for a moment to use the keys again.", true);
  else if (isChanging()) toast("One moment: the page is still busy.", true);
  else toast(key === "a" ? "To approve, press Ctrl+Enter." : `“${key}” does nothing here. “?” lists the keys.`);
}

function onLetter(press, listKeys) {
  const isTyping = press.timeStamp - strayKeyAt < TYPING_PAUSE_MILLISECONDS;
  if (press.key === " " && !isTyping) return;
  press.preventDefault();
  const shortcut = !isTyping && shortcutFor(press.key, listKeys);
  if (!shortcut) return noteStrayKey(press, isTyping);
  hasStrayText = false;
  shortcut();
}

// `listKeys` gives a function for each letter that works whatever is open.
export function listenToKeys(listKeys) {
  document.addEventListener("click", () => (hasStrayText = false));
  document.addEventListener("keydown", (press) => {
    const hasControl = press.ctrlKey || press.metaKey;
    if (press.isComposing) return;
    if (press.key === "Enter" && (hasControl || press.altKey)) {
      press.preventDefault();
      if (press.repeat || (hasControl && press.altKey)) return;
      if (hasControl) approve(press.target);
      else buttonFor("Alt+Enter")?.click();
    } else if (press.key === "Escape") {
      strayKeyAt = -Infinity;
      if (!find("dialog[open]")) leaveForm();
    } else if ([...press.key].length === 1 && !hasControl && !press.altKey && !isField(press.target)) {
      onLetter(press, listKeys);
    }
  });
}
