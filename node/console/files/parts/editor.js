// A plain text area with line numbers, and the mistakes that point into it.

import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { code, note } from "./basics.js";

const fewestRows = 14;

export function editor(text, mistakes, changed) {
  const lines = text.split("\n").length;
  const wrong = new Set(mistakes.map((mistake) => mistake.line));
  // Runs of sound lines share a text node, so that a long document stays quick to type in.
  const numbers = [""];
  for (let line = 1; line <= lines; line++) {
    if (wrong.has(line)) numbers.push(h("mark", line), "\n");
    else numbers[numbers.length - 1] += `${line}\n`;
  }
  return h("div.editor",
    h("pre", { "aria-hidden": "true" }, numbers),
    h("textarea", { id: "document", "aria-label": "The tenant’s document", value: text, oninput: (event) => changed(event.target.value), rows: Math.max(lines + 1, fewestRows), wrap: "off", spellcheck: "false", autocapitalize: "off" }));
}

export function mistakeList(mistakes) {
  return note("bad", h("strong", `${plural(mistakes.length, "mistake")}. Nothing was stored.`),
    h("ul.mistakes", mistakes.map((mistake) => h("li",
      mistake.line > 0 && h("button", { type: "button", onclick: () => select(mistake.line) }, `Line ${mistake.line}`),
      h("span", mistake.path && [code(mistake.path), " "], mistake.message)))));
}

function select(line) {
  const area = document.getElementById("document");
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  area.focus({ preventScroll: true });
  area.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  [...area.previousSibling.children].find((mark) => mark.textContent === String(line))?.scrollIntoView({ block: "center" });
}
