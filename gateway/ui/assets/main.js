// The page's state, and what changes it. The other modules turn that state into elements.
import { call, Feed, hasToken, loadReplicas, setToken } from "./api.js";
import { attention, findings, tiles, verdict } from "./attention.js";
import { byId, h, show } from "./dom.js";
import { exportsOf } from "./exports.js";
import { round } from "./format.js";
import { link, queries, servers, activeQueries } from "./gateway.js";
import { groups } from "./groups.js";
import { matrix } from "./matrix.js";
import { shares } from "./shares.js";
import { clearView, restoreView, saveView } from "./view.js";
import { badge, icon } from "./widgets.js";

const lagReport = (parameters) => call("../api/v1/lag?" + new URLSearchParams(parameters));
const feeds = {
  gateway: new Feed(2000, loadReplicas, received),
  lag: new Feed(3000, () => lagReport({ sample: byId("sample").value }), received),
  // A history is large, and its cells are a minute or more.
  history: new Feed(20_000, () => lagReport({ history: byId("span").value }), received),
  exports: new Feed(5000, () => call("../api/v1/exports"), received),
};
const feedNames = { gateway: "queries and clusters", lag: "delays", history: "history", exports: "exports" };
const sections = { gateway: ["queries", "link", "servers", "shares"], lag: ["tiles", "attention", "matrix", "groups"], history: [], exports: ["exports"] };
const eachFeed = (act) => Object.values(feeds).forEach(act);

// open has the tables whose pipeline is shown, and more the lists and statements that are shown in full.
const open = new Set();
const more = new Set();
let signedIn = true;
let found = [];
// queryToCancel is the query that the dialog asks about.
let queryToCancel = null;

function received(feed) {
  if (feed.error?.refused) askForToken(hasToken() ? feed.error.message : "");
  else draw();
}

function askForToken(refusal) {
  setToken(null);
  eachFeed((feed) => feed.clear());
  signedIn = false;
  byId("confirm").close();
  byId("refusal").textContent = refusal;
  draw();
  byId("token").focus();
}

function draw() {
  const state = Object.fromEntries(Object.entries(feeds).map(([name, feed]) => [name, feed.value]));
  state.choices = { open, more, search: byId("search").value, view: byId("view").value };
  const { gateway } = state;
  found = findings(state);
  byId("sign-in").hidden = signedIn;
  byId("page").hidden = !gateway;
  byId("sign-out").hidden = !hasToken();
  byId("lag-title").textContent = state.choices.view === "backlog" ? "Backlog: its age and records" : "Delay after T0";
  byId("controls").hidden = !state.lag?.tables.length;
  show("tiles", tiles(state));
  show("attention", attention(found, state.choices));
  show("matrix", matrix(state));
  show("groups", groups(state));
  show("exports", exportsOf(state));
  for (const [id, view] of Object.entries({ queries, link, servers, shares })) show(id, gateway && view(state));
  drawFreshness();
  saveView({ open, more });
}

// drawFreshness also runs by the clock, since a page goes stale exactly when nothing arrives.
function drawFreshness() {
  const stale = Object.keys(feeds).filter((name) => feeds[name].stale);
  for (const [name, ids] of Object.entries(sections)) {
    for (const id of ids) byId(id).classList.toggle("stale", stale.includes(name));
  }
  const cause = stale.map((name) => feeds[name].error?.message).find(Boolean) ?? "the gateway is slow to answer";
  const names = new Intl.ListFormat("en").format(stale.map((name) => feedNames[name]));
  show("stale", stale.length > 0 && h("p", { class: "banner" }, icon("late"), h("strong", null, "Out of date: "), `${names}. Trying again, since ${cause}.`));

  const { tone, text } = verdict(found, ["gateway", "lag", "exports"].every((name) => feeds[name].value && !feeds[name].stale));
  show("verdict", signedIn && badge(tone, text));
  document.title = signedIn ? `${text} · lakegate` : "lakegate";

  const gateway = feeds.gateway.value;
  const age = Math.max(...[feeds.gateway, feeds.lag].filter((feed) => feed.value).map((feed) => feed.ageSeconds));
  show("session", gateway && [
    h("span", null, age < 5 ? "Live" : `Updated ${round(Math.floor(age))} ago`),
    h("span", null, hasToken() ? gateway.user + (gateway.operator ? " (operator)" : "") : "no token needed"),
  ]);
}

const toggle = (set, name) => set.delete(name) || set.add(name);

const actions = {
  open: (name) => toggle(open, name),
  more: (name) => toggle(more, name),
  find(name) {
    open.add(name);
    byId("search").value = "";
    draw();
    const button = [...document.querySelectorAll("button.name")].find((b) => b.dataset.name === name);
    button?.focus();
    button?.scrollIntoView({ block: "center" });
  },
  confirm(id) {
    queryToCancel = activeQueries(feeds.gateway.value).find((query) => query.id === id);
    byId("confirm-title").textContent = `Cancel ${queryToCancel.user}'s query?`;
    byId("confirm-sql").textContent = queryToCancel.sql;
    byId("confirm-problem").textContent = "";
    byId("confirm").showModal();
  },
  keep: () => byId("confirm").close(),
  async cancel() {
    try {
      await call("api/queries/" + encodeURIComponent(queryToCancel.id), "DELETE");
      byId("confirm").close();
    } catch (error) {
      byId("confirm-problem").textContent = "It was not cancelled: " + error.message;
    }
    feeds.gateway.refresh();
  },
  theme() {
    const dark = getComputedStyle(document.documentElement).colorScheme === "dark";
    localStorage.setItem("lakegate.theme", dark ? "light" : "dark");
    applyTheme();
  },
  signOut() {
    clearView({ open, more });
    askForToken("");
  },
};

const systemDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const theme = localStorage.getItem("lakegate.theme") ?? (systemDark.matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light theme" : "Dark theme";
}

document.addEventListener("click", ({ target }) => {
  const { action, name } = target.closest("[data-action]")?.dataset ?? {};
  if (!action) return;
  actions[action](name);
  draw();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byId("search").focus();
  }
});

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = byId("token").value.trim();
  byId("token").value = "";
  if (!/^[!-~]+$/.test(token)) return askForToken("That is no token: one has only ASCII letters, digits and signs, and no spaces.");
  setToken(token);
  signedIn = true;
  eachFeed((feed) => feed.refresh());
});

byId("search").addEventListener("input", draw);
byId("view").addEventListener("change", draw);
for (const [id, feed] of [["sample", feeds.lag], ["span", feeds.history]]) {
  byId(id).addEventListener("change", () => {
    draw();
    feed.refresh();
  });
}
systemDark.addEventListener("change", applyTheme);

// A hidden tab doesn't poll.
document.addEventListener("visibilitychange", () => eachFeed((feed) => (document.hidden || !signedIn ? feed.pause() : feed.refresh())));

addEventListener("hashchange", () => {
  restoreView({ open, more });
  if (signedIn) eachFeed((feed) => feed.refresh());
});

applyTheme();
restoreView({ open, more });
setInterval(drawFreshness, 1000);
eachFeed((feed) => feed.refresh());
