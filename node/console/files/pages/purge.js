import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { button } from "../parts/basics.js";
import { confirm } from "../parts/confirm.js";
import { tenantHeading, watchStatus } from "../parts/tenant.js";

export function purge(page) {
  const status = watchStatus(page);

  async function send(what) {
    const { data } = await call("POST", `/v1/tenants/${page.name}/purge`, { body: JSON.stringify(what) });
    const lapsed = data.lapsed?.length > 0 ? ` Out of touch, and serving nothing stored until they catch up: ${data.lapsed.join(", ")}.` : "";
    return `Purged on ${data.purged.join(", ")}.${lapsed}`;
  }

  function named() {
    const lists = ["paths", "tags"].map((id) => [id, document.getElementById(id).value.split("\n").map((line) => line.trim()).filter(Boolean)]);
    const given = lists.filter(([, lines]) => lines.length > 0);
    if (given.length === 0) throw new Error("name a path or a tag to purge");
    return send(Object.fromEntries(given));
  }

  async function all() {
    const text = "Its origins will get every request until the caches have filled again.";
    return (await confirm({ title: `Purge all of ${page.name}?`, text, verb: "Purge" })) && send({ all: true });
  }

  const field = (id, label, placeholder) => h("label", label, h("textarea", { id, rows: 5, placeholder, spellcheck: "false" }));
  return () => [
    tenantHeading(page, status.data, "Purge"),
    h("p.muted", "Removes stored responses on every node."),
    h("div.columns", field("paths", "Paths, one to a line", "/app.css\n/images/*"), field("tags", "Tags, one to a line", "product-42")),
    h("div.actions", button(page, "Purge these", named, "primary"), button(page, "Purge everything…", all, "danger")),
  ];
}
