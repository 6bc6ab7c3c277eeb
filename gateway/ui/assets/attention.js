// What is wrong, most severe first, and the summary that follows from it.
import { h } from "./dom.js";
import { ago, bytes, count, duration, none, number, rate, shellWord, sum } from "./format.js";
import { clustersOf, linkRates, activeQueries } from "./gateway.js";
import { ofGroups } from "./groups.js";
import { feeds, isTable, layerNames, stateOf, worstFirst } from "./heat.js";
import { sharedTables, shareState } from "./shares.js";
import { badge, breakable, command, heading, icon, more } from "./widgets.js";

const firstFindings = 5;
const severity = { bad: 4, late: 3, warn: 2, busy: 1, idle: 0 };

// Both tracks quarantine a bad record, so the larger count is the table's.
const quarantined = (table) => Math.max(0, ...Object.values(table.counts).map((counts) => counts.quarantined));

// A finding has a tone and a word, a subject, some lines of text, and maybe commands. One that is idle is no trouble now,
// and one that is busy passes by itself.
export function findings({ lag, gateway, exports }) {
  const found = [...(lag ? [...ofBridges(lag), ...ofTables(lag), ...ofGroups(lag), ...ofChecks(lag)] : []), ...(gateway ? ofGateway(gateway) : [])];
  if (exports?.incomplete) found.push({ tone: "warn", word: "Unknown", subject: "Exports", lines: [exports.incomplete] });
  return found.sort((a, b) => severity[b.tone] - severity[a.tone]);
}

function* ofBridges(lag) {
  for (const bridge of lag.bridges.filter((b) => b.state !== "running")) {
    const lines = bridge.state === "unreachable"
      ? [`It gave no report, so its tables are missing here: ${bridge.error}`]
      : [`Last seen ${ago(bridge.seen_at, lag.generated_at)}. Its tables don't advance, and their figures are the last that it wrote.`];
    yield { tone: "bad", word: { down: "Down", hung: "Hung" }[bridge.state] ?? "Unreachable", subject: "Bridge " + (bridge.url ?? bridge.name), lines };
  }
  for (const connector of lag.connectors.filter((c) => c.silent)) {
    const fed = count(lag.tables.filter((table) => feeds(connector, table)).length, "table");
    const lines = [`Last heard from ${ago(connector.seen_at, lag.generated_at)}, which makes ${fed} late. Look at its status in Kafka Connect.`];
    yield { tone: "bad", word: "Silent", subject: "Connector " + connector.name, lines };
  }
  const skewed = [...lag.connectors, ...lag.tables].filter((item) => item.clock_skew);
  if (skewed.length > 0) {
    const { clock, seconds } = skewed[0].clock_skew;
    const where = (skewed[0].table ?? skewed[0].name) + (skewed.length > 1 ? ` and ${skewed.length - 1} more` : "");
    const lines = [`It seems ${duration(Math.abs(seconds))} ${seconds > 0 ? "ahead" : "behind"} at ${where}, so delays there are off. Check NTP and time zones.`];
    yield { tone: "warn", word: "Clock skew", subject: clock === "kafka" ? "Kafka's clock" : "The source's clock", lines };
  }
  for (const note of lag.notes) yield { tone: "idle", word: "Note", subject: "", lines: [note] };
}

function* ofTables(lag) {
  for (const table of worstFirst(lag.tables)) {
    const subject = { subject: table.table, table: isTable(table) };
    const name = shellWord(table.table);
    const lines = causes(table.problems);
    if (table.state === "stopped") {
      // The remedy differs with the cause, and is in its message.
      yield { tone: "bad", word: "Stopped", ...subject, lines };
    } else if (table.late && !lag.connectors.some((c) => c.silent && feeds(c, table))) {
      yield { tone: "late", word: "Late", ...subject, lines: [table.reason, ...lines] };
    } else if (table.state === "retrying") {
      yield { tone: "warn", word: "Retrying", ...subject, lines };
    } else if (table.starting) {
      yield { tone: "busy", word: "Starting", ...subject, lines: ["One of its layers has yet to end its first run."] };
    }
    if (table.unconfirmed.length > 0) {
      const doubts = table.unconfirmed.flatMap((doubt) => [`It may differ from its source (${doubt.cause}): ${doubt.detail}`, withCommands(doubt.remedy)]);
      yield { tone: "late", word: "Unconfirmed", ...subject, lines: doubts };
    }
    if (table.loading) {
      const why = table.layers.gold ? "It waits for a table that is loading." : "Its snapshot has not ended. Until then it is not exported, shared or built into gold.";
      yield { tone: "busy", word: "Loading", ...subject, lines: [why] };
    }
    if (quarantined(table) > 0) {
      yield {
        tone: "idle", word: "Quarantine", ...subject, lines: [`${count(quarantined(table), "record")} quarantined so far; the rest went on.`],
        hint: "See which are still there, and why:", commands: [`lakegate quarantine list ${name}`, `lakegate quarantine replay ${name}`],
      };
    }
  }
}

