// The text beside the stage: the counts, the key, and one agent's state and history.

const MOST_SIDES = 6; // that get a column of counts
const HISTORY = { playing: 12, paused: 200 }; // events

/** The rows of the census. Each has a name, an icon and a test of whether it `counts` an agent, given its state and place. */
function censusRows(moment) {
  const { story, colours } = moment;
  const row = (name, look, colour, counts) => ({ name, icon: icon(look, colour), counts });
  const clusterOf = (state) => state.active && !state.faulty && story.clusterOf[state.mapping];
  const present = new Set(moment.states.map(clusterOf));
  const clusters = [...colours.keys()].filter((cluster) => cluster === 0 || present.has(cluster));
  const rows = clusters.sort((a, b) => a - b).map((cluster) =>
    row(story.clusters[cluster], "active", colours.get(cluster), (state) => clusterOf(state) === cluster));
  rows.push(row(clusters.length ? "active elsewhere" : "active", "active", theme.ink,
    (state) => clusterOf(state) !== false && !colours.has(clusterOf(state))));
  const needs = { inactive: null, crashed: "crash", decided: "decide" };
  for (const [look, kind] of Object.entries(needs)) {
    if (kind && !story.kinds.has(kind)) continue;
    rows.push(row(look, look, theme.ink, (state) => lookOf(state) === look));
  }
  const isIn = (faction) => (state, agent) => lookOf(state) === "faulty" && story.factionOf.get(agent) === faction;
  rows.push(...story.factions.map((faction) => row(faction.name, "faulty", faction.colour, isIn(faction))));
  if (moment.states.some(isIn(undefined))) rows.push(row("faulty", "faulty", theme.ink, isIn(undefined)));
  if (story.stage.absences.length) {
    rows.push(row("of all these, absent and not drawn", "absent", theme.ink, (_, agent) => moment.isAbsent(agent)));
  }
  if (story.kinds.has("send") && moment.time <= story.messagesUntil) {
    const followed = story.followed.filter(Boolean).length;
    const name = followed < story.shown ? `waiting, in a sample of ${figure(followed)}` : "waiting";
    rows.push(row(name, "waiting", theme.ink, (state) => state.asked.length));
  }
  return rows;
}

function drawCensus(table, moment, chosen) {
  const { story, states } = moment;
  const sides = moment.sides.slice(0, MOST_SIDES);
  const chosenSide = states[chosen]?.side;
  if (moment.sides.indexOf(chosenSide) >= MOST_SIDES) sides[MOST_SIDES - 1] = chosenSide;
  const everyone = [...states.keys()];
  const groups = [...sides.map((side) => everyone.filter((agent) => states[agent].side === side)), everyone];
  const cell = (group, counts) => element("td", {}, figure(group.filter((agent) => counts(states[agent], agent)).length));
  const whole = `${figure(story.swarm)} agents`;
  const subject = story.shown < story.swarm ? `A sample: ${figure(story.shown)} of ${whole}` : whole;
  const heads = sides.map((side) =>
    element("th", { style: `background: ${tintOf(side)}`, scope: "col" }, `side ${side + 1}`));
  table.replaceChildren(
    element("tr", {}, element("th", {}, subject), ...heads, element("th", {}, sides.length ? "all" : "")),
    ...censusRows(moment).map(({ name, icon, counts }) => element("tr", {},
      element("th", { scope: "row" }, element("div", {}, icon, element("span", {}, name))),
      ...groups.map((group) => cell(group, counts)))),
  );
  // Rows come and go with the clusters. The space for them only grows, so what is below stays put.
  const room = table.parentElement;
  room.style.height = `${Math.max(table.offsetHeight + 1, room.offsetHeight)}px`;
}

function splitInWords({ sides }) {
  if (!sides.length) return "";
  const counted = sides.length > MOST_SIDES ? ". Choose an agent to count its side" : "";
  return `Partitioned into ${figure(sides.length)} sides${counted}`;
}

/** The latest intervention so far, which stays to be read while the run plays on. */
function newsInWords({ story, time }) {
  const latest = story.interventions[countUpTo(story.interventions, time, (event) => event.time) - 1];
  return latest ? `▼ At time ${figure(latest.time)}: ${latest.words}` : "▼ marks an intervention.";
}

/** What each line and mark of the stage means, and how many links are in each state. */
function drawKey(list, moment) {
  const { story } = moment;
  const { linksImplied, linksUntil } = story.stage;
  const items = linksImplied ? [element("li", {}, "a complete graph: a link is drawn only if cut")] : [];
  for (const [state, look] of Object.entries(LINK_LOOKS)) {
    const count = moment.links[state].length;
    const occurs = count || story.links.states.has(state) || (state === "up" && !linksImplied);
    if (!moment.knowsLinks || !occurs) continue;
    const hidden = state !== "up" && count > MOST_BLOCKED ? ", drawn for the chosen agent" : "";
    items.push(element("li", { "data-links": state }, linkIcon(look),
      element("b", {}, figure(count)), ` ${count === 1 ? "link" : "links"} ${look.name}${hidden}`));
  }
  if (!moment.knowsLinks && linksUntil) items.push(element("li", {}, "links not known now"));
  const needs = { recruitment: "recruit", message: "send", drop: "drop", timeout: "timeout" };
  for (const [look, kind] of Object.entries(needs)) {
    if (story.kinds.has(kind)) items.push(element("li", {}, icon(look), look));
  }
  list.replaceChildren(...items);
}

function agentInWords(moment, agent) {
  const { story, time } = moment;
  if (agent === NONE) return "To follow an agent, click it or type its name.";
  const state = moment.states[agent];
  const isUnheard = story.messagesUntil >= 0 && !story.hears(agent, time);
  return [
    stateInWords(story, state, moment.isSplit),
    moment.isAbsent(agent)
      ? "It is absent from the recording now, so it can talk to nobody."
      : moment.knowsLinks && !story.stage.linksImplied && !state.down && peersInWords(story, moment.peersOf(agent)),
    isUnheard && "Its messages and tests are not in the sample.",
  ].filter(Boolean).join(" ");
}

/** The agent's latest `most` events, latest first. */
function drawHistory(list, { story, cursor }, agent, most) {
  const history = story.histories[agent] ?? [];
  const items = story.past(history, cursor, most).reverse().map((event) => {
    return element("li", { "data-kind": event.kind },
      element("time", {}, figure(event.time)), element("span", {}, eventInHistory(story, event, agent)));
  });
  const earlier = story.countBefore(history, cursor) - items.length;
  if (earlier) {
    items.push(element("li", { class: "cut" }, `${figure(earlier)} more before that. Go back to see them.`));
  }
  list.replaceChildren(...items);
}
