// A tenant's history, and what each revision changed.

import { query } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { drafts, unsaved } from "../lib/drafts.js";
import { indent } from "../lib/format.js";
import { ago, badge, button, empty, loaded, muted, rolloutLink } from "../parts/basics.js";
import { confirm } from "../parts/confirm.js";
import { differences } from "../parts/plan.js";
import { rollBack, tenantHeading, watchStatus } from "../parts/tenant.js";

const interval = 3000;

export function revisions(page) {
  const path = `/v1/tenants/${page.name}`;
  const status = watchStatus(page);
  const history = page.watch(`${path}/revisions`, interval);
  let chosen = null;

  // choose waits for the history, which says which revision is the newest and which are deletions.
  function choose(all) {
    const [number, rollout] = [page.query.get("revision"), page.query.get("rollout")];
    const revision = number || rollout ? all.find((r) => String(r.revision) === number || r.rollout === rollout) : all[0];
    return revision && {
      ...revision,
      diff: page.watch(`${path}/diff${query({ to: revision.revision })}`),
      document: !revision.deleted && page.watch(path + query({ revision: revision.revision })),
    };
  }

  // editCopy is how a change that was rolled back is mended and sent again.
  async function editCopy(text) {
    const question = { title: "Replace your edit?", text: "You have one that is not applied. It will be lost.", verb: "Replace" };
    if (unsaved(drafts.get(page.name)) && !(await confirm(question))) return;
    drafts.set(page.name, { name: page.name, text: indent(text), original: null, etag: `"${status.data.revision}"` });
    page.go(`#/tenants/${page.name}/edit`);
  }

  async function goBack(revision, deleted) {
    const question = { title: `Delete ${page.name}?`, text: `Revision ${revision} is a deletion, so its hosts would no longer be served.`, verb: "Delete" };
    return (!deleted || (await confirm(question))) && rollBack(page, status.data, revision);
  }

  const entry = (r) => h("li", { key: r.revision },
    h("a", { href: `#/tenants/${page.name}/revisions?revision=${r.revision}`, "aria-current": r.revision === chosen?.revision && "true" },
      h("span", h("strong", `Revision ${r.revision}`), " ", badge(r.state), r.deleted && muted(" a deletion"), r.revision === status.data?.revision && muted(" wanted")),
      muted(ago(r.created), r.author && ` by ${r.author}`)));

  function detail({ revision, rollout, deleted, diff, document }) {
    const since = diff.data && (diff.data.from > 0 ? `What it changed from revision ${diff.data.from}` : "What it began with");
    return h("div.stack",
      h("div.heading",
        h("div", h("h2", `Revision ${revision}`), h("p.muted", since, rollout && [" · rollout ", rolloutLink(rollout)])),
        revision !== status.data?.revision && h("div.actions",
          document.data && status.data && !status.data.deleting && button(page, "Edit a copy", () => editCopy(document.text)),
          button(page, `Roll back to revision ${revision}`, () => goBack(revision, deleted)))),
      loaded(diff, (d) => differences(d.diff, d.diff_omitted)),
      document && h("details", h("summary", "The whole document"), loaded(document, () => h("pre", indent(document.text)))));
  }

  return () => [
    tenantHeading(page, status.data, "Revisions"),
    loaded(history, ({ revisions: all }) => {
      chosen ??= choose(all);
      return h("div.history", h("ol.card", all.map(entry)), chosen ? detail(chosen) : empty("That revision is not on record", "Old ones are dropped as new ones come."));
    }),
  ];
}
