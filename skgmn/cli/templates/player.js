// Looking: the place in the order, the picture or the values there, and playing.

const JOIN_FRAMES = 6; // on either side of a join that is played
const JOIN_RATE = 8; // frames a second: slow enough to see one jump
const MOST_RATE = 30;

const strip = new Strip(byId("strip"));
const view = { state: initialState(), place: 0, stretch: null, timer: null };

const gain = () => 2 ** Number(byId("brightness")?.value ?? 0);
const lastPlace = () => view.state.order.length - 1;

function describe(place) {
  const { state } = view;
  const item = state.order[place];
  const confidence = confidenceAt(state, place);
  const nLost = isLink(state, place) && data.gaps[foundLink(state, place)];
  return [
    data.names[item],
    `place ${place}`,
    sequenceAt(state, place) === STRAY && "a stray",
    state.first.has(item) && (data.frames ? "first" : "the root"),
    item in data.copies && `a copy of ${data.copies[item]}`,
    isJoined(state, place) ? "you joined it to the next" : confidence !== null && `link to the next: ${confidence}% sure`,
    nLost && `about ${nLost} missing after it`,
    data.widths && `its interval spans ${data.widths[item]}% of the order`,
  ].filter(Boolean).join(" · ");
}

function valuesOf(item) {
  if (data.frames) return [];
  return [
    ...data.labels.map(({ label, codes, levels }) => `${label}: ${levels[codes[item]] ?? "blank"}`),
    ...data.columns.map(({ label, values }) => `${label}: ${values[item] ?? "blank"}`),
  ];
}

function show(place) {
  const item = view.state.order[place];
  if (data.frames) {
    byId("frame").src = data.frames[item];
    byId("frame").alt = data.names[item];
    byId("frame").style.filter = `brightness(${gain() * (byId("lift").checked ? 1 : data.dimming[item])})`;
  } else {
    byId("values").textContent = valuesOf(item).join("\n");
  }
  byId("caption").textContent = describe(place);
  byId("slider").value = place;
  byId("slider").ariaValueText = byId("caption").textContent;
  strip.paint(place, view.stretch);
}

// Stops playing, and tells the tools.
function goTo(place) {
  clearInterval(view.timer);
  view.timer = null;
  view.place = Math.max(0, Math.min(place, lastPlace()));
  if (data.frames) byId("play").firstChild.textContent = "Play";
  show(view.place);
  dispatchEvent(new Event("placed"));
}

// While a join plays, the tools stay at the join. Otherwise they follow the picture.
function play(from, to, rate, isFollowed) {
  goTo(view.place);
  let place = from;
  byId("play").firstChild.textContent = "Pause";
  view.timer = setInterval(() => {
    if (place > to) return goTo(view.place);
    if (isFollowed) view.place = place;
    show(place++);
  }, 1000 / rate);
}

function playSequence() {
  if (view.timer) return goTo(view.place);
  const { from, to } = spanAround(view.state, view.place);
  play(view.place === to ? from : view.place, to, Math.max(1, Math.min(data.rate, MOST_RATE)), true);
}

function playJoin(place) {
  goTo(place);
  if (data.frames) play(Math.max(0, place + 1 - JOIN_FRAMES), Math.min(lastPlace(), place + JOIN_FRAMES), JOIN_RATE, false);
}

function redraw() {
  byId("slider").max = lastPlace();
  strip.layOut(view.state, gain());
  goTo(view.place);
}

function showTip(x, text) {
  const tip = byId("tip");
  tip.hidden = false;
  tip.textContent = text;
  tip.style.left = `${Math.min(x, strip.width - tip.offsetWidth)}px`;
}

function find(text) {
  const names = view.state.order.map((item) => data.names[item].toLowerCase());
  const wanted = text.trim().toLowerCase();
  const place = names.includes(wanted) ? names.indexOf(wanted) : names.findIndex((name) => name.includes(wanted));
  if (wanted && place >= 0) goTo(place);
}

const on = (id, type, listener) => byId(id)?.addEventListener(type, listener);

on("slider", "input", (event) => goTo(Number(event.target.value)));
on("sequence", "change", (event) => goTo(Number(event.target.value)));
on("find", "input", (event) => find(event.target.value));
on("brightness", "input", redraw);
on("lift", "change", redraw);
on("play", "click", playSequence);
on("next", "click", () => playJoin(strip.stops.find((stop) => stop > view.place) ?? strip.stops[0]));
on("previous", "click", () => playJoin(strip.stops.findLast((stop) => stop < view.place) ?? strip.stops.at(-1)));
addEventListener("resize", () => strip.width !== strip.canvas.clientWidth && redraw());

for (const control of document.querySelectorAll("[data-join], [data-item]")) {
  const item = Number(control.dataset.join ?? control.dataset.item);
  control.title = valuesOf(item).join("\n");
  control.addEventListener("click", () => {
    const place = view.state.order.indexOf(item);
    if (place < 0) return;
    byId("player").scrollIntoView();
    if (control.dataset.join) playJoin(view.state.order[place - 1] === item + 1 ? place - 1 : place);
    else goTo(place);
  });
}
