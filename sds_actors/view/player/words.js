// Events and states in words. Users' text only ever becomes a text node.

const [INK, GREY, PALE, ALARM] = ["#3e4c59", "#9aa5b1", "#d9dee4", "#c81e1e"];

const figure = (value) => value.toLocaleString("en", { maximumFractionDigits: 3 });

function element(name, attributes, ...children) {
  const isDrawn = /^(svg|line|path|rect|circle|text)$/.test(name);
  const space = `http://www.w3.org/${isDrawn ? "2000/svg" : "1999/xhtml"}`;
  const made = document.createElementNS(space, name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

const CAUSES = new Map(Object.entries({
  test: "its test failed",
  relate: "the relate phase sent it away",
  release: "the monitor released it",
  crash: "it crashed",
  variant: "its variant said so",
}));

function eventInWords(story, event) {
  const { detail, message } = event;
  const peer = event.peer < 0 ? "the monitor" : `agent ${story.agents[event.peer]}`;
  const place = story.mappings[event.mapping];
  const said = place ?? (message === "hint" && "inactive");
  const letter = `${/^[aeiou]/.test(message) ? "an" : "a"} ${message}${said ? ` (${said})` : ""}`;
  const more = detail ? `: ${detail}` : "";
  switch (event.kind) {
    case "activate": return `becomes active on ${place}`;
    case "deactivate": return `becomes inactive: ${CAUSES.get(detail) ?? detail}`;
    case "recruit": return `is recruited to ${place}${event.peer < 0 ? "" : ` by ${peer}`}`;
    case "decide": return `decides on ${place}`;
    case "crash": return "crashes";
    case "recover": return "comes back";
    case "faulty": return "is faulty";
    case "role": return `has the variant ${detail}`;
    case "group": return `is on side ${Number(detail) + 1} of the partition`;
    case "test": return `tests ${place} and ${detail === "true" ? "passes" : "fails"}`;
    case "send": return isQuestion(event) ? `asks ${peer}` : `sends ${peer} ${letter}${more}`;
    case "deliver": return `gets ${letter} from ${peer}${more}`;
    case "drop": return `misses ${letter} from ${peer}${more}`;
    case "timeout": return "times out";
    case "partition": return "splits";
    case "heal": return "is whole again";
    default: return `logs ${event.kind}${more}`;
  }
}

function sentence(story, event) {
  const swarm = event.message ? "The monitor" : "The swarm";
  const subject = event.agent < 0 ? swarm : `Agent ${story.agents[event.agent]}`;
  return `${subject} ${eventInWords(story, event)}.`;
}

function stateInWords(story, state, isSplit) {
  const place = story.mappings[state.mapping];
  const activity = state.active ? `${state.decided ? "Decided" : "Active"} on ${place}` : "Inactive";
  return [
    state.down ? "Crashed" : activity,
    place && !state.active && `last on ${place}`,
    state.waiting && "waiting for an answer",
    state.faulty && "faulty",
    ...state.roles,
    isSplit && state.side >= 0 && `on side ${state.side + 1}`,
  ].filter(Boolean).join(", ") + ".";
}
