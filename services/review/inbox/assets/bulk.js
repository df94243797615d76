// Deciding many drafts at once. Each is shown whole first, and decided at the revision shown.

import { command, fetchHtml, filled, find, findAll, toast } from "./page.js";

const dialog = find("#bulk");
const buttons = findAll("[data-bulk]");
const enable = (isEnabled) => buttons.forEach((button) => (button.disabled = !isEnabled));

export async function showTogether(ids) {
  try {
    const texts = await Promise.all(ids.map((id) => fetchHtml(`/inbox/drafts/${id}/text`)));
    find("#bulk-drafts").replaceChildren(...texts);
    find("#bulk-title").textContent = `Decide ${ids.length} together`;
    enable(true);
    dialog.showModal();
  } catch (error) {
    toast(error.message, true);
  }
}

async function decideAll(verb) {
  enable(false);
  const fields = verb === "reject" ? filled([["reason", find("#bulk-reason").value]]) : {};
  const done = verb === "approve" ? "approved" : "rejected";
  const results = findAll("#bulk-drafts section").map(async (shown) => {
    const result = await command(shown, verb, fields).then(
      ({ isQueued }) => (isQueued ? { textContent: "Stored, not yet decided.", className: "" } : { textContent: done, className: "done" }),
      (error) => ({ textContent: `Not ${done}. ${error.message}`, className: "refused" }),
    );
    return Object.assign(find("output", shown), result).className;
  });
  const count = (await Promise.all(results)).filter((result) => result === "done").length;
  find("#bulk-title").textContent = `${count} of ${results.length} ${done}`;
  find("#bulk-drafts").focus();
  find("#bulk .refused")?.scrollIntoView({ block: "center" });
  dialog.dispatchEvent(new Event("decided"));
}

for (const button of buttons) button.addEventListener("click", () => decideAll(button.dataset.bulk));

dialog.addEventListener("keydown", (event) => {
  const verb = event.shiftKey && { A: "approve", R: "reject" }[event.key];
  if (verb && !event.target.matches("input")) find(`[data-bulk=${verb}]`).click();
});
