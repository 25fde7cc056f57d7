// What the pages of one tenant share.

import { call } from "../lib/api.js";
import { drafts, unsaved } from "../lib/drafts.js";
import { h } from "../lib/dom.js";
import { badge, button, heading, some } from "./basics.js";

const interval = 3000;

export const watchStatus = (page) => page.watch(`/v1/tenants/${page.name}/status`, interval);

// rollBack goes to a revision, or without one to the last good one, unless the tenant has changed since it was shown.
export async function rollBack(page, status, revision) {
  const { data } = await call("POST", `/v1/tenants/${page.name}/rollback`, {
    body: revision && JSON.stringify({ revision }),
    headers: status && !status.deleting ? { "If-Match": `"${status.revision}"` } : {},
  });
  return data.changed ? page.go(`#/rollouts/${data.id}`) : "That document is already the wanted one.";
}

export function tenantHeading(page, status, current) {
  const tab = (title, path, mark) => h("a", { href: `#/tenants/${page.name}${path}`, "aria-current": title === current && "page" }, title, mark);
  const hosts = status?.hosts?.map((each) => each.host) ?? [];
  return [
    heading([page.name, " ", status?.quarantined && badge("quarantined"), status?.deleting && badge("deleting")],
      hosts.length > 0 ? some(hosts, 4, { total: hosts.length + (status.more_hosts ?? 0) }) : "\u00a0",
      current === "Overview" && status?.revision > 1 && button(page, "Roll back", () => rollBack(page, status))),
    h("nav.tabs.within", { "aria-label": "This tenant" },
      tab("Overview", ""), tab("Revisions", "/revisions"), tab("Edit", "/edit", unsaved(drafts.get(page.name)) && " (unsaved)"), tab("Purge", "/purge")),
  ];
}
