// Events and states in words. Users' text only ever becomes a text node.

const figure = (value) => value.toLocaleString("en", { maximumFractionDigits: 6 });
const listed = (items) => new Intl.ListFormat("en-GB").format(items);
const MOST_NAMED = 8; // peers in one sentence

function element(name, attributes, ...children) {
  const isDrawn = /^(svg|g|line|path|rect|circle|text)$/.test(name);
  const space = `http://www.w3.org/${isDrawn ? "2000/svg" : "1999/xhtml"}`;
  const made = document.createElementNS(space, name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

// Why an agent becomes inactive.
const CAUSES = new Map(Object.entries({
  start: "it is placed on a mapping",
  test: "its test failed",
  relate: "the relate phase sent it away",
  release: "the monitor released it",
  crash: "it crashed",
  variant: "its variant said so",
}));

// Why a message is dropped: in full, and briefly for the sequence chart.
const DROPS = new Map(Object.entries({
  "lost": { full: "it was lost by chance", brief: "lost" },
  "late": { full: "the asker had stopped waiting", brief: "too late" },
  "partition": { full: "a partition lay between them", brief: "partition" },
  "link-down": { full: "their link was down", brief: "link down" },
  "no-contact": { full: "they were no longer in contact", brief: "no contact" },
  "crashed": { full: "the receiver had crashed", brief: "crashed" },
  "overflow": { full: "the receiver's queue was full", brief: "queue full" },
}));
const whyDropped = ({ reason }) => DROPS.get(reason) ?? { full: reason, brief: reason };

const nameOf = (story, agent) => (agent === NONE ? "the monitor" : `agent ${story.agents[agent]}`);

/** Such as "a hint (mapping 3)". */
function messageInWords(story, { message, mapping, detail }) {
  const content = story.mappings[mapping] ?? (message === "hint" ? "no mapping" : detail);
  const article = /^[aeiou]/.test(message) ? "an" : "a";
  return `${article} ${message}${content ? ` (${content})` : ""}`;
}

/** What the event's agent does, without its name. */
function eventInWords(story, event) {
  const { detail, reason } = event;
  const peer = nameOf(story, event.peer);
  const place = story.mappings[event.mapping];
  const message = event.message && messageInWords(story, event);
  switch (event.kind) {
    case "activate": return `becomes active on ${place}`;
    case "deactivate": return `becomes inactive: ${CAUSES.get(reason) ?? reason}`;
    case "recruit": return `is recruited to ${place}${event.peer === NONE ? "" : ` by ${peer}`}`;
    case "decide": return `decides on ${place}`;
    case "crash": return "crashes";
    case "recover": return "comes back";
    case "faulty": return "is faulty";
    case "role": return `has the variant ${detail}`;
    case "group": return `is on side ${Number(detail) + 1} of the partition`;
    case "test": return `tests ${place} and ${detail === "true" ? "passes" : "fails"}`;
    case "send": return isQuestion(event) ? `asks ${peer}` : `sends ${peer} ${message}`;
    case "deliver": return `gets ${message} from ${peer}`;
    case "drop": return `misses ${message} from ${peer}: ${whyDropped(event).full}`;
    case "timeout": return event.peer === NONE ? "times out" : `times out waiting for ${peer}`;
    case "partition": return "splits";
    case "heal": return "is whole again";
    default: return `logs ${event.kind}${detail ? `: ${detail}` : ""}`;
  }
}

/** A drop or a recruitment, as its peer's history tells it. */
function eventInPeersWords(story, event) {
  const other = nameOf(story, event.agent);
  if (event.kind === "recruit") return `recruits ${other} to ${story.mappings[event.mapping]}`;
  return `fails to reach ${other} with ${messageInWords(story, event)}: ${whyDropped(event).full}`;
}

/** An event as the history of `agent` tells it. */
function eventInHistory(story, event, agent) {
  if (event.kind === "intervention") return event.personal.get(agent) ?? event.toAll;
  return (event.agent === agent ? eventInWords : eventInPeersWords)(story, event);
}

function sentence(story, event) {
  if (event.kind === "intervention") return event.words;
  const swarm = event.message ? "The monitor" : "The swarm";
  const subject = event.agent === NONE ? swarm : `Agent ${story.agents[event.agent]}`;
  const { outcome, cause } = event;
  return [
    `${subject} ${eventInWords(story, event)}.`,
    outcome && `So ${nameOf(story, outcome.agent)} times out at ${figure(outcome.time)}.`,
    cause && `The ${cause.message} was dropped at ${figure(cause.time)}: ${whyDropped(cause).full}.`,
  ].filter(Boolean).join(" ");
}

function stateInWords(story, state, isSplit) {
  const place = story.mappings[state.mapping];
  const activity = state.active ? `Active on ${place}` : "Inactive";
  const awaited = state.asked.map(({ peer }) => nameOf(story, peer));
  return [
    state.down ? "Crashed" : activity,
    place && !state.active && `last on ${place}`,
    state.decidedAt !== null && `decided at time ${figure(state.decidedAt)}`,
    awaited.length && `waiting for ${listed(awaited)}`,
    state.faulty && "faulty",
    ...state.roles,
    isSplit && state.side !== NONE && `on side ${state.side + 1}`,
  ].filter(Boolean).join(", ") + ".";
}

/** Whom an agent can talk to. */
function peersInWords(story, peers) {
  const within = story.shown < story.swarm ? " in the sample" : "";
  if (!peers.length) return `It can talk to nobody${within}.`;
  if (peers.length > MOST_NAMED) return `It can talk to ${figure(peers.length)} agents${within}.`;
  const names = listed(peers.map((peer) => story.agents[peer]));
  return `It can talk to ${peers.length > 1 ? "agents" : "agent"} ${names}${within}.`;
}
