// The agents on their network, and the messages between them.

const SIDES = ["#efe6f5", "#e3f1e6", "#fbf0dc", "#e2eef8"];
const MOST_IN_RANGE = 400; // agents for which the links of the moment are drawn

// Each look is a shape of its own, so that none rests on colour.
const LOOKS = {
  active: { fill: "M1 0A1 1 0 1 0 -1 0A1 1 0 1 0 1 0" },
  decided: { fill: "M-1 -1H1V1H-1Z" },
  inactive: { stroke: "M.6 0A.6 .6 0 1 0 -.6 0A.6 .6 0 1 0 .6 0", colour: GREY },
  crashed: { stroke: "M-.8 -.8L.8 .8M-.8 .8L.8 -.8", colour: INK },
  faulty: { fill: "M0 -1.2L1.15 .9H-1.15Z", colour: "#000" },
  waiting: { stroke: "M0 -1.5A1.5 1.5 0 1 1 -1.5 0", colour: INK },
};
for (const look of Object.values(LOOKS)) look.path = new Path2D(look.fill ?? look.stroke);

function lookOf({ down, faulty, active, decided }) {
  if (down || faulty) return down ? "crashed" : "faulty";
  return active ? (decided ? "decided" : "active") : "inactive";
}

class Stage {
  constructor(canvas, story) {
    Object.assign(this, { canvas, story, pen: canvas.getContext("2d") });
  }

  /** The agent nearest to a point of the canvas, or -1 if none is near. */
  agentAt(x, y) {
    const distances = this.spots.map(([across, down]) => Math.hypot(across - x, down - y));
    const nearest = Math.min(...distances);
    return nearest < this.radius + 10 ? distances.indexOf(nearest) : -1;
  }

  /** A message or recruitment stays in sight for `linger` units of time. */
  draw({ time, cursor, chosen, states, linger }) {
    const { canvas, pen, story } = this;
    const size = canvas.clientWidth;
    canvas.width = canvas.height = size * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textAlign = "center";
    const room = story.range ? 0.13 : story.links.length ? 0.18 : 0.27;
    this.radius = size * Math.min(0.026, room / Math.sqrt(story.shown));
    const sides = story.isSplit(cursor) ? states.map((state) => state.side) : [];
    const places = this.placesAt(time);
    const margin = 2 * this.radius + 16;
    this.span = size - 2 * margin;
    this.spots = (story.range ? places : pulledApart(places, sides))
      .map((place) => place.map((share) => margin + share * this.span));

    if (story.range) this.paint(PALE, 1, () => pen.rect(margin, margin, this.span, this.span));
    sides.forEach((side, agent) => this.disc(this.spots[agent], 2.6 * this.radius, SIDES[side % 4]));
    this.drawLinks(story.range ? inRange(places, story) : story.links, sides, chosen);
    this.drawTraffic(time, cursor, linger, chosen);
    states.forEach((state, agent) => {
      this.mark(agent, LOOKS[lookOf(state)], story.colourOf(state.mapping));
      if (state.waiting) this.mark(agent, LOOKS.waiting);
      const [x, y] = this.spots[agent];
      pen.fillStyle = INK;
      if (story.shown <= 24) pen.fillText(story.agents[agent], x, y + 1.7 * this.radius + 16, 80);
    });
    if (chosen >= 0) {
      const ring = (radius) => () => pen.arc(...this.spots[chosen], radius, 0, 7);
      this.paint("#000", 2, ring(1.7 * this.radius + 3));
      if (story.range) this.paint(INK, 1, ring(story.range * this.span));
    }
  }

  placesAt(time) {
    const { places, end, wraps } = this.story;
    const at = end ? (time / end) * (places.length - 1) : 0;
    const [before, after] = [places[Math.floor(at)], places[Math.ceil(at)]];
    return before.map((place, agent) => place.map((from, axis) => {
      const step = after[agent][axis] - from;
      return wraps ? (from + (step - Math.round(step)) * (at % 1) + 1) % 1 : from + step * (at % 1);
    }));
  }

  drawLinks(links, sides, chosen) {
    const lines = (wanted) => () => {
      for (const link of links.filter(wanted)) this.line(...link.map((agent) => this.spots[agent]));
    };
    const isCut = ([a, b]) => sides[a] !== sides[b];
    const width = links.length > 1000 ? 0.5 : 1;
    this.paint(PALE, width, lines((link) => !isCut(link)));
    this.pen.setLineDash([2, 4]);
    this.paint(ALARM, width, lines(isCut));
    this.pen.setLineDash([]);
    this.paint(INK, 1, lines((link) => link.includes(chosen) && !isCut(link)));
  }

