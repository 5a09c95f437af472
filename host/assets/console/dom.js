// Builds elements. Every string that reaches the page passes through here, and stays text.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | (Leaf | Leaf[])[])[]} Content */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

/** Controls, and the characters that reorder or hide text. Tabs and line breaks are neither. */
const ACTIVE = /(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\u2060-\u2064\ufeff\u{e0000}-\u{e007f}]/gu;

/**
 * Spells active characters out as JSON does, so JSON keeps its value.
 * @param {string} text
 */
export function inert(text) {
  const escape = (/** @type {string} */ unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(ACTIVE, (character) => character.split("").map(escape).join(""));
}

/**
 * @param {Content[]} content
 * @returns {(Node | string)[]}
 */
function nodes(content) {
  return content
    .flat(3)
    .filter((leaf) => leaf !== false && leaf !== null && leaf !== undefined)
    .map((leaf) => (leaf instanceof Node ? leaf : inert(String(leaf))));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Content[]} content
 */
export function fill(element, ...content) {
  element.replaceChildren();
  for (const node of nodes(content)) element.append(node);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} [attributes] A function listens to the event of that name.
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value === false || value === null || value === undefined) continue;
    else element.setAttribute(name, name === "value" ? String(value) : inert(String(value)));
  }
  return fill(element, ...content);
}

/** @param {string} outline A path on a grid of 24 by 24. */
export function icon(outline) {
  const namespace = "http://www.w3.org/2000/svg";
  const [svg, path] = [document.createElementNS(namespace, "svg"), document.createElementNS(namespace, "path")];
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon");
  path.setAttribute("d", outline);
  return fill(svg, path);
}
