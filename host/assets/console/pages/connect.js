// Confirming a connect by its code, without the link from the person server.

/** @import {Connect} from "../types.js" */
import { get, path } from "../api.js";
import { connectAnswer } from "../connect-answer.js";
import { fill, h } from "../dom.js";
import { field, form, input, toast } from "../forms.js";
import { loadSession, me } from "../session.js";
import { facts, heading, quiet } from "../widgets.js";

/** @param {import("../types.js").Visit} visit */
export async function connect({ reload }) {
  const card = h("div", { class: "card stack narrow", tabindex: -1 });
  const code = input({ required: true, class: "mono", placeholder: "XXXX-XXXX", autocapitalize: "characters" });
  const answered = async (/** @type {boolean} */ accept) => {
    toast(accept ? "Connected." : "Refused.");
    // A first link to a person opens more pages.
    await loadSession();
    reload();
  };
  const lookUp = async () => {
    /** @type {Connect} */
    const found = await get(path`/connects/${code.value.trim()}`);
    const asking = facts([
      ["Issuer", h("strong", {}, found.issuer)],
      ["Name", found.name],
    ]);
    const advice = quiet("Go on only if this is the person server at which the connect was started.");
    fill(card, advice, h("p", { class: "code-plate" }, found.code), asking, connectAnswer(found, me, answered)).focus();
  };
  const entry = field("The code that the person server shows", code);
  return [
    heading("Connect", "Let a person server have a person's acts decided here."),
    fill(card, form(entry, h("button", { class: "primary" }, "Continue"), lookUp)),
  ];
}
