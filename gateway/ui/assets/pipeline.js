// One table's pipeline, from its topic to its export.
import { h } from "./dom.js";
import { ago, count, duration, none, number } from "./format.js";
import { feeds, heatOf, isProvable, layerNames, strip } from "./heat.js";
import { badge, bar, breakable } from "./widgets.js";

const facts = (...pairs) => h("dl", null, pairs.filter((pair) => pair).map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));

export function pipeline(table, lag, history, span, exports) {
  const track = (...layers) => {
    const steps = layers.filter((layer) => table.layers[layer]).map((layer) => step(table, layer, lag, span && history[layer]?.history, span, exports));
    return steps.length > 0 && h("ol", { class: "track" }, steps);
  };
  return [
    table.reason && h("p", { class: "reason" }, "Late: ", table.reason, "."),
    table.unconfirmed.map((doubt) => h("p", { class: "reason" }, `Unconfirmed (${doubt.cause}): ${doubt.detail}`)),
    isProvable(table) && h("p", { class: "muted proof" }, proof(table, lag)),
    h("div", { class: "pipeline" },
      table.topic && source(table, lag),
      h("div", { class: "tracks" }, track("bronze", "silver", "gold", "export"), track("track-a"), track("history"))),
    table.schema_changes.length > 0 && schemaChanges(table, lag),
  ];
}

function proof({ proven_at, proven_position, check }, lag) {
  const sentences = [proven_at ? `Proven equal to its source ${ago(proven_at, lag.generated_at)}, at ${proven_position}.` : "Never proven equal to its source."];
  if (check) {
    const wait = (Date.parse(check.next_at) - Date.parse(lag.generated_at)) / 1000;
    if (check.next_at) sentences.push(check.running ? "A check is running." : wait > 0 ? `The next check is in ${duration(wait)}.` : "A check is due.");
    if (check.repaired_rows > 0) sentences.push(`${count(check.repaired_rows, "row")} repaired so far.`);
  }
  return sentences.join(" ");
}

function schemaChanges(table, lag) {
  const item = (c) => h("li", null, h("code", null, c.column), ` was ${c.what} `, h("span", { class: "muted" }, `${ago(c.at, lag.generated_at)}, at __seq ${c.seq}`));
  return h("div", { class: "changes" }, h("h3", null, "Schema changes"), h("ul", null, table.schema_changes.toReversed().map(item)));
}

function source(table, lag) {
  const connector = lag.connectors.find((c) => feeds(c, table));
  return h("div", { class: "step source" },
    h("h3", null, "Topic", connector?.silent && badge("late", "Silent")),
    h("code", null, breakable(table.topic)),
    facts(
      connector && ["Heartbeat", ago(connector.seen_at, lag.generated_at)],
      table.group && ["Group", table.group],
      table.engine && ["Engine", table.engine],
      table.bridge && lag.bridges.length > 1 && ["Bridge", table.bridge],
      table.clock_skew && ["Clock skew", duration(Math.abs(table.clock_skew.seconds))]));
}

function step(table, layer, lag, cells, span, exports) {
  const stage = table.layers[layer];
  const problem = table.problems.find((p) => p.layer === layer);
  const counts = table.counts[layer];
  const total = stage.after_t0_seconds;
  const parts = ["source", "queue", "work"].map((part) => [part, stage[part + "_seconds"]]);
  const destinations = layer === "export" ? (exports?.exports ?? []).filter((e) => e.table === table.table) : [];
  return h("li", { class: "step", "data-key": layer },
    h("h3", null, layer === "history" ? "History, from bronze" : layerNames[layer],
      problem && (problem.stopped ? badge("bad", "Stopped") : badge("warn", "Retrying")),
      h("span", { class: total == null ? "muted" : heatOf(table, layer, total, lag) }, duration(total))),
    stage.work_seconds != null && [
      bar("What the delay was spent on", ...parts.map(([part, seconds]) => [seconds / total, part])),
      h("ul", { class: "legend" }, parts.map(([part, seconds]) => h("li", null, h("i", { class: part }), `${part} ${duration(seconds)}`))),
    ],
    facts(
      ["Last commit", ago(stage.committed_at, lag.generated_at)],
      ["Job's wall time", duration(stage.job_seconds)],
      ["Backlog", stage.backlog_records != null ? count(stage.backlog_records, "record") : stage.backlog_seconds > 0 ? duration(stage.backlog_seconds) : "unknown"],
      counts && ["Events", number(counts.events) + (counts.quarantined > 0 ? `, and ${number(counts.quarantined)} quarantined` : "")]),
    destinations.map((e) => h("code", null, e.location)),
    cells && strip(table, cells, span, true),
    problem && h("p", { class: "message" }, problem.message));
}
