// Edit, plan, apply. Only text that has been planned can be applied, and only onto the revision that it began from.

import { call, query } from "../lib/api.js";
import { drafts, unsaved } from "../lib/drafts.js";
import { h } from "../lib/dom.js";
import { indent } from "../lib/format.js";
import { button, code, empty, heading, loaded, note } from "../parts/basics.js";
import { confirm } from "../parts/confirm.js";
import { editor, mistakeList } from "../parts/editor.js";
import { differences, planView } from "../parts/plan.js";
import { tenantHeading, watchStatus } from "../parts/tenant.js";

const template = `# YAML or JSON
hosts: [shop.localhost]
origins: [http://127.0.0.1:9000]
`;
// No tenant has this name, so the draft of a new one is kept under it.
const unnamed = "";
const mask = "(masked)";

export function edit(page) {
  const status = watchStatus(page);
  const stored = page.watch(`/v1/tenants/${page.name}`);
  const view = workbench(page, page.name);

  // A draft follows the stored document only until it is touched.
  function draft() {
    const kept = drafts.get(page.name);
    if (stored.data && !unsaved(kept) && kept?.etag !== stored.etag) {
      const text = indent(stored.text);
      drafts.set(page.name, { name: page.name, text, original: text, etag: stored.etag });
    }
    return drafts.get(page.name);
  }

  if (!unsaved(drafts.get(page.name))) drafts.delete(page.name);
  return () => [tenantHeading(page, status.data, "Edit"), loaded({ data: draft(), error: stored.error }, view)];
}

export function newTenant(page) {
  const view = workbench(page, unnamed);
  return () => {
    if (!drafts.has(unnamed)) drafts.set(unnamed, { name: "", text: template, original: template, etag: null });
    return [heading("New tenant", "A host and an origin are enough."), view(drafts.get(unnamed))];
  };
}

function workbench(page, key) {
  // What the node last said of the draft: {plan}, {mistakes} or {conflict}.
  let verdict = {};

  function change(draft, fields) {
    Object.assign(draft, fields);
    verdict = { ...verdict, plan: null };
    page.draw();
  }

  // put returns nothing if the answer is a verdict against the draft.
  async function put(draft, parameters) {
    if (!/^\w/.test(draft.name)) throw new Error("give the tenant a name that starts with a letter or a digit");
    const headers = draft.etag ? { "If-Match": draft.etag } : { "If-None-Match": "*" };
    verdict = {};
    try {
      return (await call("PUT", `/v1/tenants/${encodeURIComponent(draft.name)}${query(parameters)}`, { body: draft.text, headers })).data;
    } catch (problem) {
      if (problem.status === 412 && key === unnamed) throw new Error(`there is already a tenant named ${draft.name}`);
      if (problem.status === 412) verdict = { conflict: await meanwhile(draft) };
      else if (problem.errors.length > 0) verdict = { mistakes: problem.errors };
      else throw problem;
    }
  }

  async function plan(draft) {
    const { name, text } = draft;
    const planned = await put(draft, { dry_run: true });
    if (planned && draft.name === name && draft.text === text) verdict = { plan: planned };
  }

  async function apply(draft) {
    const { text } = draft;
    const rollout = await put(draft, { expect: draft.expectsErrors && "errors" });
    if (!rollout) return "";
    if (draft.text === text) drafts.delete(key); // what was typed while it was sent is still unsaved
    return rollout.changed ? page.go(`#/rollouts/${rollout.id}`) : "Nothing needed to change.";
  }

  async function discard() {
    if (!(await confirm({ title: "Discard your edit?", text: "It has not been applied, and will be lost.", verb: "Discard" }))) return;
    drafts.delete(key);
    verdict = {};
  }

  function outcome(draft) {
    const { plan: planned, mistakes, conflict } = verdict;
    if (planned) return planView(planned);
    if (mistakes) return mistakeList(mistakes);
    if (!conflict) return empty("No plan yet", "A plan checks the document, shows what would change, and replays recent requests against it. It stores nothing.");
    return h("div.stack",
      note("warn", h("strong", `Someone else ${conflict.etag ? "changed" : "deleted"} this tenant while you were editing. `), "Nothing was stored, and your text is as you left it."),
      conflict.diff && [h("h3", "Their change"), differences(conflict.diff, conflict.diff_omitted)],
      h("p", "Copy in what you want to keep of theirs. The next plan shows all that yours would undo."),
      h("div.actions", button(page, "Plan mine over theirs", () => plan(Object.assign(draft, { etag: conflict.etag })))));
  }

  return (draft) => h("div.columns",
    h("div.stack",
      key === unnamed && h("label", "Name", h("input", { id: "name", value: draft.name, oninput: (e) => change(draft, { name: e.target.value }), placeholder: "shop", autocomplete: "off", autocapitalize: "off", spellcheck: "false" })),
      editor(draft.text, verdict.mistakes ?? [], (text) => change(draft, { text })),
      draft.text.includes(mask) && h("p.muted", code(mask), " keeps the secret that the tenant has now. To change one, write it out."),
      key !== unnamed && h("label.check",
        h("input", { id: "expect", type: "checkbox", checked: draft.expectsErrors, onchange: (e) => change(draft, { expectsErrors: e.target.checked }) }),
        "Expect errors, as from a maintenance page, and do not roll back for them"),
      h("div.actions",
        button(page, "Plan", () => plan(draft), !verdict.plan?.changed && "primary"),
        verdict.plan?.changed && button(page, "Apply", () => apply(draft), "primary"),
        unsaved(draft) && button(page, "Discard…", discard, "quiet"))),
    h("div", { "aria-live": "polite" }, outcome(draft)));
}

// meanwhile finds what became of a tenant since a draft began. It has no etag if it was deleted.
async function meanwhile(draft) {
  const path = `/v1/tenants/${draft.name}`;
  const unlessGone = (problem) => (problem.status === 404 ? {} : Promise.reject(problem));
  const { etag } = await call("GET", path).catch(unlessGone);
  if (!etag || !draft.etag) return { etag };
  const { data } = await call("GET", `${path}/diff${query({ from: JSON.parse(draft.etag), to: JSON.parse(etag) })}`).catch(unlessGone);
  return { ...data, etag };
}
