// The controls. They set `time`, `cursor` and the chosen agent, and `show` draws all from those.

const FEW = 12; // agents that get a sequence chart and a table
const SPEEDS = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000]; // units of time a second
const LINGER = 0.4; // seconds for which an event stays on the stage

const player = document.querySelector(".player");
const part = (name) => player.querySelector(`.${name}`);
const story = await Story.unpack(player.dataset.story);
const stage = new Stage(part("stage"), story);
const isFew = story.agents.length <= FEW;
const sequence = isFew && new SequenceChart(part("sequence"), part("lanes"), story);
const steps = isFew && new StepTable(part("steps"), story);
const [speed, chooser, finder, scrubber, clock] = ["speed", "chooser", "finder", "scrubber", "clock"].map(part);
let time = 0;
let cursor = 0;
let playing = null; // the request for the next frame

function show() {
  clock.value = Number(time.toFixed(6));
  draw();
}

/** All but the box for the time, in which the user may be typing. */
function draw() {
  readTheme(player);
  const moment = new Moment(story, time, cursor);
  const chosen = Number(chooser.value);
  stage.draw(moment, chosen, LINGER * speed.value);
  scrubber.value = time;
  part("head").setAttribute("transform", `translate(${(CURVE_WIDTH * time) / (story.end || 1)})`);
  const { latest } = moment;
  part("latest").textContent =
    latest && !playing ? `${figure(latest.time)}: ${sentence(story, latest)}` : "";
  part("news").textContent = newsInWords(moment);
  part("split").textContent = splitInWords(moment);
  part("state").textContent = agentInWords(moment, chosen);
  part("name").textContent = story.agents[chosen]?.length > 20 ? story.agents[chosen] : "";
  drawCensus(part("census"), moment, chosen);
  drawKey(part("key"), moment);
  drawHistory(part("history"), moment, chosen, playing ? HISTORY.playing : HISTORY.paused);
  if (isFew) {
    part("few").classList.toggle("narrow", sequence.laneWidth < NARROW_LANE);
    sequence.draw(moment);
    steps.draw(moment);
  }
}

function seek(to) {
  time = Math.min(Math.max(to || 0, 0), story.end);
  cursor = story.cursorAt(time);
  show();
}

function goTo(event) {
  pause();
  [time, cursor] = [event.time, event.index + 1];
  show();
}

/**
 * Go to the next event of a kind, or the one before. With an agent chosen, to one of its own.
 * But the timeout after a drop is the one that it caused, and the drop before a timeout its cause.
 */
function jump(group, direction) {
  pause();
  const { kind, name } = group.dataset;
  const history = story.histories[chooser.value];
  const events = (history ?? story.events).filter((event) => !kind || event.kind === kind);
  // The event just before the cursor is the present one, unless time has gone on since.
  const present = story.events[cursor - 1]?.time === time ? story.events[cursor - 1] : null;
  const joined = direction > 0 ? present?.outcome : present?.cause;
  if (joined?.kind === kind) {
    if (history && !history.includes(joined)) chooser.value = joined.agent;
    return goTo(joined);
  }
  // A drop and its timeout may be in either order, so go past both, or two jumps would go in a circle.
  const partner = present?.outcome ?? present?.cause;
  const passed = partner?.kind === kind ? [present.index, partner.index] : [present ? present.index : cursor - 0.5];
  const event = direction > 0
    ? events.find(({ index }) => index > Math.max(...passed))
    : events.findLast(({ index }) => index < Math.min(...passed));
  if (event) {
    goTo(event);
    const isUnrelated = present?.kind === "drop" && kind === "timeout" && direction > 0;
    if (isUnrelated) part("latest").prepend("The player has no timeout that this drop caused. The next is at ");
    return;
  }
  if (direction < 0 && !kind) [time, cursor] = [0, 0];
  show();
  part("latest").textContent =
    `The player has no ${direction > 0 ? "later" : "earlier"} ${name}${history ? " for this agent" : ""}.`;
}

/** Choose the agent with the typed name, or else the first whose name has those letters. */
function find() {
  const typed = finder.value.trim();
  const names = story.agents.slice(0, story.shown);
  const wanted = typed.toLowerCase();
  const places = [
    names.indexOf(typed),
    names.findIndex((name) => [name, `agent ${name}`].some((each) => each.toLowerCase() === wanted)),
    names.findIndex((name) => name.toLowerCase().includes(wanted)),
  ];
  const found = typed ? (places.find((place) => place !== NONE) ?? NONE) : NONE;
  chooser.value = found;
  show();
  if (typed && found === NONE) {
    part("state").textContent = `No agent${story.shown < story.swarm ? " in the sample" : ""} has that name.`;
  }
}

