// The run's events, and what they make of each agent. `story.py` packs them.
//
// A `cursor` counts the events so far, so that the player can stop between two events of one tick.
// Agents go by their place in `story.agents`, whose first `story.shown` are on the stage.

const NONE = -1; // no agent, mapping or side

/** How many of the rising `items` have a key of at most `limit`. */
function countUpTo(items, limit, key) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (key(items[middle]) <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The running totals of `steps`. */
function summed(steps) {
  let total = 0;
  return steps.map((step) => (total += step));
}

const isQuestion = (event) => /^(test-|relate-)?question$/.test(event.message);
// A variant's call is waited for as a question is, and its reply ends the wait as a hint does.
const isRequest = (event) => isQuestion(event) || event.isCall;
const isAnswer = (event) => event.message === "hint" || event.isReply;

// An agent's state before its first event. `asked` holds the sendings of its open questions.
const UNTOUCHED = { mapping: NONE, active: false, decidedAt: null, side: NONE, asked: [], roles: [] };

/** The change that closes one open question to the event's peer. */
function closed(event, { asked }) {
  const question = asked.find(({ peer }) => peer === event.peer);
  return { asked: asked.filter((each) => each !== question) };
}

// What each event changes in its agent.
const CHANGES = new Map(Object.entries({
  activate: (event) => ({ active: true, mapping: event.mapping, asked: [] }),
  deactivate: () => ({ active: false }),
  recruit: (event) => ({ mapping: event.mapping }),
  decide: (event) => ({ decidedAt: event.time, asked: [] }),
  crash: () => ({ down: true, asked: [], mapping: NONE }),
  recover: () => ({ down: false }),
  faulty: () => ({ faulty: true }),
  role: (event, state) => ({ roles: [...state.roles, event.detail] }),
  group: (event) => ({ side: Number(event.detail) }),
  test: (event) => ({ mapping: event.mapping, asked: [] }),
  send: (event, state) => isRequest(event) && {
    asked: [...state.asked.filter(({ question }) => question === event.question), event],
  },
  deliver: (event, state) => isAnswer(event) && closed(event, state),
  timeout: closed,
}));

class Story {
  static async unpack(text) {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const parts = [];
    for (const reader = stream.pipeThrough(new TextDecoderStream()).getReader(); ; ) {
      const { done, value } = await reader.read();
      if (done) return new Story(JSON.parse(parts.join("")));
      parts.push(value);
    }
  }

  constructor({ columns, words, ...facts }) {
    Object.assign(this, facts);
    // The log names a reply after its call, and has no other sign of either.
    const known = new Set(words);
    const isCall = words.map((word) => known.has(`${word}-reply`));
    const isReply = words.map((word) => word.endsWith("-reply") && known.has(word.replace(/-reply$/, "")));
    this.events = summed(columns.gap).map((tick, index) => ({
      index,
      time: tick / this.perUnit,
      kind: words[columns.event[index]],
      agent: columns.agent[index],
      peer: columns.peer[index],
      mapping: columns.mapping[index],
      message: words[columns.message[index]],
      isCall: isCall[columns.message[index]],
      isReply: isReply[columns.message[index]],
      question: columns.question[index],
      reason: words[columns.reason[index]],
      detail: words[columns.detail[index]],
      state: null, // of its agent, afterwards
      arrival: null, // of a sending: the message's delivery or drop
      outcome: null, // of a drop: the timeout that it caused
      cause: null, // of a timeout: that drop
    }));
    this.followMessages(columns.sentAbove);
    this.addInterventions();
    this.splits = this.events.filter(({ kind }) => kind === "partition" || kind === "heal");
    this.kinds = new Set(this.events.map((event) => event.kind));
    this.links = new Links(this.stage);
    this.factionOf = new Map(this.factions.flatMap((faction) => faction.agents.map((agent) => [agent, faction])));
    this.followAgents();
    this.followDrops();
  }

  /** Each is an event of no agent, and the last of its tick, so that a jump to it shows what it did. */
  addInterventions() {
    this.interventions = this.marks.notices.map(({ tick, words, toAll, personal }) => ({
      time: tick / this.perUnit, kind: "intervention", agent: NONE, peer: NONE, mapping: NONE,
      words, toAll, personal: new Map(personal),
    }));
    this.events = this.events.concat(this.interventions).sort((a, b) => a.time - b.time);
    this.events.forEach((event, index) => (event.index = index));
  }

  /**
   * An agent's `ownEvents` set its state. Its history adds the drops and recruitments that it caused,
   * and the interventions that touched it.
   */
  followAgents() {
    this.ownEvents = Array.from({ length: this.shown }, () => []);
    this.histories = Array.from({ length: this.shown }, () => []);
    for (const event of this.events) {
      if (event.kind === "intervention") {
        const touched = event.toAll ? this.histories.keys() : event.personal.keys();
        for (const agent of touched) this.histories[agent].push(event);
      }
      const isShared = event.kind === "drop" || event.kind === "recruit";
      if (isShared && event.peer !== event.agent) this.histories[event.peer]?.push(event);
      const own = this.ownEvents[event.agent];
      if (!own) continue;
      const state = own.at(-1)?.state ?? UNTOUCHED;
      if (event.kind === "timeout") event.peer = state.asked[0]?.peer ?? NONE;
      const change = CHANGES.get(event.kind)?.(event, state);
      event.state = change ? { ...state, ...change } : state;
      own.push(event);
      this.histories[event.agent].push(event);
    }
  }

  followMessages(sentAbove) {
    this.longestFlight = 0;
    for (const arrival of this.events.filter(({ index }) => sentAbove[index])) {
      const sending = this.events[arrival.index - sentAbove[arrival.index]];
      sending.arrival = arrival;
      this.longestFlight = Math.max(this.longestFlight, arrival.time - sending.time);
    }
  }

  /**
   * Join each dropped question or answer to the timeout in which its asker gave up on it.
   * Within one tick the log has that timeout first, so this goes by time.
   */
  followDrops() {
    const timeouts = new Map(); // by asker and question
    for (const timeout of this.events.filter(({ kind }) => kind === "timeout")) {
      const key = `${timeout.agent} ${timeout.question}`;
      timeouts.set(key, [...(timeouts.get(key) ?? []), timeout]);
    }
    for (const drop of this.events.filter(({ kind }) => kind === "drop")) {
      if (!isRequest(drop) && !isAnswer(drop)) continue;
      const [asker, asked] = isAnswer(drop) ? [drop.agent, drop.peer] : [drop.peer, drop.agent];
      const timeout = timeouts.get(`${asker} ${drop.question}`)?.find(({ time, peer, cause }) =>
        time >= drop.time && !cause && (peer === asked || peer === NONE));
      if (timeout) [drop.outcome, timeout.cause] = [timeout, drop];
    }
  }

  cursorAt(time) {
    return countUpTo(this.events, time, (event) => event.time);
  }

  /** How many of `events` came before the cursor. */
  countBefore(events, cursor) {
    return countUpTo(events, cursor - 1, (event) => event.index);
  }

  /** The latest `most` of `events` that came before the cursor. */
  past(events, cursor, most) {
    const count = this.countBefore(events, cursor);
    return events.slice(Math.max(count - most, 0), count);
  }

  /** Does the story have this agent's messages and tests at this time? */
  hears(agent, time) {
    return this.followed[agent] && time <= this.messagesUntil;
  }

  stateOf(agent, cursor, time) {
    const state = this.past(this.ownEvents[agent], cursor, 1)[0]?.state ?? UNTOUCHED;
    if (this.hears(agent, time)) return state;
    return { ...state, asked: [], mapping: state.active ? state.mapping : NONE };
  }
}

/** All that holds at one point of the story. */
class Moment {
  constructor(story, time, cursor) {
    Object.assign(this, { story, time, cursor });
    this.tick = Math.floor(time * story.perUnit + 1e-6);
    this.latest = story.events[cursor - 1];
    this.states = story.ownEvents.map((_, agent) => story.stateOf(agent, cursor, time));
    this.isSplit = story.past(story.splits, cursor, 1)[0]?.kind === "partition";
    this.sides = this.isSplit ? [...new Set(this.states.map((state) => state.side))] : [];
    this.sides = this.sides.filter((side) => side !== NONE).sort((a, b) => a - b);
    this.knowsLinks = this.tick < story.stage.linksUntil;
    this.links = story.links.at(this.knowsLinks ? this.tick : NONE, this.states);

    const holders = new Map(); // of each colour; a later loan ends an earlier one
    for (const loan of story.loans) if (loan.time <= time) holders.set(loan.colour, loan.cluster);
    this.colours = new Map([...holders].map(([colour, cluster]) => [cluster, colour]));
  }

  /** Is it before the first of a recorded agent's fixes, or after the last? */
  isAbsent(agent) {
    return countUpTo(this.story.stage.absences[agent] ?? [], this.tick, (tick) => tick) % 2 === 1;
  }

  colourOf(mapping) {
    return this.colours.get(this.story.clusterOf[mapping]) ?? theme.ink;
  }

  /** A faulty agent has its faction's colour, and any other its cluster's. */
  colourOfAgent(agent, { faulty, mapping }) {
    return faulty ? (this.story.factionOf.get(agent)?.colour ?? theme.ink) : this.colourOf(mapping);
  }

  /** The agents to which this one has a link that is up. */
  peersOf(agent) {
    const own = this.links.up.filter((link) => link.agent === agent || link.peer === agent);
    return own.map((link) => link.agent + link.peer - agent).sort((a, b) => a - b);
  }
}
