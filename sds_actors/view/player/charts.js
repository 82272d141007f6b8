// The activation curve and, for a few agents, the sequence chart and the table of hypotheses.

const ROWS = 14;
const brief = (name) => name?.replace(/^(mapping|character|hypothesis) (?=#?\d+$)/, "");

function drawCurve(svg, story) {
  const [times, shares] = story.curve;
  const across = (time) => (1000 * time) / (story.end || 1);
  const points = times.map((time, at) => `${across(time)} ${100 - 100 * shares[at]}`);
  const bands = story.splits.flatMap(({ kind, time }, at) => {
    const width = across((story.splits[at + 1]?.time ?? story.end) - time);
    const band = { x: across(time), width, height: 100, fill: SIDES[0] };
    return kind === "partition" ? [element("rect", band)] : [];
  });
  svg.prepend(...bands, element("path", { d: points.length ? `M${points.join("L")}` : "" }));
}

/** The last event of each moment that has one of `events`. `momentOf` says what a moment is. */
function moments(events, momentOf) {
  return events.filter((event, at) => !events[at + 1] || momentOf(events[at + 1]) > momentOf(event));
}

class Chronicle {
  constructor(story) {
    this.story = story;
    this.agents = [...story.histories.keys()];
    this.stepOf = (event) => (story.lockstep ? Math.ceil(event.time) : event.time);
    const isChange = ({ kind }) => /^(test|(de)?activate|decide|crash|recover)$/.test(kind);
    this.steps = moments(story.events.filter(isChange), this.stepOf);
    this.ticks = moments(story.events, (event) => event.time);
  }

  drawTable(table, cursor) {
    const { story, agents } = this;
    const cell = (agent, { index, time }) => {
      const state = story.stateOf(agent, index + 1, time);
      const look = lookOf(state);
      const words = state.down ? "crashed" : (brief(story.mappings[state.mapping]) ?? "–");
      return element("td", { class: look }, icon(look, story.colourOf(state.mapping)), words);
    };
    const heads = [story.lockstep ? "Iteration" : "Time", ...story.agents.slice(0, story.shown)];
    table.replaceChildren(
      element("tr", {}, ...heads.map((head) => element("th", {}, head))),
      ...story.past(this.steps, cursor, ROWS).map((step) => element("tr", {},
        element("th", {}, figure(this.stepOf(step))), ...agents.map((agent) => cell(agent, step)))),
    );
  }

  /** A row for each of the latest ticks in which anything happened. */
  drawSequence(svg, cursor) {
    const { story, agents } = this;
    const latest = story.events[cursor - 1];
    const rows = latest ? [...story.past(this.ticks, cursor - 1, ROWS - 1), latest] : [];
    const x = (agent) => 70 + (730 * (agent + 0.5)) / agents.length;
    const y = (time) => 20 + 28 * countUpTo(rows, time, (row) => row.time);
    const parts = [];
    const add = (...part) => parts.push(element(...part));
    const line = (x1, y1, x2, y2, look) => add("line", { x1, y1, x2, y2, ...look });
    const write = (x, y, words, look) => add("text", { x, y: y + 4, fill: INK, ...look }, words);
    const clipped = (words = "") => (words.length > 12 ? `${words.slice(0, 11)}…` : words);
    const bottom = 34 + 28 * ROWS;

    for (const row of rows) write(50, y(row.time), figure(row.time), { "text-anchor": "end" });
    for (const agent of agents) {
      write(x(agent), 8, clipped(story.agents[agent]), { "text-anchor": "middle" });
      line(x(agent), 20, x(agent), bottom, { stroke: PALE });
      for (const { index, time } of rows) {
        const state = story.stateOf(agent, index + 1, time);
        const look = { stroke: story.colourOf(state.mapping), "stroke-width": 5 };
        if (state.active) line(x(agent), y(time), x(agent), Math.min(y(time) + 28, bottom), look);
      }
    }
    const since = story.cursorAt((rows[0]?.time ?? 0) - story.longestFlight - 1e-9);
    const notes = new Map();
    for (const event of story.events.slice(since, cursor)) {
      const { kind, agent, peer, time, other } = event;
      const place = clipped(brief(story.mappings[event.mapping]));
      const isHeard = time <= story.messagesUntil;
      const stroke = event.mapping < 0 ? GREY : story.colourOf(event.mapping);
      const arrow = { stroke, "marker-end": "url(#arrow)" };
      if (kind === "send" && agent >= 0) {
        const isOver = other?.index < cursor;
        if (isOver && other.time < rows[0].time) continue;
        const way = isOver && other.kind === "deliver" ? 1 : 0.7;
        const tip = [x(agent) + (x(peer) - x(agent)) * way, isOver ? y(other.time) : y(Infinity) + 14];
        if (isQuestion(event)) arrow["stroke-dasharray"] = "4 3";
        if (isOver && way < 1) delete arrow["marker-end"];
        line(x(agent), y(time), ...tip, arrow);
        if (isOver && way < 1) write(tip[0] - 4, tip[1], `✕ ${other.detail}`, { fill: ALARM });
      }
      if (agent < 0 || time < rows[0].time) continue;
      if (kind === "recruit" && peer >= 0 && !isHeard) line(x(peer), y(time) - 14, x(agent), y(time), arrow);
      const note = {
        test: `${place} ${event.detail === "true" ? "✓" : "✗"}`,
        activate: !isHeard && `${place} ✓`,
        deactivate: (!isHeard || event.detail !== "test") && `${place} ✗`,
        deliver: event.message !== "hint" && !isQuestion(event) && event.message,
        send: false, drop: false, recruit: false, group: false, role: false,
      }[kind] ?? kind;
      const key = `${x(agent) + 7} ${y(time)}`;
      if (note) notes.set(key, [...(notes.get(key) ?? []), note]);
    }
    for (const [key, said] of notes) {
      const [across, down] = key.split(" ").map(Number);
      said.forEach((note, at) => write(across, down + 11 * (at - (said.length - 1) / 2), note));
    }
    svg.replaceChildren(...parts);
  }
}

function icon(name, colour) {
  const look = LOOKS[name];
  const paint = look.fill ? { fill: look.colour ?? colour } : { fill: "none", stroke: look.colour };
  const path = element("path", { d: look.fill ?? look.stroke, "stroke-width": 0.3, ...paint });
  return element("svg", { class: "icon", viewBox: "-1.7 -1.7 3.4 3.4", "aria-label": name }, path);
}
