// The groups of tables that advance together, and their cuts.
import { h } from "./dom.js";
import { ago, duration, none } from "./format.js";
import { layerNames } from "./heat.js";
import { badge, breakable, figures, figureTitles, grid, heading } from "./widgets.js";

const columns = ["Latest cut", "Its source time", "Last complete"];
// A hold that is shorter than this, in seconds, usually ends by itself.
const longHold = 60;

const holdText = (hold) => `${layerNames[hold.layer] ?? hold.layer}, for ${duration(hold.seconds)}: ${hold.reason}`;
const doubts = (group) => group.latest_cut?.doubts ?? [];
const toneOf = (holds) => (holds.some((hold) => hold.seconds > longHold) ? "late" : "busy");

function stateOf(group) {
  if (group.held_by.length > 0) return { tone: toneOf(group.held_by), word: "Held back" };
  if (doubts(group).length > 0) return { tone: "warn", word: "Incomplete" };
  return group.latest_cut ? { tone: "good", word: "Complete" } : { tone: "idle", word: "No cut" };
}

export function* ofGroups(lag) {
  for (const table of lag.tables.filter((t) => !t.group && t.awaits?.length > 0)) {
    yield { tone: toneOf(table.awaits), word: "Held back", subject: table.table, table: true, lines: table.awaits.map(holdText) };
  }
  for (const group of lag.groups) {
    const subject = "Group " + group.group;
    if (group.held_by.length > 0) yield { ...stateOf(group), subject, lines: group.held_by.map(holdText) };
    if (doubts(group).length > 0) yield { tone: "warn", word: "Incomplete", subject, lines: ["Its latest cut may not be a state that the source had.", ...doubts(group)] };
    if (group.unmatched.length > 0) {
      const remedy = "Check the spelling in lakegate.yaml" + (group.tables.length > 0 ? "." : ", unless a bridge that isn't shown here runs the group.");
      yield { tone: "warn", word: "No such table", subject, lines: [`No table matches ${group.unmatched.join(", ")} so far. ${remedy}`] };
    }
  }
}

export function groups({ lag }) {
  if (!lag?.groups.length) return [];
  const when = (time) => (time ? ago(time, lag.generated_at) : none);
  const row = (g) => h("tr", { "data-key": g.group },
    h("th", { scope: "row" }, breakable(g.group)),
    h("td", { class: "state" }, badge(stateOf(g).tone, stateOf(g).word)),
    h("td", { class: "location" }, g.tables.join(", "), [...g.held_by.map(holdText), ...doubts(g)].map((line) => h("p", { class: "message" }, line))),
    figures(columns, [g.latest_cut?.name ?? none, when(g.latest_cut?.source_time), when(g.complete_cut?.made_at)]));
  return [heading("Groups"), grid("groups", ["Group", "State", "Tables", ...figureTitles(columns)], lag.groups.map(row))];
}
