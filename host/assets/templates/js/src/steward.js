// What every policy needs: its settings as an object, verdicts, and quoting.

/** @import { Ask, Decision, Fact, Grant, Request } from "steward:policy/types@0.1.0" */

/**
 * @template Settings
 * @typedef {object} Policy
 * @property {(settings: Settings) => void} check Throws if the settings make no sense.
 * @property {(settings: Settings, request: Request) => Decision | undefined} decide
 *   Without a decision, the act is put to the person.
 * @property {{ seconds: number, observe: (settings: Settings, fact: Fact) => void }} [history]
 *   How far back to look when first bound, and how to fold a fact into state.
 */

/**
 * The `supervisor` that a component must export.
 * @template Settings
 * @param {Policy<Settings>} policy
 * @returns {typeof import("steward:policy/supervisor@0.1.0")}
 */
export function supervise({ check, decide, history }) {
  /** @type {(prepared: Uint8Array) => Settings} */
  const load = (prepared) => JSON.parse(new TextDecoder().decode(prepared));
  return {
    configure: (settings) =>
      reporting(() => {
        check(JSON.parse(settings));
        const lookbackSeconds = history && BigInt(history.seconds);
        return { prepared: new TextEncoder().encode(settings), lookbackSeconds };
      }),
    decide: (prepared, request) =>
      reporting(() => decide(load(prepared), request) ?? unhandled(request)),
    observe: (prepared, fact) => reporting(() => history?.observe(load(prepared), fact)),
  };
}

/**
 * A thrown string reaches the journal, where an `Error` would be a bare trap.
 * @template T
 * @param {() => T} call
 */
function reporting(call) {
  try {
    return call();
  } catch (error) {
    throw error instanceof Error ? `${error} at ${error.stack?.split("\n")[0]}` : String(error);
  }
}

/** @param {Request} request */
function unhandled({ act }) {
  const detail = typeof act.val === "string" ? act.val : JSON.stringify(act.val, bigintAsText);
  const asked = ask(`The agent asks for this ${act.tag}: ${quote(detail)}`);
  return { ...asked, why: "the policy does not handle this act" };
}

/** @type {(key: string, value: unknown) => unknown} */
const bigintAsText = (_, value) => (typeof value === "bigint" ? String(value) : value);

/** @type {(grant?: Partial<Grant>) => Decision} */
export const allow = (grant) => ({
  verdict: { tag: "allow", val: { tools: [], resources: [], ...grant } },
});

/** @type {(reason: string) => Decision} */
export const deny = (reason) => ({ verdict: { tag: "deny", val: reason } });

/** @type {(summary: string, more?: Partial<Ask>) => Decision} */
export const ask = (summary, more) => ({
  verdict: { tag: "ask", val: { summary, grant: { tools: [], resources: [] }, ...more } },
});

const MAX_QUOTED = 300;

/** Controls and default-ignorable code points. The Rust SDK spells out the same. */
const INVISIBLE = [
  [0x0, 0x1f], [0x7f, 0x9f], [0xad, 0xad], [0x34f, 0x34f], [0x61c, 0x61c], [0x115f, 0x1160],
  [0x17b4, 0x17b5], [0x180b, 0x180f], [0x200b, 0x200f], [0x202a, 0x202e], [0x2060, 0x206f],
  [0x3164, 0x3164], [0xd800, 0xdfff], [0xfe00, 0xfe0f], [0xffa0, 0xffa0], [0xfff0, 0xfffb],
  [0x1bca0, 0x1bca3], [0x1d173, 0x1d17a], [0xe0000, 0xe0fff],
];

/**
 * The agent's words as one Markdown code span, in which nothing is formatting, a link or hidden.
 * @param {string} words
 */
export function quote(words) {
  const characters = [...words.trim().replace(/\s+/g, " ").replaceAll("`", "'")];
  const shown = characters.slice(0, MAX_QUOTED).map((character) => {
    const code = character.codePointAt(0) ?? 0;
    const isInvisible = INVISIBLE.some(([first, last]) => first <= code && code <= last);
    return isInvisible ? `\\u{${code.toString(16)}}` : character;
  });
  return `\`${shown.join("") || " "}${characters.length > MAX_QUOTED ? "…" : ""}\``;
}
