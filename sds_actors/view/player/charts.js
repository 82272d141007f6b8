// The activation curve and, for a few agents, the sequence chart and the table of hypotheses.

const CURVE_WIDTH = 1000; // as in its viewBox
const ROWS = 14;
const ROW_HEIGHT = 28; // pixels
const TIME_COLUMN = 48; // pixels, as in player.css
const NARROW_LANE = 64; // pixels; below this names stand upright, and notes are brief

const brief = (name) => name?.replace(/^(mapping|character|hypothesis) (?=#?\d+$)/, "");
const clipped = (words, most) => (words.length > most ? `${words.slice(0, most - 1)}…` : words);

/** The whole swarm's activation, with a band for each intervention that lasts and a line at each turn. */
function drawCurve(svg, story) {
  const [times, shares] = story.curve;
  const across = (time) => (CURVE_WIDTH * time) / (story.end || 1);
  const points = times.map((time, at) => `${across(time)} ${100 - 100 * shares[at]}`);
  const bands = story.marks.bands.map(([start, end]) =>
    element("rect", { x: across(start), width: across(end - start), y: -3, height: 106 }));
  const lines = story.interventions.map(({ time }) =>
    element("line", { class: "turn", x1: across(time), x2: across(time), y1: -3, y2: 103 }));
  svg.prepend(element("g", { class: "bands" }, ...bands), ...lines,
    element("path", { d: points.length ? `M${points.join("L")}` : "" }));
}

/** A flag above the curve for each intervention. A click gives it to `goTo`. */
function drawFlags(strip, story, goTo) {
  strip.replaceChildren(...story.interventions.map((event) => {
    const title = `${figure(event.time)}: ${event.words}`;
    const style = `left: ${(100 * event.time) / (story.end || 1)}%`;
    const flag = element("button", { title, style, "aria-label": title, tabindex: -1 }, "▼");
    flag.onclick = () => goTo(event);
    return flag;
  }));
}

/** The last of `events` in each step. `stepOf` gives an event's step. */
function lastOfEach(events, stepOf) {
  return events.filter((event, at) => !events[at + 1] || stepOf(events[at + 1]) > stepOf(event));
}

const headings = (story, first) =>
  element("tr", {}, ...[first, ...story.agents.slice(0, story.shown)].map((name) =>
    element("th", {}, element("span", {}, name))));

/** Each agent's hypothesis, with a row for each of the latest steps in which any changed. */
class StepTable {
  constructor(table, story) {
    Object.assign(this, { table, story });
    this.stepOf = (event) => (story.lockstep ? Math.ceil(event.time) : event.time);
    const isChange = ({ kind }) => /^(test|(de)?activate|decide|crash|recover)$/.test(kind);
    this.steps = lastOfEach(story.events.filter(isChange), this.stepOf);
  }

  draw(moment) {
    const { story } = this;
    const cell = (agent, { index, time }) => {
      const state = story.stateOf(agent, index + 1, time);
      const look = lookOf(state);
      const words = state.down ? "crashed" : (brief(story.mappings[state.mapping]) ?? "–");
      return element("td", { class: look }, icon(look, moment.colourOfAgent(agent, state)), words);
    };
    this.table.replaceChildren(
      headings(story, story.lockstep ? "Step" : "Time"),
      ...story.past(this.steps, moment.cursor, ROWS).map((step) => element("tr", {},
        element("th", {}, figure(this.stepOf(step))),
        ...story.ownEvents.map((_, agent) => cell(agent, step)))),
    );
  }
}

/** A lane for each agent, and a row for each of the latest ticks in which anything happened. */
class SequenceChart {
  constructor(svg, names, story) {
    Object.assign(this, { svg, story });
    this.ticks = lastOfEach(story.events, (event) => event.time);
    this.bottom = ROW_HEIGHT * (ROWS + 0.5);
    names.replaceChildren(headings(story, "Time"));
    svg.setAttribute("height", this.bottom);
  }

  get laneWidth() {
    return (this.svg.clientWidth - TIME_COLUMN) / this.story.shown;
  }

  draw(moment) {
    const { story } = this;
    const { cursor, latest } = moment;
    this.lane = this.laneWidth;
    this.svg.setAttribute("viewBox", `0 0 ${this.svg.clientWidth} ${this.bottom}`); // to fit on paper
    this.rows = latest ? [...story.past(this.ticks, cursor - 1, ROWS - 1), latest] : [];
    this.parts = [];
    this.notes = new Map(); // by where they stand, so that several can be stacked
    this.crosses = [];
    this.drawLanes(moment);
    const start = this.rows[0]?.time ?? 0;
    const since = story.cursorAt(start - story.longestFlight - 1e-9);
    const events = story.events.slice(since, cursor).filter(({ agent }) => agent !== NONE);
    const colour = ({ mapping }) => (mapping === NONE ? theme.muted : moment.colourOf(mapping));
    for (const event of events) if (event.kind === "send") this.drawMessage(event, cursor, colour(event));
    for (const event of events) if (event.time >= start) this.drawStep(event, colour(event));
    for (const { x, y, look, lines } of this.notes.values()) {
      [...lines].forEach((line, at) => this.write(x, y + 11 * (at - (lines.size - 1) / 2), line, look));
    }
    this.svg.lastElementChild.replaceChildren(...this.parts);
  }

  drawLanes(moment) {
    for (const { time } of this.rows) this.write(0, this.y(time), figure(time), { fill: theme.muted });
    for (const agent of this.story.ownEvents.keys()) {
      const x = this.x(agent);
      this.line(x, 0, x, this.bottom, { class: "lane", stroke: theme.rule });
      for (const { index, time } of this.rows) {
        const state = this.story.stateOf(agent, index + 1, time);
        if (!state.active) continue;
        const look = { stroke: moment.colourOf(state.mapping), "stroke-width": 5 };
        this.line(x, this.y(time), x, Math.min(this.y(time) + ROW_HEIGHT, this.bottom), look);
      }
    }
  }

  /** A message that has not arrived stops short of its receiver, and beyond every other lane. */
  drawMessage(sending, cursor, stroke) {
    const { agent, peer, time, arrival } = sending;
    const isOver = arrival !== null && arrival.index < cursor;
    if (isOver && arrival.time < this.rows[0].time) return;
    const isDelivered = isOver && arrival.kind === "deliver";
    const isDropped = isOver && !isDelivered;
    const x = this.x(peer) - (isDelivered ? 0 : 0.35 * this.lane * Math.sign(peer - agent));
    const y = isOver ? this.y(arrival.time) : this.y(Infinity) + ROW_HEIGHT / 2;
    const look = { stroke, "stroke-dasharray": isQuestion(sending) ? "4 3" : "none" };
    if (!isDropped) look["marker-end"] = "url(#arrow)";
    this.line(this.x(agent), this.y(time), x, y, look);
    if (!isDropped) return;
    this.crosses.push({ x, y });
    const cross = `M${x - 4} ${y - 4}l8 8m0 -8l-8 8`;
    this.parts.push(element("path", { class: "cross", d: cross, stroke: theme.dropped, "stroke-width": 2 }));
    this.note(x, y + 11, whyDropped(arrival).brief, { fill: theme.dropped, "text-anchor": "middle" });
  }

  /** Any other event of an agent, as a note beside its lane. */
  drawStep(event, stroke) {
    const { story } = this;
    const { kind, agent, peer, time } = event;
    const isHeard = time <= story.messagesUntil; // if not, changes stand in for tests and hints
    const isNarrow = this.lane < NARROW_LANE;
    const letters = Math.max(Math.floor(this.lane / 7), 3);
    const place = isNarrow ? "" : clipped(brief(story.mappings[event.mapping]) ?? "", letters - 2);
    if (kind === "recruit" && peer !== NONE && !isHeard) {
      const arrow = { stroke, "marker-end": "url(#arrow)" };
      this.line(this.x(peer), this.y(time) - ROW_HEIGHT / 2, this.x(agent), this.y(time), arrow);
    }
    const words = new Map(Object.entries({
      test: `${place} ${event.detail === "true" ? "✓" : "✗"}`,
      activate: !isHeard && `${place} ✓`,
      deactivate: (!isHeard || event.reason !== "test") && `${place} ✗`,
      timeout: isNarrow || peer === NONE || story.agents[peer].length > 3 ? kind : `timeout on ${story.agents[peer]}`,
      deliver: event.message !== "hint" && !isQuestion(event) && event.message,
      send: false, drop: false, recruit: false, group: false, role: false,
    })).get(kind) ?? kind;
    if (!words) return;
    const [x, y] = [this.x(agent), this.y(time)];
    const hidesCross = this.crosses.some((cross) => cross.y === y && cross.x > x && cross.x < x + this.lane);
    const runsOff = agent === story.shown - 1 && 7 * words.length > this.lane / 2;
    if (hidesCross || runsOff) this.note(x - 6, y, words, { "text-anchor": "end" });
    else this.note(x + 6, y, words, {});
  }

  x(agent) {
    return TIME_COLUMN + this.lane * (agent + 0.5);
  }

  y(time) {
    return ROW_HEIGHT * (countUpTo(this.rows, time, (row) => row.time) - 0.5);
  }

  note(x, y, words, look) {
    const key = `${x} ${y}`;
    if (!this.notes.has(key)) this.notes.set(key, { x, y, look, lines: new Set() });
    this.notes.get(key).lines.add(words);
  }

  line(x1, y1, x2, y2, look) {
    this.parts.push(element("line", { x1, y1, x2, y2, ...look }));
  }

  write(x, y, words, look) {
    this.parts.push(element("text", { x, y: y + 4, fill: theme.ink, ...look }, words));
  }
}
