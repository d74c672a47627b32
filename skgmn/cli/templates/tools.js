// Correcting: the buttons, their keys, and dragging on the strip.

const LEAST_DRAG = 4; // pixels; less is a click
const FEWEST_ROWS = 2;
const MOST_LISTED = 20; // of the dropped rows

const past = [];

// `follow` is the item to stay at. Typing one date is one step to undo.
function edit(state, words, { follow = view.state.order[view.place], stretch = null } = {}) {
  const isTyping = words.startsWith("Dated") && past.at(-1)?.words === words;
  if (!isTyping) past.push({ state: view.state, place: view.place, words });
  const place = state.order.indexOf(follow);
  settle(state, place < 0 ? view.place : place, words, stretch);
}

function undo() {
  const { state, place, words } = past.pop();
  settle(state, place, `Undone: ${words}`, null);
}

function settle(state, place, words, stretch) {
  Object.assign(view, { state, place, stretch });
  byId("status").textContent = words;
  noteChange(past.length > 0);
  listSequences();
  listDropped();
  redraw();
}

function listSequences() {
  const spans = sequenceSpans(view.state);
  const options = spans.map(({ from, to }, number) => {
    const name = sequenceAt(view.state, from) === STRAY ? "Strays" : `Sequence ${number}`;
    return new Option(`${name} (${to + 1 - from})`, from);
  });
  byId("sequence").replaceChildren(...options);
  byId("sequence").hidden = spans.length < 2;
}

function listDropped() {
  const { dropped } = view.state;
  const buttons = dropped.slice(-MOST_LISTED).map((entry) => {
    const button = document.createElement("button");
    button.textContent = entry.name;
    button.addEventListener("click", () => edit(restore(view.state, entry), `Put back ${entry.name}.`));
    return button;
  });
  byId("dropped").replaceChildren(...(dropped.length ? [`${dropped.length} dropped. Put back:`, ...buttons] : []));
}

const nameAt = (place) => data.names[view.state.order[place]];
const inWords = ({ from, to }) => (from === to ? nameAt(from) : `places ${from} to ${to}`);
const holds = (stretch, place) => stretch !== null && stretch.from <= place && place <= stretch.to;
const currentStretch = () => view.stretch ?? spanAround(view.state, view.place);
const toDrop = () => view.stretch ?? { from: view.place, to: view.place };

// A stretch lies within one sequence: that of its `anchor`.
function choose(from, to, anchor) {
  const span = spanAround(view.state, anchor);
  view.stretch = from <= to ? { from: Math.max(from, span.from), to: Math.min(to, span.to) } : null;
  goTo(view.place);
}

function move(target, isAfter) {
  const { state, stretch } = view;
  const words = `Moved ${inWords(stretch)} ${isAfter ? "after" : "before"} ${nameAt(target)}.`;
  edit(moveStretch(state, stretch, target, isAfter), words, { follow: state.order[stretch.from] });
}

function cutOrJoin() {
  const { state, place } = view;
  if (!isLink(state, place)) return edit(joinAfter(state, place), `Joined ${nameAt(place)} to ${nameAt(place + 1)}.`);
  edit(cutAfter(state, place), `Cut after ${nameAt(place)}. The parts stay two sequences unless you join them.`);
}

function reverse() {
  const stretch = currentStretch();
  edit(reverseStretch(view.state, stretch), `Reversed ${inWords(stretch)}.`, { stretch: view.stretch });
}

const isOrdered = (place) => place <= lastPlace() && sequenceAt(view.state, place) !== STRAY;
const canMoveHere = () => view.stretch !== null && !holds(view.stretch, view.place);

