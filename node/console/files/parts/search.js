import { query } from "../lib/api.js";
import { h } from "../lib/dom.js";

const typingPause = 150;

// searchBox keeps its text in the address, as a parameter, and calls changed when the typing pauses.
export function searchBox(page, parameter, label, changed) {
  let timer;
  const box = { text: page.query.get(parameter) ?? "" };
  let typed = box.text;
  page.signal.addEventListener("abort", () => clearTimeout(timer));

  function input(event) {
    typed = event.target.value;
    clearTimeout(timer);
    timer = setTimeout(() => {
      box.text = typed.trim().toLowerCase();
      history.replaceState(null, "", location.hash.split("?")[0] + query({ [parameter]: box.text }));
      changed();
    }, typingPause);
  }

  box.view = () => h("div.search", { role: "search" },
    h("input", { id: "search", type: "search", value: typed, oninput: input, placeholder: label, "aria-label": label, "aria-keyshortcuts": "/", maxlength: 253, autocomplete: "off", autocapitalize: "off", spellcheck: "false" }),
    h("kbd", { "aria-hidden": "true" }, "/"));
  return box;
}