  drawTraffic(time, cursor, linger, chosen) {
    const { pen, story, spots } = this;
    const since = story.cursorAt(time - linger - story.longestFlight - 1e-9);
    const recent = story.events.slice(Math.max(since, cursor - 20000), cursor);
    const faintness = Math.min(1, 12 / Math.sqrt(recent.length));
    for (const event of recent) {
      const last = event.kind === "send" ? event.other : event;
      const isOver = last && last.index < cursor;
      const fade = isOver ? 1 - (time - last.time) / linger : 1;
      if (fade <= 0 || !spots[event.agent]) continue;
      const isChosen = chosen >= 0 && (chosen === event.agent || chosen === event.peer);
      const strength = isChosen ? 1 : faintness * (chosen < 0 ? 1 : 0.3);
      pen.globalAlpha = fade * strength;
      const [from, to] = [spots[event.agent], spots[event.peer]];
      const colour = event.mapping < 0 ? GREY : story.colourOf(event.mapping);
      if (event.kind === "timeout") this.disc(from, 2 * this.radius, "#f5b5b5");
      if (!to) continue;
      if (event.kind === "recruit") this.paint(colour, 2, () => this.line(from, to));
      if (event.kind !== "send") continue;
      const flight = last ? last.time - event.time : 2 * (story.end - event.time);
      const isLost = last?.kind === "drop";
      const way = Math.min((time - event.time) / (flight || 1), 1) * (isLost ? 0.7 : 1);
      const gap = this.gap(from, to);
      const [x, y] = from.map((start, axis) => start + gap[axis] * way);
      const size = Math.max(this.radius / 3, 2);
      this.paint(colour, 1, () => this.line(from, [x, y]));
      pen.globalAlpha = fade * Math.sqrt(strength);
      if (!isOver) this.disc([x, y], size, colour);
      else if (isLost) this.paint(ALARM, 2, () => [size, -size].forEach(
        (rise) => this.line([x - size, y - rise], [x + size, y + rise])));
    }
    pen.globalAlpha = 1;
  }

  /** From one spot to another, over the edge if the square wraps and that is shorter. */
  gap(from, to) {
    return to.map((end, axis) => {
      const step = end - from[axis];
      return this.story.wraps ? step - Math.round(step / this.span) * this.span : step;
    });
  }

  line(from, to) {
    const [across, down] = this.gap(from, to);
    this.pen.moveTo(...from);
    this.pen.lineTo(from[0] + across, from[1] + down);
  }

  paint(colour, width, trace) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: width }).beginPath();
    trace();
    this.pen.stroke();
  }

  disc(spot, radius, colour = "#fff") {
    Object.assign(this.pen, { fillStyle: colour }).beginPath();
    this.pen.arc(...spot, radius, 0, 7);
    this.pen.fill();
  }

  mark(agent, look, colour) {
    const { pen, radius } = this;
    pen.save();
    pen.transform(radius, 0, 0, radius, ...this.spots[agent]);
    pen.fillStyle = pen.strokeStyle = look.colour ?? colour;
    pen.lineWidth = Math.min(1.6 / radius, 0.35);
    pen[look.fill ? "fill" : "stroke"](look.path);
    pen.restore();
  }
}

/** Each side of a partition moves away from the middle. */
function pulledApart(places, sides) {
  if (!sides.length) return places;
  const sums = new Map();
  places.forEach(([x, y], agent) => {
    const [across, down, count] = sums.get(sides[agent]) ?? [0, 0, 0];
    sums.set(sides[agent], [across + x, down + y, count + 1]);
  });
  return places.map((place, agent) => {
    const sum = sums.get(sides[agent]);
    return place.map((share, axis) => 0.84 * share + (0.16 * sum[axis]) / sum[2]);
  });
}

function inRange(places, { range, wraps }) {
  const apart = (a, b) => (wraps ? Math.min(Math.abs(a - b), 1 - Math.abs(a - b)) : a - b);
  return places.length > MOST_IN_RANGE ? [] : places.flatMap(([x, y], a) => places.flatMap(
    ([u, v], b) => (a < b && Math.hypot(apart(x, u), apart(y, v)) <= range ? [[a, b]] : [])));
}
