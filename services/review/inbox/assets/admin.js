// The admin page: it keeps itself fresh, and says what came of each button.

import { keepFresh, refreshLive } from "./live.js";
import { fetchHtml, find, post, toast } from "./page.js";
import { messages, replay } from "./replay.js";

const dialog = find("#replay-dialog");
const refresh = () => refreshLive(`/inbox/admin${location.search}`);

// The source that the open question names, whatever the page has come to show behind it.
let askedSource;
let isReplaying = false;

const ofKind = (kind) => (kind ? { kind } : {});

// `done` is a text, or makes one from the answer.
async function give(path, body, done) {
  const { isQueued, answer } = await post(path, body);
  if (isQueued) toast("Stored, but not yet in effect: no approver has answered. This page will show when it is.", true);
  else toast(typeof done === "string" ? done : done(answer));
  await refresh();
}

// The view is kept in the address, so that it lasts through a reload.
function changeView({ name, value }) {
  const address = new URL(location);
  if (name === "source") address.searchParams.delete("invalid_page");
  if (value) address.searchParams.set(name, value);
  else address.searchParams.delete(name);
  history.replaceState(null, "", address);
  return refresh();
}

async function askToReplayAll() {
  await refresh();
  const button = find("#replay-all");
  if (!button) return toast("No message is left to replay.");
  const { count, source } = button.dataset;
  askedSource = source || null;
  find("#replay-question").textContent = `Replay ${messages(Number(count))} from ${source || "every source"}?`;
  dialog.showModal();
}

function report(textContent, className = "") {
  Object.assign(find("#replayed"), { textContent, className });
}

async function replayAndReport(selection) {
  if (isReplaying) return toast("Not replayed: another replay is under way.", true);
  isReplaying = true;
  report("Replaying…");
  const { text, isMended } = await replay(selection, report);
  isReplaying = false;
  report(text, isMended ? "done" : "refused");
  // The report may be scrolled out of view.
  toast(text, !isMended);
  await refresh();
}

function confirmReplayAll() {
  dialog.close();
  return replayAndReport({ source: askedSource });
}

async function forceSnapshot({ dataset: { source, run } }) {
  await post(`/inbox/snapshots/${source}/force`, { run });
  toast(`Confirmed the snapshot of ${source}.`);
  await refresh();
}

const BUTTONS = {
  "[data-run]": forceSnapshot,
  "[data-post]": ({ dataset }) => give(dataset.post, ofKind(dataset.kind), dataset.done),
  "[data-unblock]": ({ dataset }) => give("/inbox/unblock", { key: dataset.unblock }, "Unblocked."),
  "[data-view]": changeView,
  "[data-receipt]": ({ dataset }) => replayAndReport({ receipt: dataset.receipt, outcome: dataset.outcome ?? "invalid" }),
  "#replay-all": askToReplayAll,
  "#replay-cancel": () => dialog.close(),
  "#replay-confirm": confirmReplayAll,
};

const showError = (error) => toast(error.message, true);

document.addEventListener("click", ({ target }) => {
  const button = target.closest(".admin button, #replay-dialog button");
  for (const [selector, act] of Object.entries(BUTTONS)) {
    if (button?.matches(selector)) Promise.resolve(act(button)).catch(showError);
  }
});

find("#pause")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const kind = event.target.elements.kind.value;
  give(event.target.dataset.post, ofKind(kind), `Paused ${kind || "every kind"}.`).catch(showError);
});

find("#block")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const { target: form, submitter: { value: verb } } = event;
  const address = form.elements.address.value;
  const done = ({ cancelled }) => (verb === "block" ? `Blocked ${address}. Undelivered sends cancelled: ${cancelled}.` : `Unblocked ${address}.`);
  give(`/inbox/${verb}`, { address }, done).then(() => form.reset(), showError);
});

fetchHtml("/inbox/admin/reports").then(
  (reports) => find("#reports").replaceWith(reports),
  (error) => (find("#reports").textContent = `The statistics could not be read. ${error.message}`),
);

keepFresh(refresh);
