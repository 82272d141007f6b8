// The agents on their network, and the messages between them. A spot is an [x, y] on the canvas.

const MOST_LABELLED = 24; // agents
const MOST_BLOCKED = 2000; // links; of more that are not up, only the chosen agent's are drawn
const MOST_TRAFFIC = 20000; // events
const LABEL = { width: 110, lineHeight: 13, lines: 4 }; // in pixels

class Stage {
  constructor(canvas, story) {
    Object.assign(this, { canvas, story, pen: canvas.getContext("2d") });
    const { steps } = story.stage;
    this.frames = [steps[0]]; // each has every agent's x and y in turn
    for (const step of steps.slice(1)) {
      this.frames.push(this.frames.at(-1).map((before, at) => before + step[at]));
    }
  }

  /** The agent nearest to a point of the canvas, or NONE if none is near. */
  agentAt(x, y) {
    const distances = this.spots.map(([across, down], agent) =>
      (this.isDrawn[agent] ? Math.hypot(across - x, down - y) : Infinity));
    const nearest = Math.min(...distances);
    return nearest < this.radius + 10 ? distances.indexOf(nearest) : NONE;
  }

  /** A message or recruitment stays in sight for `linger` units of time. */
  draw(moment, chosen, linger) {
    const { pen, story } = this;
    this.arrange(moment);
    this.isDrawn = moment.states.map((_, agent) => !moment.isAbsent(agent));
    this.drawSides(moment);
    pen.save();
    if (story.stage.range || story.stage.wraps) this.drawEdges();
    this.drawLinks(moment.links, chosen);
    this.drawTraffic(moment, chosen, linger);
    if (this.isDrawn[chosen] && story.stage.range) {
      this.paint(theme.muted, 1, () => pen.arc(...this.spots[chosen], story.stage.range * this.scale, 0, 7));
    }
    pen.restore();
    moment.states.forEach((state, agent) => {
      if (!this.isDrawn[agent]) {
        if (agent === chosen) this.mark(agent, LOOKS.absent);
        return;
      }
      this.mark(agent, LOOKS[lookOf(state)], moment.colourOfAgent(agent, state));
      if (state.asked.length) this.mark(agent, LOOKS.waiting);
    });
    if (chosen !== NONE) {
      this.paint(theme.ink, 2, () => pen.arc(...this.spots[chosen], 1.7 * this.radius + 3, 0, 7));
    }
    this.drawLabels(chosen);
  }

  /** Clear the canvas, and find each agent's spot. */
  arrange(moment) {
    const { canvas, story } = this;
    const { area, range, wraps } = story.stage;
    this.size = canvas.clientWidth;
    canvas.width = canvas.height = this.size * devicePixelRatio;
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    const room = range ? 0.13 : story.links.spans.length ? 0.18 : 0.27;
    this.radius = this.size * Math.min(0.026, room / Math.sqrt(story.shown));
    const hasLongNames = story.shown <= MOST_LABELLED && story.agents.some((name) => name.length > 14);
    const margin = 2 * this.radius + (hasLongNames ? 40 : 16);
    this.scale = Math.max(this.size - 2 * margin, 0) / (Math.max(...area) || 1);
    this.extent = area.map((side) => side * this.scale);
    this.corner = this.extent.map((side) => (this.size - side) / 2);
    let places = this.placesAt(moment.time * story.perUnit);
    if (moment.isSplit && !range && !wraps) places = pulledApart(places, moment.states);
    this.spots = places.map((place) => place.map((at, axis) => this.corner[axis] + at * this.scale));
  }

  /** Between two frames, an agent goes straight. */
  placesAt(tick) {
    const { frames: ticks, area, wraps } = this.story.stage;
    const before = Math.max(countUpTo(ticks, tick, (each) => each) - 1, 0);
    const after = Math.min(before + 1, ticks.length - 1);
    const way = after > before ? (tick - ticks[before]) / (ticks[after] - ticks[before]) : 0;
    return this.story.ownEvents.map((_, agent) => area.map((side, axis) => {
      const from = this.frames[before][2 * agent + axis];
      const step = this.frames[after][2 * agent + axis] - from;
      if (!wraps) return from + step * way;
      return (from + (step - Math.round(step / side) * side) * way + side) % side;
    }));
  }

  drawSides({ sides, states }) {
    const { pen } = this;
    const washes = new Map(sides.map((side) => [side, new Path2D()]));
    states.forEach(({ side }, agent) => {
      if (!this.isDrawn[agent]) return;
      const [x, y] = this.spots[agent];
      washes.get(side)?.moveTo(x, y);
      washes.get(side)?.arc(x, y, 3 * this.radius, 0, 2 * Math.PI);
    });
    for (const [side, wash] of washes) {
      pen.fillStyle = tintOf(side);
      pen.fill(wash);
    }
  }

