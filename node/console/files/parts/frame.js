// What surrounds every page.

import { anyUnsaved, drafts } from "../lib/drafts.js";
import { h } from "../lib/dom.js";
import { clock, sentence } from "../lib/format.js";
import { session } from "../lib/session.js";
import { note, problemText } from "./basics.js";
import { confirm } from "./confirm.js";

const sections = ["Rollouts", "Tenants", "Shards", "Checkpoints", "Events", "Posture"];
const nextTheme = { auto: "light", light: "dark", dark: "auto" };

export function frame(page, current, content) {
  const link = (name) => h("a", { href: `#/${name.toLowerCase()}`, "aria-current": name === current && "page" }, name);
  return [
    h("a.skip", { href: "#main", onclick: skip }, "Skip to the content"),
    h("header", h("div.bar",
      h("a.brand", { href: "#/" }, h("img", { src: "/console/icon.svg", alt: "", width: 16, height: 16 }), "Lintel"),
      !session.refused && h("nav.tabs", { "aria-label": "Sections" }, sections.map(link)),
      h("div.tools",
        h("button.quiet", { type: "button", onclick: () => switchTheme(page) }, `Theme: ${document.documentElement.dataset.theme}`),
        session.token && h("button.quiet", { type: "button", onclick: signOut }, `Sign out (${session.name})`)))),
    h("main", { id: "main", tabindex: -1 }, h("div", { role: "status" }, freshness(page.sources)), h("div.page", { key: page.key }, content)),
    h("div.notices", { "aria-live": "polite" }, page.notice && notice(page)),
  ];
}

function skip(event) {
  event.preventDefault(); // the fragment is the page's address
  document.getElementById("main").focus();
}

function switchTheme(page) {
  const root = document.documentElement.dataset;
  root.theme = nextTheme[root.theme] ?? "auto";
  page.draw();
  try {
    localStorage.setItem("theme", root.theme);
  } catch {
    // Storage is switched off, so the choice lasts until a reload.
  }
}

async function signOut() {
  if (anyUnsaved() && !(await confirm({ title: "Sign out?", text: "You have an edit that is not applied. It will be lost.", verb: "Sign out" }))) return;
  drafts.clear();
  session.end();
}

function freshness(sources) {
  const lost = sources.find((source) => source.data && source.error);
  if (lost) return note("bad", h("strong", "Out of touch. "), sentence(lost.error.message), ` This is how things stood at ${clock(lost.heard)}. Trying again.`);
  return sources.some((source) => source.stale) &&
    note("warn", h("strong", "This may be out of date. "), "The node cannot reach a leader, so it shows what it last knew and takes no changes. Traffic is still served.");
}

function notice(page) {
  const { text, problem } = page.notice;
  const dismiss = () => {
    page.notice = null;
    page.draw();
  };
  return h("div.notice", { class: problem ? "bad" : "good" },
    h("div", problem ? problemText(problem) : text), h("button.quiet", { type: "button", onclick: dismiss }, "Dismiss"));
}
