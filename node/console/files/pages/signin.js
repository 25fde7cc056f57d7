import { call } from "../lib/api.js";
import { anyUnsaved } from "../lib/drafts.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { session } from "../lib/session.js";
import { code, note } from "../parts/basics.js";

export function signIn(page) {
  let why = session.why;

  async function submit(event) {
    event.preventDefault();
    const token = document.getElementById("token").value.trim();
    try {
      if (!/^[ -~]+$/.test(token)) throw new Error("a token has only letters, digits and punctuation");
      await call("GET", "/v1/policy", { token }); // which every role and scope may read
      session.begin(token);
    } catch (problem) {
      why = problem.message;
      page.draw();
    }
  }

  // The field has no name, so that not even a plain submission could put it in a URL.
  return () => h("form.card.signin", { onsubmit: submit },
    h("h1", "Sign in"),
    h("p.muted", "to the node at ", code(location.host)),
    h("div", { role: "alert" }, why && note("bad", sentence(why))),
    anyUnsaved() && note("plain", "Your edit is kept, as long as you do not reload."),
    h("label", "Admin token, or a named one", h("input", { id: "token", type: "password", required: true, autocomplete: "off" })),
    h("button.primary", "Sign in"),
    h("p.muted", "The token stays in this tab, until you close it or sign out."));
}
