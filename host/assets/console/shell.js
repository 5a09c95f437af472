// The frame around the pages: the menu, and the page that the address names.

/** @import {Route} from "./routes.js" */
import { ApiError, call } from "./api.js";
import { fill, h, icon, inert } from "./dom.js";
import { action } from "./forms.js";
import { routes } from "./routes.js";
import { me } from "./session.js";
import { empty, heading, linkButton, loading } from "./widgets.js";
import { cause, label } from "./words.js";

/** A page that comes sooner than this replaces the last one with no flash between. */
const PATIENCE_MILLIS = 200;
const main = h("main", { class: "page", tabindex: -1 });
const menu = h("nav", { "aria-label": "Pages" });
let visit = new AbortController();

/** @type {(name: string) => HTMLElement} */
export const brand = (name) => h("p", { class: "brand" }, h("img", { src: "/console/icon.svg", alt: "" }), name);

export const leavePage = () => visit.abort();

/** @param {string} serverName */
export function shell(serverName) {
  const signOut = async () => {
    await call("DELETE", "/session");
    // Loaded anew, so that nothing of this account stays in memory.
    location.replace("/console/");
  };
  const opener = action("Menu", () => (opener.ariaExpanded = String(opener.ariaExpanded !== "true")), "opener");
  opener.ariaExpanded = "false";
  menu.addEventListener("click", () => (opener.ariaExpanded = "false"));
  const who = h("div", {}, h("strong", {}, me.account.name), h("small", {}, label(me.role)));
  const sidebar = h(
    "div",
    { class: "sidebar" },
    brand(serverName),
    opener,
    menu,
    h("footer", {}, who, action("Sign out", signOut, "small")),
  );
  const skip = action("Skip to the page", () => main.focus(), "skip");
  return h("div", { class: "shell" }, skip, sidebar, main);
}

/** @param {Route | undefined} current */
function drawMenu(current) {
  const links = routes().map(({ name, group, outline, title }, index, all) => [
    group !== all[index - 1]?.group && h("p", {}, group),
    h("a", { href: `#/${name}`, "aria-current": name === current?.name && "page" }, icon(outline), title),
  ]);
  fill(menu, links);
}

/** @type {(error: unknown, retry: () => void) => HTMLElement[]} */
function failure(error, retry) {
  const isFinal = error instanceof ApiError && [403, 404].includes(error.status);
  const way = isFinal ? linkButton("#/", "Go to the start") : action("Try again", retry);
  return [
    heading(isFinal ? "Not here" : "Something went wrong", null),
    h("div", { class: "card", role: "alert" }, empty("This page cannot be shown", cause(error), way)),
  ];
}

/** @type {(route: Route | undefined, parts: string[], query: string, signal: AbortSignal) => Promise<import("./dom.js").Content>} */
async function content(route, parts, query, signal) {
  const draw = parts.length > 0 ? route?.detail : route?.page;
  if (!draw) throw new ApiError(404, "there is no such page for this account");
  return draw({ parts: parts.map(decodeURIComponent), query: new URLSearchParams(query), signal, reload: drawPage });
}

export async function drawPage() {
  leavePage();
  const { signal } = (visit = new AbortController());
  const [address = "", query = ""] = location.hash.split("?");
  const [, name, ...parts] = address.split("/");
  const route = routes().find((route) => !name || route.name === name);
  drawMenu(route);
  const isSamePage = main.dataset.address === address;
  const focused = main.querySelector(":focus")?.getAttribute("name");
  main.ariaBusy = "true";
  const slow = setTimeout(() => isSamePage || signal.aborted || fill(main, loading()), PATIENCE_MILLIS);
  const drawn = await content(route, parts, query, signal).catch((error) => failure(error, drawPage));
  clearTimeout(slow);
  if (signal.aborted) return;

  fill(main, drawn);
  main.ariaBusy = null;
  main.dataset.address = address;
  const title = main.querySelector("h1");
  document.title = inert(`${title?.textContent} · ${document.querySelector(".brand")?.textContent}`);
  if (!isSamePage) scrollTo(0, 0);
  // A filter that was just changed keeps the focus.
  const control = isSamePage && focused && main.querySelector(`[name="${CSS.escape(focused)}"]`);
  (control instanceof HTMLElement ? control : title)?.focus({ preventScroll: true });
}
