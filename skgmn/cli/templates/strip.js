// The strip under the slider: marks, bars and the view, with the place and the chosen stretch on top.

const MARKS_HEIGHT = 16;
const BARS_HEIGHT = 44;
const VIEW_TOP = MARKS_HEIGHT + BARS_HEIGHT + 2;
const REACH = 8; // pixels within which a click or a drag takes the nearest dip
const DOUBTFUL = 50;
const COLOURS = { sure: "#a5c8e8", doubtful: "#c92a2a", gap: "#e08a00", own: "#2b8a3e", ink: "#1d2329", chosen: "#1971c2" };

const foundDips = new Set(data.dips);

// The item that the link after this place left in the order found, if that order has the link.
function foundLink(state, place) {
  const [one, other] = state.order.slice(place, place + 2);
  return Math.abs(one - other) === 1 ? Math.min(one, other) : null;
}

function isDip(state, place) {
  const confidence = confidenceAt(state, place);
  if (confidence === null || isJoined(state, place)) return false;
  const item = foundLink(state, place);
  return item === null ? confidence < DOUBTFUL : foundDips.has(item);
}

class Strip {
  constructor(canvas) {
    this.canvas = canvas;
    this.height = VIEW_TOP + viewHeight;
    canvas.style.height = `${this.height}px`;
  }

  // Paints what changes only with an edit, and finds the `stops`: the places before each dip, cut and join.
  layOut(state, gain) {
    const { order } = state;
    this.state = state;
    this.width = Math.max(1, this.canvas.clientWidth);
    this.step = this.width / order.length;
    const isCut = (place) => place < order.length - 1 && sequenceAt(state, place) !== sequenceAt(state, place + 1);
    this.stops = [...order.keys()].filter((place) => isDip(state, place) || isCut(place) || isJoined(state, place));
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    this.background = new OffscreenCanvas(this.canvas.width, this.canvas.height);
    const pen = this.background.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    const nBins = Math.min(order.length, this.width);
    const edges = Array.from({ length: nBins + 1 }, (_, bin) => Math.floor((bin * order.length) / nBins));
    const bins = edges.slice(1).map((end, bin) => order.slice(edges[bin], end));
    this.paintBars(pen, bins, edges);
    paintView(pen, bins, VIEW_TOP, this.width, gain);
    this.paintMarks(pen);
  }

  paintBars(pen, bins, edges) {
    const width = this.width / bins.length;
    const shift = data.confidence ? this.step / 2 : 0; // a link lies between two places
    pen.fillStyle = COLOURS.sure;
    pen.beginPath();
    bins.forEach((bin, x) => {
      const percent = data.confidence
        ? Math.min(...bin.map((_, i) => confidenceAt(this.state, edges[x] + i) ?? Infinity))
        : 100 - bin.reduce((sum, item) => sum + data.widths[item], 0) / bin.length;
      if (percent <= 100) pen.rect(x * width + shift, MARKS_HEIGHT + BARS_HEIGHT, width, (-BARS_HEIGHT * percent) / 100);
    });
    pen.fill();
  }

  paintMarks(pen) {
    const { state } = this;
    const mark = (sign, colour, x, y) => {
      pen.fillStyle = colour;
      pen.fillText(sign, Math.max(5, Math.min(x, this.width - 5)), y);
    };
    pen.textAlign = "center";
    state.order.forEach((item, place) => {
      const x = (place + 0.5) * this.step;
      if (item in data.copies) mark("●", COLOURS.ink, x, MARKS_HEIGHT + BARS_HEIGHT - 2);
      if (state.first.has(item)) mark("▶", COLOURS.own, x, 12);
      if (isLink(state, place) && foundLink(state, place) in data.gaps) mark("◆", COLOURS.gap, x + this.step / 2, MARKS_HEIGHT + 11);
    });
    for (const place of this.stops) {
      const x = (place + 1) * this.step;
      if (isDip(state, place)) mark("▼", COLOURS.doubtful, x, 12);
      else {
        pen.fillStyle = isLink(state, place) ? COLOURS.own : COLOURS.ink;
        pen.fillRect(x - 1.5, 2, 3, isLink(state, place) ? VIEW_TOP - 4 : this.height);
      }
    }
  }

  paint(place, stretch) {
    const pen = this.canvas.getContext("2d");
    pen.reset();
    pen.drawImage(this.background, 0, 0);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.fillStyle = COLOURS.chosen;
    pen.fillRect((place + 0.5) * this.step - 1, MARKS_HEIGHT, 2, this.height);
    pen.globalAlpha = 0.25;
    if (stretch) pen.fillRect(stretch.from * this.step, 0, (stretch.to + 1 - stretch.from) * this.step, this.height);
  }

  // What lies under the pointer: a place, which half of it, and the stop within reach, if any.
  locate(event) {
    const box = this.canvas.getBoundingClientRect();
    const x = Math.max(0, Math.min(event.clientX - box.left, this.width - 0.01));
    const apart = (stop) => Math.abs((stop + 1) * this.step - x);
    const [stop] = this.stops.filter((one) => apart(one) <= REACH).sort((a, b) => apart(a) - apart(b));
    const last = this.state.order.length - 1;
    const end = x <= REACH ? -1 : x >= this.width - REACH ? last : undefined;
    return {
      x,
      stop,
      place: Math.floor(x / this.step),
      isOnBars: event.clientY - box.top < VIEW_TOP,
      boundary: (stop ?? end ?? Math.round(x / this.step) - 1) + 1,
    };
  }
}
