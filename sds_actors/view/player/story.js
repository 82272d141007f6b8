// The run's events, and what they make of each agent. A `cursor` counts the events so far.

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

const UNTOUCHED = { mapping: -1, active: false, waiting: 0, roles: [] };
const isQuestion = (event) => /^(test-|relate-)?question$/.test(event.message);
const answered = (state) => ({ waiting: Math.max(state.waiting - 1, 0) });

// What each event changes in its agent.
const CHANGES = new Map(Object.entries({
  activate: (event) => ({ active: true, mapping: event.mapping }),
  deactivate: () => ({ active: false }),
  recruit: (event) => ({ mapping: event.mapping }),
  decide: () => ({ decided: true }),
  crash: () => ({ down: true, waiting: 0, mapping: -1 }),
  recover: () => ({ down: false }),
  faulty: () => ({ faulty: true }),
  role: (event, state) => ({ roles: [...state.roles, event.detail] }),
  group: (event) => ({ side: Number(event.detail) }),
  test: (event) => ({ mapping: event.mapping, waiting: 0 }),
  send: (event, state) => isQuestion(event) && { waiting: state.waiting + 1 },
  deliver: (event, state) => event.message === "hint" && answered(state),
  timeout: (event, state) => answered(state),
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
    let tick = 0;
    this.events = columns.gap.map((gap, index) => ({
      index,
      time: (tick += gap) / this.perUnit,
      kind: words[columns.event[index]],
      agent: columns.agent[index],
      peer: columns.peer[index],
      mapping: columns.mapping[index],
      message: words[columns.message[index]],
      detail: words[columns.detail[index]],
      state: null, // of its agent, afterwards
      other: null, // the same message's sending or arrival
    }));
    this.histories = Array.from({ length: this.shown }, () => []);
    for (const event of this.events) {
      const history = this.histories[event.agent];
      if (!history) continue;
      const state = history.at(-1)?.state ?? UNTOUCHED;
      const change = CHANGES.get(event.kind)?.(event, state);
      event.state = change ? { ...state, ...change } : state;
      history.push(event);
    }
    this.splits = this.events.filter(({ kind }) => kind === "partition" || kind === "heal");
    this.pairMessages(columns.question);
  }

  pairMessages(questions) {
    const travelling = new Map();
    this.longestFlight = 0;
    for (const event of this.events.filter((event) => event.message)) {
      const ends = event.kind === "send" ? [event.agent, event.peer] : [event.peer, event.agent];
      const key = `${ends} ${questions[event.index]} ${event.message}`;
      if (event.kind === "send") {
        travelling.set(key, [...(travelling.get(key) ?? []), event]);
      } else if ((event.other = travelling.get(key)?.shift())) {
        event.other.other = event;
        this.longestFlight = Math.max(this.longestFlight, event.time - event.other.time);
      }
    }
  }

  cursorAt(time) {
    return countUpTo(this.events, time, (event) => event.time);
  }

  /** Those of `events` that came before the cursor, or the latest `most` of them. */
  past(events, cursor, most = Infinity) {
    const count = countUpTo(events, cursor - 1, (event) => event.index);
    return events.slice(Math.max(count - most, 0), count);
  }

  hears(agent, time) {
    return this.followed[agent] && time <= this.messagesUntil;
  }

  stateOf(agent, cursor, time) {
    const state = this.past(this.histories[agent], cursor, 1)[0]?.state ?? UNTOUCHED;
    if (this.hears(agent, time)) return state;
    return { ...state, waiting: 0, mapping: state.active ? state.mapping : -1 };
  }

  isSplit(cursor) {
    return this.past(this.splits, cursor, 1)[0]?.kind === "partition";
  }

  colourOf(mapping) {
    return this.clusters[this.clusterOf[mapping]]?.[1] ?? INK;
  }
}
