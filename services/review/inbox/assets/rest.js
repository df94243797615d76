// Keeps a stray click or key from doing what cannot be undone. A button that does such a thing has
// `data-final`, whose value begins its refusal, and it works only while the page is at rest.

import { toast } from "./page.js";

const REST_MILLISECONDS = 1000;
const SAME_SPOT_PIXELS = 24;

let changedAt;
let changesUnderWay = 0;
let restTimer;
let lastPress = null;

// Call it when something new has come under the reader's eyes or pointer.
export function noteChange() {
  const page = document.documentElement;
  changedAt = performance.now();
  page.removeAttribute("data-at-rest");
  clearTimeout(restTimer);
  restTimer = setTimeout(() => page.toggleAttribute("data-at-rest", changesUnderWay === 0), REST_MILLISECONDS);
}

export const isChanging = () => changesUnderWay > 0;

// For work that ends by changing the page.
export async function whileChanging(work) {
  changesUnderWay += 1;
  noteChange();
  try {
    return await work();
  } finally {
    changesUnderWay -= 1;
    noteChange();
  }
}

// Whatever has moved under the pointer since the first click was not aimed at.
function isSecondClick(click) {
  if (!lastPress || click.timeStamp - lastPress.timeStamp > REST_MILLISECONDS) return false;
  return Math.hypot(click.clientX - lastPress.clientX, click.clientY - lastPress.clientY) < SAME_SPOT_PIXELS;
}

function swallow(click) {
  click.preventDefault();
  click.stopImmediatePropagation();
}

addEventListener("click", (click) => {
  const button = click.target.closest("button");
  const isByPointer = click.detail > 0;
  if (isByPointer && isSecondClick(click)) {
    lastPress = click;
    return swallow(click);
  }
  if (isByPointer) lastPress = button && click;
  if (!button?.dataset.final) return;
  if (isChanging() || click.timeStamp - changedAt < REST_MILLISECONDS) {
    toast(`${button.dataset.final}: the page was still changing. Read it, then try again.`, true);
    swallow(click);
  }
}, { capture: true });

// The second press of a double click would take the focus from the field that the first one opened.
// A final button takes no focus from the pointer either, or a later space would press it again.
// Nor does Save, so that typing can go on.
addEventListener("mousedown", (press) => {
  if (isSecondClick(press) || press.target.closest("[data-final], [form=editor]")) press.preventDefault();
}, { capture: true });

// Text that runs on after a Tab must not press the focused button with its next space.
addEventListener("keydown", (press) => {
  const isLetter = [...press.key].length === 1 && press.key !== " ";
  if (!press.target.matches("[data-final]")) return;
  if (isLetter) press.target.blur();
  else if (press.repeat && press.key === "Enter") press.preventDefault();
}, { capture: true });

document.addEventListener("visibilitychange", noteChange);
noteChange();
