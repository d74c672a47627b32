// The corrected order. An item is a row's number in the order found; a place is an index into `order`.
// Each edit returns a new state, so that undoing it is going back to the one before.

const STRAY = -1;
const linkKey = (one, other) => `${Math.min(one, other)} ${Math.max(one, other)}`;

function initialState() {
  const { earlier } = data;
  return {
    order: data.names.map((_, item) => item),
    sequenceOf: data.sequences,
    turned: earlier.turned,
    fixed: new Set(earlier.fixed),
    joined: new Set(earlier.joined.map((item) => linkKey(item, item + 1))),
    first: new Set(earlier.first),
    times: earlier.times,
    dropped: earlier.dropped,
  };
}

function sequenceAt(state, place) {
  return state.sequenceOf[state.order[place]];
}

function isLink(state, place) {
  const sequence = sequenceAt(state, place);
  return place >= 0 && place < state.order.length - 1 && sequence !== STRAY && sequence === sequenceAt(state, place + 1);
}

function isJoined(state, place) {
  return state.joined.size > 0 && isLink(state, place) && state.joined.has(linkKey(state.order[place], state.order[place + 1]));
}

// The first and the last place of each sequence.
function sequenceSpans(state) {
  const spans = [];
  state.order.forEach((_, place) => {
    if (place && sequenceAt(state, place) === sequenceAt(state, place - 1)) spans.at(-1).to = place;
    else spans.push({ from: place, to: place });
  });
  return spans;
}

function spanAround(state, place) {
  return sequenceSpans(state).find((span) => place <= span.to);
}

// In percent, for the link that leaves this place; null where there is none. Across dropped rows it is the least.
function confidenceAt(state, place) {
  if (!data.confidence || !isLink(state, place)) return null;
  if (isJoined(state, place)) return 100;
  const [low, high] = state.order.slice(place, place + 2).sort((a, b) => a - b);
  if (data.loop && high - low > 1 && data.sequences[high + 1] !== data.sequences[high]) {
    if (data.sequences[low - 1] !== data.sequences[low]) return data.confidence[high];
  }
  if (high - low > 1 + state.dropped.length) return 0;
  return Math.max(0, Math.min(...data.confidence.slice(low, high)));
}

// The state with another order. Links that are new are the user's joins, and their rows stay where they are.
function rearranged(state, order, moved, sequenceOf = state.sequenceOf) {
  const next = { ...state, order, sequenceOf, fixed: new Set([...state.fixed, ...moved]), joined: new Set(state.joined) };
  const linksOf = (one) => one.order.flatMap((item, place) => (isLink(one, place) ? [[item, one.order[place + 1]]] : []));
  const known = new Set(linksOf(state).map((link) => linkKey(...link)));
  for (const link of linksOf(next).filter((link) => !known.has(linkKey(...link)))) {
    next.joined.add(linkKey(...link));
    link.forEach((item) => next.fixed.add(item));
  }
  return withoutStaleMarks(next);
}

function withoutStaleMarks(state) {
  const leaders = sequenceSpans(state).map((span) => state.order[span.from]);
  return { ...state, first: new Set(leaders.filter((item) => state.first.has(item))) };
}

function relabelled(state, items, sequence) {
  const sequenceOf = [...state.sequenceOf];
  for (const item of items) sequenceOf[item] = sequence;
  return sequenceOf;
}

function reverseAll(state) {
  const strays = state.order.filter((item) => state.sequenceOf[item] === STRAY);
  const order = state.order.slice(0, state.order.length - strays.length).reverse().concat(strays);
  const isDated = Object.values(state.times).some(Boolean); // dates would turn it back, unless a row is fixed
  const fixed = isDated ? new Set(state.fixed).add(order[0]) : state.fixed;
  return withoutStaleMarks({ ...state, order, fixed, turned: true });
}

function reverseStretch(state, { from, to }) {
  const stretch = state.order.slice(from, to + 1).reverse();
  return rearranged(state, state.order.slice(0, from).concat(stretch, state.order.slice(to + 1)), stretch);
}

