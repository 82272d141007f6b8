// The controls. Whatever they change, `show` draws.

const FEW = 12; // agents that get a sequence chart and a table
const SPEEDS = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000];

const player = document.querySelector(".player");
const part = (name) => player.querySelector(`.${name}`);
const story = await Story.unpack(player.dataset.story);
const stage = new Stage(part("stage"), story);
const chronicle = story.agents.length <= FEW && new Chronicle(story);
const [speed, chooser, scrubber, clock] = ["speed", "chooser", "scrubber", "clock"].map(part);
const kinds = new Set(story.events.map((event) => event.kind));
const LEGEND = [ // key, name, look, colour
  ...story.clusters.map(([name, colour], at) => [at, name, "active", colour]),
  [-1, story.clusters.length ? "active elsewhere" : "active", "active", INK],
  ["inactive", "inactive", "inactive", INK],
  ...Object.entries({ crashed: "crash", faulty: "faulty", decided: "decide", waiting: "send" })
    .filter(([, kind]) => kinds.has(kind)).map(([look]) => [look, look, look, INK]),
];
let [time, cursor, playing] = [0, 0, null];

function show() {
  const chosen = Number(chooser.value);
  const states = story.histories.map((_, agent) => story.stateOf(agent, cursor, time));
  stage.draw({ time, cursor, chosen, states, linger: 0.4 * speed.value });
  scrubber.value = time;
  clock.value = Number(time.toFixed(6));
  part("head").setAttribute("transform", `translate(${(1000 * time) / (story.end || 1)})`);
  part("latest").textContent = cursor && !playing ? sentence(story, story.events[cursor - 1]) : "";
  showCensus(states);
  showAgent(chosen, states[chosen]);
  if (chronicle) {
    chronicle.drawSequence(part("sequence"), cursor);
    chronicle.drawTable(part("steps"), cursor);
  }
}

function showCensus(states) {
  const rows = new Map(LEGEND.map(([key, ...look]) => [key, [...look, 0]]));
  const count = (key) => rows.get(key)[3]++;
  for (const state of states) {
    const look = lookOf(state);
    if (state.active && !state.faulty) count(story.clusterOf[state.mapping]);
    if (look !== "active") count(look);
    if (state.waiting) count("waiting");
  }
  const sides = story.isSplit(cursor) && new Set(states.map((state) => state.side)).size;
  part("split").textContent = sides ? `Partitioned into ${sides} sides` : "";
  part("census").replaceChildren(...[...rows.values()].map(([name, look, colour, agents]) =>
    element("li", { class: agents ? "" : "context" },
      icon(look, colour), element("span", {}, name), element("b", {}, figure(agents)))));
}

function showAgent(agent, state) {
  const events = state ? story.past(story.histories[agent], cursor, playing ? 12 : 200) : [];
  const isUnheard = story.messagesUntil >= 0 && !story.hears(agent, time);
  part("state").textContent = !state ? "Click an agent to follow it." :
    stateInWords(story, state, story.isSplit(cursor)) +
    (isUnheard ? " Its messages and tests are not in the sample." : "");
  part("history").replaceChildren(...events.reverse().map((event) => element("li", {},
    element("time", {}, figure(event.time)), element("span", {}, eventInWords(story, event)))));
}

function seek(to) {
  time = Math.min(Math.max(to || 0, 0), story.end);
  cursor = story.cursorAt(time);
  show();
}

/** To the next event or the one before: the chosen agent's, if there is one. */
function step(direction) {
  pause();
  const events = story.histories[chooser.value] ?? story.events;
  const count = countUpTo(events, cursor - (direction > 0 ? 1 : 2), (event) => event.index);
  const event = events[direction > 0 ? count : count - 1];
  if (event) [time, cursor] = [event.time, event.index + 1];
  else if (direction < 0) time = cursor = 0;
  show();
}

function pause() {
  cancelAnimationFrame(playing);
  playing = null;
  part("play").textContent = "Play";
}

function toggle() {
  if (playing) return pause(), show();
  if (time >= story.end) time = 0;
  part("play").textContent = "Pause";
  let before;
  playing = requestAnimationFrame(function advance(now) {
    // A page that was hidden goes on where it was.
    const next = time + (Math.min(now - (before ?? now), 250) / 1000) * speed.value;
    before = now;
    if (next < story.end) playing = requestAnimationFrame(advance);
    else pause();
    seek(next);
  });
}

function turn(select, by) {
  select.selectedIndex = Math.min(Math.max(select.selectedIndex + by, 0), select.length - 1);
  show();
}

const KEYS = {
  " ": toggle,
  ArrowLeft: ({ shiftKey }) => (shiftKey ? seek(time - 1) : step(-1)),
  ArrowRight: ({ shiftKey }) => (shiftKey ? seek(time + 1) : step(1)),
  ArrowUp: () => turn(chooser, -1),
  ArrowDown: () => turn(chooser, 1),
  Home: () => seek(0),
  End: () => seek(story.end),
  "-": () => turn(speed, -1),
  "+": () => turn(speed, 1),
  Escape: () => turn(chooser, -Infinity),
};
player.onkeydown = (press) => {
  const isTheirs = press.target.matches(`select, .clock${press.key === " " ? ", button" : ""}`);
  if (isTheirs || press.ctrlKey || press.metaKey || press.altKey || !KEYS[press.key]) return;
  press.preventDefault();
  KEYS[press.key](press);
};
part("play").onclick = toggle;
part("back").onclick = () => step(-1);
part("forward").onclick = () => step(1);
part("stage").onclick = ({ offsetX, offsetY }) => {
  chooser.value = stage.agentAt(offsetX, offsetY);
  show();
};
scrubber.oninput = () => seek(scrubber.valueAsNumber);
clock.onfocus = pause;
clock.onchange = () => seek(clock.valueAsNumber);
speed.onchange = chooser.onchange = show;

scrubber.max = clock.max = story.end;
speed.append(...SPEEDS.map((each) => new Option(`${each} a second`, each)));
speed.value = SPEEDS.find((each) => each >= story.end / 60) ?? SPEEDS.at(-1);
chooser.append(...story.histories.map((_, agent) => new Option(`Agent ${story.agents[agent]}`, agent)));
part("end").textContent = `of ${figure(story.end)} ${story.unit}`;
part("notes").textContent = story.notes.join(" ");
part("few").hidden = !chronicle;
player.hidden = false;
drawCurve(part("curve"), story);
seek(0);
new ResizeObserver(() => {
  show();
  if (window.frameElement) frameElement.height = document.documentElement.offsetHeight; // a notebook
}).observe(player);
