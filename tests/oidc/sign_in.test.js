import assert from "node:assert/strict";
import process from "node:process";
import { after, before, test } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { Site } from "./site.js";

const site = new Site();
let browser;

before(async () => {
  await site.start();
  // The provider's pages ask for a font on the internet.
  const args = ["--no-proxy-server", "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
});

after(async () => {
  await browser?.close();
  await site.stop();
});

async function open(context, path, options) {
  const page = await browser.newPage({ viewport: { width: 1100, height: 700 }, ...options });
  context.after(() => page.close());
  page.setDefaultTimeout(60_000);
  await page.goto(site.url + path);
  return page;
}

const leave = (page) => page.getByRole("link", { name: "Continue with localhost" }).click();

async function signInThere(page, login) {
  await page.fill("[name=login]", login);
  await page.fill("[name=password]", "any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click();
}

// Waits for the text, keeps a picture, and has axe-core judge the page.
async function inspect(page, name, text) {
  await page.getByText(text).first().waitFor();
  await page.screenshot({ path: `${name}.png` });
  const { violations } = await page.evaluate(`${axe.source}; axe.run()`);
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  assert.deepEqual(serious.map(({ id, nodes }) => [id, nodes[0].html]), []);
}

test("a member reaches the draft that was linked, approves it, and signs out of both replicas", async (context) => {
  const { admin_token: admin, source_tokens: { demo } } = site.profile;
  const { receipt } = await site.api("/v1/intake/demo", demo, { entity: "a", kind: "reply", version: 1, body: "Hello" });
  const [{ draft }] = (await site.api(`/v1/receipts/${receipt}?wait=20s`, admin)).items;

  const page = await open(context, `/?draft=${draft}`);
  await inspect(page, "sign-in", "Your token");
  await leave(page);
  await signInThere(page, "ana");
  await page.waitForURL(`${site.url}/?draft=${draft}`);
  // The buttons are faded until the draft has been in view for a moment.
  await page.waitForSelector("[data-at-rest]");
  await inspect(page, "inbox", "ana@example.com");
  await page.keyboard.press("Control+Enter");
  assert.equal((await site.api(`/v1/drafts/${draft}/decision?wait=30s`, admin)).decided_by, "ana@example.com");

  const ours = (await page.context().cookies()).filter(({ name }) => name.startsWith("draftgate"));
  assert.deepEqual(ours.map(({ name }) => name), ["draftgate_session"]);
  const headers = { cookie: `draftgate_session=${ours[0].value}` };
  const statuses = () => Promise.all(site.replicas.map(async (url) => (await fetch(`${url}/inbox/session`, { headers })).status));
  assert.deepEqual(await statuses(), [200, 200]);
  await page.waitForSelector("[data-at-rest]");
  await page.click("#sign-out");
  await page.waitForURL(`${site.url}/sign-in`);
  assert.deepEqual(await statuses(), [401, 401]);
});

test("someone with no group and an unverified email is told so, and can change account", async (context) => {
  const page = await open(context, "/admin", { viewport: { width: 390, height: 700 }, colorScheme: "dark" });
  await leave(page);
  await signInThere(page, "eve");
  await inspect(page, "no-group", "You have no access yet");
  assert.match(await page.innerText("main"), /\/staff\/sales, interns\. The provider has verified no email/);
  await page.getByRole("link", { name: "Use another account" }).click();
  await signInThere(page, "bo");
  await page.waitForURL(`${site.url}/admin`);
  assert.equal(await page.textContent(".who"), "bo");
});

test("a sign-in that was cancelled can be tried again, after the provider has changed its key", async (context) => {
  const page = await open(context, "/");
  await leave(page);
  await page.getByRole("link", { name: "Cancel" }).click();
  await inspect(page, "cancelled", "access_denied");
  site.rotateKey();
  await leave(page);
  await signInThere(page, "ana");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
});

test("while the provider is down, a token still signs in", async (context) => {
  site.isProviderDown = true;
  context.after(() => (site.isProviderDown = false));
  const page = await open(context, "/");
  await leave(page);
  await inspect(page, "provider-down", "The identity provider is not available");
  await page.fill("[name=token]", "wrong");
  await page.keyboard.press("Enter");
  await page.getByText("That is not a user's token").waitFor();
  await page.fill("[name=token]", "token-of-bo");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
});
