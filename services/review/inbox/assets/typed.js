// What the reviewer has typed and not sent, by draft and form. It lasts as long as the browser's
// tab, so it outlives a reload and a new sign-in.

import { visitor } from "./page.js";

const STORAGE_KEY = `typed by ${visitor.name}`;

let typed = JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? {};

export const typedIn = (id, form) => typed[id]?.[form] ?? {};
export const hasEdit = (id) => Boolean(typed[id]?.edit);
const hasAnyEdit = () => Object.keys(typed).some(hasEdit);

export function keep(id, form, fields) {
  typed[id] = { ...typed[id], [form]: Object.keys(fields).length > 0 ? fields : undefined };
  if (!Object.values(typed[id]).some(Boolean)) delete typed[id];
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(typed));
  } catch {
    // The storage is full. The text is still held here, and leaving the page asks first.
  }
}

addEventListener("beforeunload", (event) => {
  if (hasAnyEdit()) event.preventDefault();
});

addEventListener("signout", (event) => {
  if (hasAnyEdit() && !confirm("Signing out discards your unsaved edits.")) return event.preventDefault();
  typed = {};
  sessionStorage.removeItem(STORAGE_KEY);
});
