// The script of /confirm. The server says how a visit ends, so every end is a reload.

/** @import {Connect} from "./types.js" */
import { get, path, whoAmI } from "./api.js";
import { connectAnswer } from "./connect-answer.js";
import { fill } from "./dom.js";
import { signIn } from "./sign-in.js";
import { notice } from "./widgets.js";
import { cause } from "./words.js";

const WATCH_MILLIS = 3000;
const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
let isSignedIn = false;

async function draw() {
  try {
    const me = await whoAmI();
    isSignedIn = me !== null;
    if (!me) {
      const advice = notice("info", "Sign in to answer. The code alone connects nothing.");
      return void fill(byId("answer"), advice, signIn(await get("/sign-in"), null, draw));
    }
    /** @type {Connect} */
    const connect = await get(path`/connects/${byId("code").textContent}`);
    byId("no-account").hidden = true;
    fill(
      byId("answer"),
      connectAnswer(connect, me, () => location.reload()),
    );
  } catch (error) {
    fill(byId("answer"), notice("bad", cause(error)));
  }
}

/** The operator may answer from a terminal, and the person may sign in in another tab. */
async function watch() {
  const page = await fetch(location.href, { redirect: "manual" }).catch(() => null);
  const isPassingFailure = !page || page.status >= 429;
  if (!isPassingFailure && !page.headers.has("steward-waiting")) return location.reload();
  if (!isSignedIn && (await whoAmI().catch(() => null))) await draw();
  setTimeout(watch, WATCH_MILLIS);
}

await draw();
// Without its cookie, each look would count as a reuse of the code.
if (navigator.cookieEnabled) setTimeout(watch, WATCH_MILLIS);
