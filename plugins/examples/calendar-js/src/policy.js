// Agents read the calendar for a few minutes at a time. To do more, they must say why, and the
// person decides. To run it, copy this directory over a `steward policy new --lang js` project.

import { allow, ask, deny, quote, supervise } from "./steward.js";

/** @typedef {{ calendar: string, read_scopes: string[], minutes: number }} Settings */

const QUESTION = "What do you need to change in the calendar?";

export const supervisor = supervise({
  /** @param {Settings} settings */
  check({ calendar, read_scopes, minutes }) {
    if (typeof calendar !== "string") throw "`calendar` must be a URL";
    if (!Array.isArray(read_scopes)) throw "`read_scopes` must be a list of scopes";
    if (!Number.isInteger(minutes) || minutes < 1) throw "`minutes` must be 1 or more";
  },

  decide({ calendar, read_scopes, minutes }, { act, now, rounds }) {
    if (act.tag !== "auth-token" || act.val.resource !== calendar) return undefined;
    const scopes = act.val.scopes.filter((scope) => read_scopes.includes(scope));
    if (scopes.length > 0) return allow({ scopes, expiresAt: now + BigInt(minutes * 60) });

    const round = rounds.at(-1);
    if (round?.tag === "timed-out") return deny("Say what you need to change.");
    if (round?.tag === "clarified") {
      const summary = `The agent wants to change your calendar. It says ${quote(round.val.reply)}.`;
      return ask(summary, { choices: [] });
    }
    const question = { question: QUESTION, options: [], timeoutSeconds: 120 };
    return { verdict: { tag: "clarify", val: question } };
  },
});
