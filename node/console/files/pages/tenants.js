import { query } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { empty, heading, loaded, pager, some, table, tenantLink } from "../parts/basics.js";
import { searchBox } from "../parts/search.js";

const pageSize = 50;

// A pasted URL stands for its host.
const hostIn = (text) => /^https?:\/\/([^/?#]+)/.exec(text)?.[1] ?? text;

// tenants holds one page of the list, and leaves searching to the node.
export function tenants(page) {
  let after = page.query.get("after");
  const search = searchBox(page, "search", "Start of a name, or a whole host", () => {
    after = null;
    list.refresh();
  });
  const list = page.watch(() => `/v1/tenants${query({ limit: pageSize, search: hostIn(search.text), after })}`);
  const address = (more) => `#/tenants${query({ search: search.text, ...more })}`;

  function results({ tenants, next }) {
    if (tenants.length === 0 && search.text) return empty("No tenant matches", "Search goes by the start of a name, or by a whole host.");
    if (tenants.length === 0) return empty("No tenants yet", "A tenant needs only a host and an origin. ", h("a", { href: "#/new" }, "Add the first one"), ".");
    return [
      table(tenants, (t) => t.name, [
        ["Name", (t) => h("strong", tenantLink(t.name)), "name"],
        ["Hosts", (t) => some(t.hosts ?? [], 3)],
        ["Labels", (t) => Object.entries(t.labels ?? {}).map(([name, value]) => h("span.chip", { title: value }, `${name}=${value}`))],
        ["Revision", (t) => t.revision, "tight number"],
      ]),
      pager(after && address(), next && address({ after: next })),
    ];
  }

  return () => [
    heading("Tenants", list.data ? `${list.data.total_capped ? "At least " : ""}${plural(list.data.total, "tenant")}` : "\u00a0",
      search.view(), h("a.button.primary", { href: "#/new" }, "New tenant")),
    loaded(list, results),
  ];
}
