import * as state from "steward:policy/state@0.1.0";
import { allow, ask, deny, quote, supervise } from "./steward.js";

/** @typedef {{ allowed: string[], per_hour: number }} Settings */

const HOUR = 3600;

export const supervisor = supervise({
  /** @param {Settings} settings */
  check({ allowed, per_hour }) {
    if (!Array.isArray(allowed)) throw "`allowed` must be a list of tools";
    if (!Number.isInteger(per_hour)) throw "`per_hour` must be a whole number";
  },

  history: {
    seconds: HOUR,
    observe({ allowed }, { at, kind }) {
      if (kind.tag !== "decided" || kind.val.outcome !== "allowed") return;
      const { act, sdi } = kind.val.request;
      if (act.tag === "permission" && allowed.includes(act.val.action)) {
        state.set(`use/${sdi}`, new Uint8Array(), at + BigInt(HOUR));
      }
    },
  },

  // An act that gets no decision here is put to the person.
  decide({ allowed, per_hour }, { act }) {
    if (act.tag !== "permission") return undefined;
    if (!allowed.includes(act.val.action)) {
      return ask(`The agent wants to use ${quote(act.val.action)}.`);
    }
    if (state.keys("use/").length >= per_hour) {
      return deny("Too many uses this hour. Try again later.");
    }
    return { ...allow(), why: "the tool is listed" };
  },
});
