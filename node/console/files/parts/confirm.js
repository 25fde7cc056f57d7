import { h, render } from "../lib/dom.js";

// confirm asks before something that is hard to take back. With typed, the user must type that text.
export function confirm({ title, text, verb, typed }) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const agree = (event) => {
    event.preventDefault();
    dialog.close("yes");
  };
  dialog.setAttribute("aria-labelledby", "question");
  render(dialog, [h("form", { onsubmit: agree },
    h("h2", { id: "question" }, title),
    h("p", text),
    typed && h("label", `Type ${typed} to confirm`, h("input", { required: true, pattern: typed, autocomplete: "off" })),
    h("div.actions", h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"), h("button.danger", verb)))]);
  dialog.showModal();

  // The question belongs to the page that asked it.
  const asking = new AbortController();
  addEventListener("hashchange", () => dialog.close(), { signal: asking.signal });
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    asking.abort();
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  }));
}