// ofChecks has one finding for each cause: a source that is down is one for all tables.
function* ofChecks(lag) {
  const failing = lag.tables.filter((table) => table.check?.problem);
  for (const problem of new Set(failing.map((table) => table.check.problem))) {
    const names = failing.filter((table) => table.check.problem === problem).map((table) => table.table);
    const subject = names[0] + (names.length > 1 ? ` and ${names.length - 1} more` : "");
    yield { tone: "warn", word: "Check failing", subject, table: names.length === 1, lines: [problem] };
  }
}

// withCommands shows what a remedy has in backquotes as a command.
const withCommands = (text) => text.split("`").map((part, i) => (i % 2 === 1 ? command(part) : part));

// causes merges the layers that have the same message.
function causes(problems) {
  const layers = new Map();
  for (const { layer, message } of problems) layers.set(message, [...(layers.get(message) ?? []), layerNames[layer] ?? layer]);
  return [...layers].map(([message, names]) => `${names.join(", ")}: ${message}`);
}

function* ofGateway(gateway) {
  for (const { replica, error } of gateway.down) yield { tone: "bad", word: "Unreachable", subject: "Gateway " + replica, lines: [error] };
  for (const cluster of clustersOf(gateway).filter((c) => !c.up && !c.draining)) {
    yield { tone: "bad", word: "Down", subject: "Trino " + cluster.name, lines: ["It fails its health check, and gets no queries. The gateway's log has the cause."] };
  }
  for (const table of sharedTables(gateway).filter((t) => t.problem)) {
    yield { ...shareState(table), subject: "Share " + table.name, lines: [table.problem] };
  }
  for (const r of gateway.up.filter((r) => r.spool_bytes > 0.9 * r.spool_max_bytes)) {
    const lines = [`${bytes(r.spool_bytes)} of ${bytes(r.spool_max_bytes)} are in use. Raise gateway.spool.max_bytes, or lower its ttl.`];
    yield { tone: "warn", word: "Nearly full", subject: "Spool " + r.replica, lines };
  }
}

export function attention(found, choices) {
  if (found.length === 0) return [];
  const all = choices.more.has("findings");
  const item = (f) => h("li", { "data-key": f.word + (f.subject || f.lines[0]) },
    badge(f.tone, f.word),
    f.table ? h("button", { class: "subject", "data-action": "find", "data-name": f.subject }, breakable(f.subject)) : h("span", { class: "subject" }, f.subject),
    h("div", null,
      f.lines.map((line) => h("p", { class: "message" }, line)),
      f.commands && h("p", { class: "remedy" }, f.hint, f.commands.map(command))));
  return [
    heading("Needs attention"),
    h("ul", { class: "findings" }, (all ? found : found.slice(0, firstFindings)).map(item)),
    found.length > firstFindings && h("div", { class: "foot" }, more("findings", all ? "Show fewer" : `Show all ${number(found.length)}`)),
  ];
}

// verdict never says that all is well on the strength of old or missing reports.
export function verdict(found, known) {
  const troubles = found.filter((f) => f.tone !== "idle");
  if (!known) return { tone: "idle", text: "State unknown" };
  if (troubles.length === 0) return { tone: "good", text: "All is well" };
  const problems = troubles.filter((f) => f.tone !== "busy");
  if (problems.length > 0) return { tone: problems[0].tone, text: count(problems.length, "problem") };
  return { tone: "busy", text: count(new Set(troubles.map((f) => f.subject)).size, "table") + " not ready" };
}

export function tiles({ lag, gateway }) {
  const tile = (name, figure, note, tone) => h("div", { class: "card tile", "data-key": name },
    h("h2", null, name), h("p", { class: "large" }, figure, tone && icon(tone)), h("p", { class: "muted" }, note));
  const shown = [];
  const tables = lag?.tables.filter(isTable) ?? [];
  if (tables.length > 0) {
    const states = tables.map(stateOf).sort((a, b) => b.rank - a.rank);
    const others = states.filter((state) => state.tone !== "good").map((state) => state.word.toLowerCase());
    const tally = [...new Set(others)].map((word) => `${number(others.filter((other) => other === word).length)} ${word}`);
    const delays = tables.map((t) => t.silver_after_t0_seconds).filter((s) => s != null).sort((a, b) => a - b);
    const quarantineCounts = tables.map(quarantined).filter((n) => n > 0);
    shown.push(
      tile("Tables on time", `${number(tables.length - others.length)} of ${number(tables.length)}`, tally.join(", ") || "none late or unconfirmed", states[0].tone),
      tile("Silver after T0", duration(delays[(delays.length - 1) >> 1]), delays.length > 0 ? "the median table; worst " + duration(delays.at(-1)) : none),
      tile("Quarantined so far", number(sum(quarantineCounts)), quarantineCounts.length > 0 ? "in " + count(quarantineCounts.length, "table") : "no bad records"));
  }
  if (gateway) {
    const cap = sum(gateway.up.map((r) => r.link_cap_bytes_per_second));
    const own = gateway.operator ? "" : `; ${activeQueries(gateway).length} yours`;
    shown.push(
      tile("Queries running", number(sum(clustersOf(gateway).map((c) => c.running))), `${number(sum(gateway.up.map((r) => r.queued)))} queued${own}`),
      tile("Link", rate(linkRates(gateway).at(-1)), cap > 0 ? "of " + rate(cap) : "no cap"));
  }
  return shown;
}