function pause() {
  cancelAnimationFrame(playing);
  playing = null;
  part("play").textContent = "Play";
}

function play() {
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

function toggle() {
  if (playing) pause();
  else play();
  show();
}

/** Move a list's choice by so many places. */
function turn(select, by) {
  select.selectedIndex = Math.min(Math.max(select.selectedIndex + by, 0), select.length - 1);
  show();
}

// Keys

const KEYS = new Map(Object.entries({
  " ": toggle,
  "arrowleft": ({ shiftKey }) => (shiftKey ? seek(time - 1) : jump(part("jump"), -1)),
  "arrowright": ({ shiftKey }) => (shiftKey ? seek(time + 1) : jump(part("jump"), 1)),
  "arrowup": () => turn(chooser, -1),
  "arrowdown": () => turn(chooser, 1),
  "home": () => seek(0),
  "end": () => seek(story.end),
  "-": () => turn(speed, -1),
  "+": () => turn(speed, 1),
  "escape": () => turn(chooser, -Infinity),
}));

for (const group of player.querySelectorAll(".jump")) {
  const { kind, key } = group.dataset;
  group.hidden = Boolean(kind) && !story.kinds.has(kind);
  group.firstElementChild.onclick = () => jump(group, -1);
  group.lastElementChild.onclick = () => jump(group, 1);
  if (key && !group.hidden) KEYS.set(key, ({ shiftKey }) => jump(group, shiftKey ? -1 : 1));
}

/** The player takes its keys only while it has the focus, and leaves the box for a name those that edit. */
function actionOf(press) {
  const key = press.key.toLowerCase();
  if (press.ctrlKey || press.metaKey || press.altKey) return undefined;
  if (press.target === finder && !["arrowup", "arrowdown", "escape"].includes(key)) return undefined;
  return KEYS.get(key);
}

player.addEventListener("keydown", (press) => {
  const action = actionOf(press);
  const isEntered = press.key === "Enter";
  if (isEntered && press.target === finder) part("stage").focus({ preventScroll: true });
  if (!action && !(isEntered && press.target === clock)) return;
  press.preventDefault();
  const isTyped = press.target === clock && clock.valueAsNumber !== Number(time.toFixed(6));
  if (isTyped && !playing) seek(clock.valueAsNumber);
  action?.(press);
  if (press.target === clock) clock.select(); // so that the next time typed replaces this one
});
// A button takes the release of the space bar for a click.
player.addEventListener("keyup", (press) => actionOf(press) && press.preventDefault());

// The mouse, and the start

part("play").onclick = toggle;
part("stage").onclick = ({ offsetX, offsetY }) => {
  chooser.value = stage.agentAt(offsetX, offsetY);
  show();
};
part("stage").onmousemove = ({ offsetX, offsetY }) => {
  part("stage").title = story.agents[stage.agentAt(offsetX, offsetY)] ?? "";
};
scrubber.oninput = () => seek(scrubber.valueAsNumber);
clock.onfocus = clock.onclick = () => {
  pause();
  clock.select();
};
clock.onchange = () => seek(clock.valueAsNumber);
speed.onchange = chooser.onchange = show;
finder.oninput = find;
finder.onblur = () => (finder.value = ""); // the list beside it says who is chosen

scrubber.max = clock.max = story.end;
speed.append(...SPEEDS.map((each) => new Option(`${each} a second`, each)));
speed.value = SPEEDS.find((each) => each >= story.end / 60) ?? SPEEDS.at(-1);
chooser.append(...story.ownEvents.map((_, agent) => new Option(story.agents[agent], agent)));
part("end").textContent = `of ${figure(story.end)} ${story.unit}`;
part("notes").textContent = story.notes.join(" ");
part("few").hidden = !isFew;
part("few").classList.toggle("named", story.agents.some((name) => name.length > 3));
player.hidden = false;
drawCurve(part("curve"), story);
drawFlags(part("flags"), story, goTo);
part("flags").hidden = part("news").hidden = !story.interventions.length;
seek(0);
for (const query of ["print", "(prefers-color-scheme: dark)"]) matchMedia(query).onchange = draw;
new ResizeObserver(() => {
  requestAnimationFrame(() => { // not at once, since drawing may change the size again
    draw();
    if (window.frameElement) frameElement.height = document.documentElement.offsetHeight; // a notebook
  });
}).observe(player);