  /** Draw the area's edges, and keep lines within them. */
  drawEdges() {
    this.paint(theme.rule, 1, () => this.pen.rect(...this.corner, ...this.extent));
    this.pen.clip();
  }

  drawLinks(links, chosen) {
    const { pen, spots } = this;
    const isChosen = ({ agent, peer }) => agent === chosen || peer === chosen;
    const lines = (some) => () => some.forEach(({ agent, peer }) => this.line(spots[agent], spots[peer]));
    for (const state of ["up", "partitioned", "down"]) {
      const look = LINK_LOOKS[state];
      pen.setLineDash(look.dashes);
      if (state === "up" || links[state].length <= MOST_BLOCKED) {
        // Many links to an agent, or many agents, would blacken the picture.
        const { shown } = this.story;
        const faintness = Math.max(Math.min((2 * shown) / links[state].length, 20 / Math.sqrt(shown), 1), 0.25);
        pen.globalAlpha = look.opacity * faintness * (chosen === NONE ? 1 : 0.6);
        this.paint(theme[look.colour], Math.max(look.width * faintness, 1), lines(links[state]));
      }
      pen.globalAlpha = 1;
      this.paint(theme[state === "up" ? "ink" : look.colour], look.width + 0.5, lines(links[state].filter(isChosen)));
    }
    pen.setLineDash([]);
  }

  drawTraffic(moment, chosen, linger) {
    const { pen, story, spots } = this;
    const { time, cursor, latest } = moment;
    const since = story.cursorAt(time - linger - story.longestFlight - 1e-9);
    const recent = story.events.slice(Math.max(since, cursor - MOST_TRAFFIC), cursor);
    const faintness = Math.min(1, 12 / Math.sqrt(recent.length)) * (chosen === NONE ? 1 : 0.3);
    for (const event of recent) {
      const last = event.kind === "send" ? event.arrival : event;
      const isOver = last !== null && last.index < cursor;
      const fade = isOver ? 1 - (time - last.time) / linger : 1;
      const [own, peers] = [spots[event.agent], spots[event.peer]];
      if (fade <= 0 || !own) continue;
      const isChosen = chosen !== NONE && (chosen === event.agent || chosen === event.peer);
      pen.globalAlpha = fade * (isChosen || last === latest ? 1 : faintness);
      const colour = event.mapping === NONE ? theme.muted : moment.colourOf(event.mapping);
      if (event.kind === "timeout" && this.isDrawn[event.agent]) {
        pen.globalAlpha *= LOOKS.timeout.opacity;
        this.disc(own, 2 * this.radius, theme.dropped);
      } else if (event.kind === "recruit" && peers) {
        this.drawRecruitment(peers, own, colour);
      } else if (event.kind === "send" && peers) {
        this.drawMessage(event, time, isOver, colour);
      }
    }
    pen.globalAlpha = 1;
  }

  /** An arrow from the recruiter that ends at the recruit's rim. */
  drawRecruitment(from, to, colour) {
    const { pen } = this;
    const [across, down] = this.gap(from, to);
    const head = Math.max(this.radius, 6);
    this.paint(colour, 2, () => this.line(from, this.along(from, to, 1, this.radius + head)));
    pen.save();
    pen.translate(...to);
    pen.rotate(Math.atan2(down, across));
    pen.translate(-this.radius, 0);
    pen.fillStyle = colour;
    pen.fill(new Path2D(`M0 0L${-1.2 * head} ${head / 2}V${-head / 2}Z`));
    pen.restore();
  }

  /** A dot on its way. A message that is dropped ends in a cross just short of its receiver. */
  drawMessage({ agent, peer, time: sentAt, arrival }, time, isOver, colour) {
    const [from, to] = [this.spots[agent], this.spots[peer]];
    const flight = arrival ? arrival.time - sentAt : 2 * (this.story.end - sentAt);
    const isDropped = arrival?.kind === "drop";
    const way = Math.min((time - sentAt) / (flight || 1), 1);
    const [x, y] = this.along(from, to, way, isDropped ? 2.2 * this.radius + 2 : 0);
    const size = Math.max(this.radius / 3, 2);
    const strength = this.pen.globalAlpha;
    this.pen.globalAlpha = strength / 3; // so that its trail does not pass for a link
    this.paint(colour, 1, () => this.line(this.along(from, [x, y], 1, 5 * size), [x, y]));
    this.pen.globalAlpha = Math.sqrt(strength);
    if (!isOver) {
      this.disc([x, y], size, colour);
    } else if (isDropped) {
      this.paint(theme.dropped, 2, () => {
        this.line([x - size, y - size], [x + size, y + size]);
        this.line([x - size, y + size], [x + size, y - size]);
      });
    }
  }