// For each button: what it does, and when it can.
const TOOLS = {
  from: [() => choose(view.place, Math.max(view.place, view.stretch?.to ?? lastPlace()), view.place)],
  to: [() => choose(Math.min(view.place, view.stretch?.from ?? 0), view.place, view.place)],
  clear: [() => choose(1, 0, view.place), () => view.stretch !== null],
  reverse: [reverse, () => isOrdered(currentStretch().from)],
  before: [() => move(view.place, false), canMoveHere],
  after: [() => move(view.place, true), canMoveHere],
  cut: [cutOrJoin, () => isOrdered(view.place) && isOrdered(view.place + 1)],
  first: [() => edit(putFirst(view.state, view.place), `${nameAt(view.place)} comes first.`), () => isOrdered(view.place)],
  drop: [
    () => edit(dropStretch(view.state, toDrop()), `Dropped ${inWords(toDrop())}.`),
    () => lastPlace() - (toDrop().to - toDrop().from) >= FEWEST_ROWS,
  ],
  turn: [() => edit(reverseAll(view.state), "Reversed the whole order.")],
  undo: [undo, () => past.length > 0],
  save: [() => saveTable("corrections", correctionLines(view.state))],
  next: [null, () => strip.stops.length > 0],
  previous: [null, () => strip.stops.length > 0],
};

const dateFields = [...document.querySelectorAll("input.date")];
const datedItem = (field) => Number(field.dataset.date ?? view.state.order[view.place]);

function showTools() {
  for (const [id, [, isAllowed]] of Object.entries(TOOLS)) {
    if (byId(id) && isAllowed) byId(id).disabled = !isAllowed();
  }
  for (const field of dateFields) field.value = view.state.times[datedItem(field)] ?? "";
  byId("sequence").value = spanAround(view.state, view.place).from;
  byId("drop").firstChild.textContent = view.stretch ? "Drop the stretch" : "Drop";
  if (!data.canMove) return;
  const isCut = isOrdered(view.place + 1) && !isLink(view.state, view.place);
  byId("cut").firstChild.textContent = isCut ? "Join to the next" : "Cut after";
  byId("stretch").textContent = view.stretch ? inWords(view.stretch) : "this whole sequence, until you choose one";
}

for (const [id, [action]] of Object.entries(TOOLS)) on(id, "click", action);
addEventListener("placed", showTools);

for (const field of dateFields) {
  field.addEventListener("input", () => {
    const item = datedItem(field);
    edit(setTime(view.state, item, field.value), `Dated ${data.names[item]}.`);
  });
}

addEventListener("keydown", (event) => {
  const { target, key } = event;
  const isCommand = event.ctrlKey || event.metaKey;
  if (target.matches("select, input:not([type=range], [type=checkbox])") || (isCommand && key !== "z")) return;
  if (key === " " && target.matches("button, summary, [type=checkbox]")) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  const button = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key);
  if (step && !event.altKey && target !== byId("brightness")) goTo(view.place + step * (event.shiftKey ? 10 : 1));
  else if (button) button.click();
  else return;
  event.preventDefault();
});

// A drag that begins in the chosen stretch moves it. Any other chooses one.
let drag = null;

function dragTo(here) {
  const { start } = drag;
  drag.isUnderWay ||= Math.abs(here.x - start.x) > LEAST_DRAG;
  if (!drag.isUnderWay) return;
  if (data.canMove && !drag.isMoving) {
    const from = Math.min(start.boundary, here.boundary);
    const end = Math.max(start.boundary, here.boundary);
    choose(from, end - 1, start.boundary === from ? Math.min(from, lastPlace()) : end - 1);
  }
  goTo(here.place);
}

function release(here) {
  const { isUnderWay, isMoving } = drag;
  drag = null;
  if (!isUnderWay) return here.isOnBars && here.stop !== undefined ? playJoin(here.stop) : goTo(here.place);
  const isAfter = here.boundary > here.place;
  const target = here.boundary - Number(isAfter);
  if (isMoving && !holds(view.stretch, target)) move(target, isAfter);
}

on("strip", "pointerdown", (event) => {
  if (event.button) return;
  const start = strip.locate(event);
  drag = { start, isUnderWay: false, isMoving: holds(view.stretch, start.place) };
  strip.canvas.setPointerCapture(event.pointerId);
});
on("strip", "pointermove", (event) => {
  const here = strip.locate(event);
  const place = here.isOnBars ? (here.stop ?? here.place) : here.place;
  showTip(here.x, [describe(place), ...valuesOf(view.state.order[place])].join("\n"));
  if (drag) dragTo(here);
});
on("strip", "pointerup", (event) => drag && release(strip.locate(event)));
on("strip", "pointercancel", () => (drag = null));
on("strip", "pointerleave", () => (byId("tip").hidden = true));

settle(view.state, 0, "", null);
