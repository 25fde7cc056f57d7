import { call, query } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, date, plural } from "../lib/format.js";
import { ago, button, empty, heading, loaded, pager, rolloutLink, some, table } from "../parts/basics.js";
import { confirm } from "../parts/confirm.js";
import { planView } from "../parts/plan.js";

const interval = 10_000;
const pageSize = 50;

export function checkpoints(page) {
  const after = page.query.get("after");
  const list = page.watch(`/v1/checkpoints${query({ limit: pageSize, after })}`, interval);
  return () => [
    heading("Checkpoints", "Each is a moment at which every tenant’s last known good revision was noted."),
    loaded(list, ({ checkpoints, next }) => checkpoints.length === 0 ? empty("No checkpoints yet", "One is made whenever a rollout comes through its soak.") : [
      table(checkpoints, (c) => c.id, [
        ["Checkpoint", (c) => h("strong", c.id), "fixed"],
        ["Made", (c) => date(c.created), "tight"],
        ["Age", (c) => ago(c.created), "tight muted"],
        ["After the rollouts", (c) => some(c.rollouts ?? [], 4, { show: rolloutLink })],
        ["Action", (c) => h("a", { href: `#/checkpoints/${c.id}`, "aria-label": `Plan a restore of checkpoint ${c.id}` }, "Plan a restore"), "tight"],
      ]),
      pager(after && "#/checkpoints", next && `#/checkpoints${query({ after: next })}`),
    ]),
  ];
}

// checkpoint shows what a restore would do, before it offers one.
export function checkpoint(page) {
  const path = `/v1/checkpoints/${page.name}/restore`;
  const plan = { data: null, error: null };
  // deletions is the count that the API wants repeated, if it finds the restore drastic.
  let deletions = "";

  async function dryRun() {
    const ask = () => call("POST", path + query({ dry_run: true, confirm: deletions }), { signal: page.signal });
    const answer = await ask().catch((problem) => {
      if (problem.code !== "confirmation_required") throw problem;
      deletions = /confirm=(\d+)/.exec(problem.message)[1];
      return ask();
    });
    plan.data = answer.data;
    if (Number(deletions) > plan.data.counts.delete) deletions = ""; // it was drastic, and is no longer
  }

  async function restore() {
    await dryRun(); // the page may have been open while others made changes
    page.draw();
    if (!plan.data.changed) return "";
    const { create, update, delete: remove } = plan.data.counts;
    const text = `This deletes ${plural(remove, "tenant")}, brings back ${count(create)} and changes ${count(update)}. It goes ring by ring, as any change does.`;
    if (!(await confirm({ title: `Restore checkpoint ${page.name}?`, text, verb: "Restore", typed: deletions }))) return "";
    const { data } = await call("POST", path + query({ confirm: deletions }));
    return data.changed ? page.go(`#/rollouts/${data.id}`) : "Nothing needed to change.";
  }

  dryRun().catch((problem) => (plan.error = problem)).finally(page.draw);
  return () => [
    heading(`Checkpoint ${page.name}`, "A restore takes every tenant and profile back to what was good then. This is what it would do now.",
      plan.data?.changed && button(page, "Restore…", restore, "danger")),
    loaded(plan, planView),
  ];
}