// The stretch goes beside the `target` place, and into its sequence.
function moveStretch(state, { from, to }, target, isAfter) {
  const stretch = state.order.slice(from, to + 1);
  const rest = state.order.filter((_, place) => place < from || place > to);
  const at = rest.indexOf(state.order[target]) + Number(isAfter);
  const order = rest.slice(0, at).concat(stretch, rest.slice(at));
  return rearranged(state, order, stretch, relabelled(state, stretch, sequenceAt(state, target)));
}

function cutAfter(state, place) {
  const unused = state.sequenceOf.reduce((most, sequence) => Math.max(most, sequence)) + 1;
  const tail = state.order.slice(place + 1, spanAround(state, place).to + 1);
  return { ...state, sequenceOf: relabelled(state, tail, unused) };
}

function joinAfter(state, place) {
  const tail = state.order.slice(place + 1, spanAround(state, place + 1).to + 1);
  return rearranged(state, state.order, [], relabelled(state, tail, sequenceAt(state, place)));
}

// The order goes on from the first row along its surer link, and the rest follows. The next run may do better.
function putFirst(state, place) {
  const item = state.order[place];
  const { from, to } = spanAround(state, place);
  const members = state.order.slice(from, to + 1);
  const first = new Set([...state.first].filter((other) => !members.includes(other))).add(item);
  if (!data.canMove) return { ...state, first };
  const at = place - from;
  const ahead = confidenceAt(state, place) ?? to - place;
  const behind = confidenceAt(state, place - 1) ?? at;
  const leadsBack = !data.loop && at > 0 && (place === to || behind > ahead);
  const turned = leadsBack ? members.slice(0, at + 1).reverse() : members.slice(at);
  const rest = leadsBack ? members.slice(at + 1) : members.slice(0, at);
  return { ...state, first, order: state.order.slice(0, from).concat(turned, rest, state.order.slice(to + 1)) };
}

function dropStretch(state, { from, to }) {
  const items = state.order.slice(from, to + 1);
  const dropped = items.map((item) => ({ name: data.names[item], row: data.rows[item], item }));
  const order = state.order.filter((_, place) => place < from || place > to);
  return { ...state, order, dropped: state.dropped.concat(dropped) };
}

// A row that an earlier run dropped is not in the page. It gets a place in the next run.
function restore(state, entry) {
  const dropped = state.dropped.filter((other) => other !== entry);
  if (entry.item === undefined) return { ...state, dropped };
  const apart = (place) => Math.abs(state.order[place] - entry.item);
  const place = state.order.reduce((best, _, at) => (apart(at) < apart(best) ? at : best), 0);
  const rises = state.order[place + 1] > state.order[place] || state.order[place - 1] < state.order[place];
  const isAfter = rises === entry.item > state.order[place];
  const order = state.order.toSpliced(place + Number(isAfter), 0, entry.item);
  return withoutStaleMarks({ ...state, order, dropped, sequenceOf: relabelled(state, [entry.item], sequenceAt(state, place)) });
}

function setTime(state, item, text) {
  return { ...state, times: { ...state.times, [item]: text } };
}

// The table that `--corrections` reads.
function correctionLines(state) {
  const yes = (isTrue) => (isTrue ? "yes" : "");
  const hasPlaces = data.canTurn && (data.canMove || state.turned);
  const lines = [["name", "row", "sequence", "place", "fixed", "joined", "first", "drop", "time"]];
  sequenceSpans(state).forEach(({ from, to }, number) => {
    const sequence = sequenceAt(state, from) === STRAY ? STRAY : number;
    for (let place = from; place <= to; place++) {
      const item = state.order[place];
      const where = hasPlaces ? [sequence, place] : ["", ""];
      const said = [yes(state.fixed.has(item)), yes(isJoined(state, place)), yes(state.first.has(item)), "", state.times[item]?.trim()];
      if (hasPlaces || said.some(Boolean)) lines.push([data.names[item], data.rows[item], ...where, ...said]);
    }
  });
  return lines.concat(state.dropped.map(({ name, row }) => [name, row, "", "", "", "", "", "yes", ""]));
}