  /** Name the chosen agent, and in a small swarm each other one whose name has room. */
  drawLabels(chosen) {
    const { pen, story } = this;
    Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "center", textBaseline: "top" });
    Object.assign(pen, { fillStyle: theme.ink, strokeStyle: theme.paper, lineWidth: 3, lineJoin: "round" });
    const others = story.shown <= MOST_LABELLED ? [...story.ownEvents.keys()].filter((agent) => this.isDrawn[agent]) : [];
    const taken = [];
    for (const agent of chosen === NONE ? others : [chosen, ...others]) {
      const lines = wrapped(story.agents[agent], (text) => pen.measureText(text).width <= LABEL.width);
      const width = Math.max(...lines.map((line) => pen.measureText(line).width));
      const height = lines.length * LABEL.lineHeight;
      const x = Math.min(Math.max(this.spots[agent][0], width / 2), this.size - width / 2);
      const y = Math.min(this.spots[agent][1] + 1.7 * this.radius + 5, this.size - height);
      const overlaps = (box) =>
        Math.abs(box.x - x) < (box.width + width) / 2 + 2 && box.y < y + height && y < box.y + box.height;
      if (taken.some(overlaps)) continue;
      taken.push({ x, y, width, height });
      lines.forEach((line, row) => {
        pen.strokeText(line, x, y + row * LABEL.lineHeight);
        pen.fillText(line, x, y + row * LABEL.lineHeight);
      });
    }
  }

  /** From one spot to another, over the edge if the area wraps and that is shorter. */
  gap(from, to) {
    return to.map((end, axis) => {
      const [step, side] = [end - from[axis], this.extent[axis]];
      return this.story.stage.wraps ? step - Math.round(step / side) * side : step;
    });
  }

  /** The spot at this share of a way that stops `short` pixels before `to`. */
  along(from, to, share, short) {
    const gap = this.gap(from, to);
    const way = share * Math.max(1 - short / (Math.hypot(...gap) || 1), 0);
    return from.map((start, axis) => {
      const [at, corner, side] = [start + gap[axis] * way, this.corner[axis], this.extent[axis]];
      return this.story.stage.wraps ? corner + ((at - corner + side) % side) : at;
    });
  }

  /** Trace a line. One that leaves by an edge comes back in by the opposite one. */
  line(from, to) {
    const { pen } = this;
    const [across, down] = this.gap(from, to);
    pen.moveTo(...from);
    pen.lineTo(from[0] + across, from[1] + down);
    if (Math.hypot(from[0] + across - to[0], from[1] + down - to[1]) < 1) return;
    pen.moveTo(...to);
    pen.lineTo(to[0] - across, to[1] - down);
  }

  paint(colour, width, trace) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: width }).beginPath();
    trace();
    this.pen.stroke();
  }

  disc(spot, radius, colour) {
    Object.assign(this.pen, { fillStyle: colour }).beginPath();
    this.pen.arc(...spot, radius, 0, 7);
    this.pen.fill();
  }

  mark(agent, look, clusterColour) {
    const { pen, radius } = this;
    pen.save();
    pen.transform(radius, 0, 0, radius, ...this.spots[agent]);
    pen.fillStyle = pen.strokeStyle = theme[look.colour] ?? clusterColour;
    pen.lineWidth = Math.min(1.6 / radius, 0.35);
    pen[look.fill ? "fill" : "stroke"](look.path);
    pen.restore();
  }
}

/** Each agent moves a little toward the middle of its side, which opens a gap between the sides. */
function pulledApart(places, states) {
  const sides = new Map();
  places.forEach(([x, y], agent) => {
    const { sum, count } = sides.get(states[agent].side) ?? { sum: [0, 0], count: 0 };
    sides.set(states[agent].side, { sum: [sum[0] + x, sum[1] + y], count: count + 1 });
  });
  return places.map((place, agent) => {
    const { sum, count } = sides.get(states[agent].side);
    return place.map((at, axis) => 0.84 * at + (0.16 * sum[axis]) / count);
  });
}

/** A name in lines that each `fits`, broken after punctuation where it has some. */
function wrapped(name, fits) {
  const words = name.match(/[^\s\-_./:@]*[\s\-_./:@]*/gu);
  const lines = [""];
  for (const piece of words.flatMap((word) => (fits(word) ? [word] : [...word]))) {
    if (fits(lines.at(-1) + piece)) lines[lines.length - 1] += piece;
    else lines.push(piece);
  }
  // Names tend to differ at their ends, so it is the middle that is left out.
  return lines.length > LABEL.lines ? [lines[0], "…", ...lines.slice(2 - LABEL.lines)] : lines;
}
