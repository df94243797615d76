// What every page shares: talking to the server, and the controls that only post.

export const find = (selector, within = document) => within.querySelector(selector);
export const findAll = (selector, within = document) => [...within.querySelectorAll(selector)];

let toastTimer;

export function toast(text, isError = false) {
  Object.assign(find("#toast"), { textContent: text, className: isError ? "error" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (find("#toast").textContent = ""), isError ? 10000 : 3000);
}

async function request(path, options) {
  const response = await fetch(path, options).catch(() => null);
  if (!response) throw new Error("Cannot reach the server.");
  if (response.ok) return response;
  const { detail = `the server answered ${response.status}` } = await response.json().catch(() => ({}));
  throw new Error(`${detail[0].toUpperCase()}${detail.slice(1)}.`);
}

// The server has escaped everything in it.
export async function fetchHtml(path) {
  const holder = document.createElement("template");
  holder.innerHTML = await (await request(path)).text();
  return holder.content;
}

export async function post(path, body) {
  const headers = { "X-CSRF-Token": find("meta[name=csrf-token]").content, "Content-Type": "application/json" };
  const response = await request(path, { method: "POST", headers, body: JSON.stringify(body) });
  return { isQueued: response.status === 202, answer: await response.json() };
}

// `shown` is an element that holds a draft's text, so the revision is the one that was read.
export function command(shown, verb, fields) {
  const { id, revision } = shown.dataset;
  return post(`/inbox/drafts/${id}/command?verb=${verb}`, { revision: Number(revision), ...fields });
}

export const filled = (entries) => Object.fromEntries([...entries].filter(([, value]) => value !== ""));

async function postAndReload(element, fields) {
  const { post: path, ...fixed } = element.dataset;
  try {
    let cursor;
    do {
      const { answer, isQueued } = await post(path, { ...filled([...Object.entries(fixed), ...fields]), cursor });
      if (isQueued) throw new Error("Stored, but not yet in effect: no approver has answered.");
      cursor = answer.next_cursor;
    } while (cursor);
    // A moment for the projector, so that the page shows what a replay did.
    setTimeout(() => location.reload(), path.includes("replay") ? 500 : 0);
  } catch (error) {
    toast(error.message, true);
  }
}

for (const button of findAll("button[data-post]")) {
  button.addEventListener("click", () => postAndReload(button, []));
}
for (const form of findAll("form[data-post]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    postAndReload(form, new FormData(form));
  });
}
