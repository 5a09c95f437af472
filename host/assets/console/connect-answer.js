// The answer to a connect, for the console and for the confirmation page.

/** @import {Connect, Me} from "./types.js" */
import { call, path } from "./api.js";
import { h } from "./dom.js";
import { action, form } from "./forms.js";
import { facts, quiet, time } from "./widgets.js";

/** @type {(connect: Connect, me: Me, then: (accept: boolean) => unknown) => HTMLElement} */
export function connectAnswer(connect, me, then) {
  const answer = async (/** @type {boolean} */ accept) => {
    await call("POST", path`/connects/${connect.code}`, { body: { accept } });
    await then(accept);
  };
  const about = [
    facts([
      ["Person", connect.subject],
      ["Tenant", connect.tenant],
      ["Expires", time(connect.expires_at, { timeStyle: "short" })],
    ]),
    quiet("You are signed in as ", h("strong", {}, me.account.name), ". A person with no account is linked to yours."),
  ];
  const refuse = action("Refuse", () => answer(false), "wide");
  return form(about, h("button", { class: "primary wide" }, "Connect"), () => answer(true), refuse);
}
