// The band below the bars: the frames seen from the side, or a table's columns as a heat map.
// Each is painted from `bins`, which hold the items that share each column of pixels.

const sideBytes = data.frames && atob(data.side.bytes);

const SIDE_HEIGHT = 128;
const COLUMN_HEIGHT = 14;
const HIGH = [214, 96, 77];
const LOW = [67, 147, 195];
const MIDDLE = 247;
const viewHeight = data.frames ? SIDE_HEIGHT : COLUMN_HEIGHT * data.columns.length;

function bitmap(width, height, shadeAt) {
  const image = new ImageData(width, height);
  const bytes = image.data.fill(255);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const y = Math.floor(pixel / width);
    for (let channel = 0; channel < 3; channel++) bytes[4 * pixel + channel] = shadeAt(pixel % width, y, channel);
  }
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// Where frames share a column, it shows the one least like the column before, so that none can hide.
function sideView(bins, gain) {
  const { height, channels } = data.side;
  const size = height * channels;
  const byte = (item, at) => sideBytes.charCodeAt(item * size + at);
  const shown = [];
  const change = (item) => {
    const before = shown.at(-1) ?? item;
    let sum = 0;
    for (let at = 0; at < size; at += channels) sum += Math.abs(byte(item, at) - byte(before, at));
    return sum;
  };
  for (const bin of bins) {
    const changes = bin.map(change);
    shown.push(bin[changes.indexOf(Math.max(...changes))]);
  }
  return bitmap(bins.length, height, (x, y, channel) => gain * byte(shown[x], y * channels + (channel % channels)));
}

function heatMap(bins) {
  const rows = data.columns.map(({ values }) => {
    const means = bins.map((bin) => {
      const known = bin.map((item) => values[item]).filter((value) => value !== null);
      return known.reduce((sum, value) => sum + value, 0) / known.length;
    });
    const sorted = means.filter(Number.isFinite).sort((a, b) => a - b);
    const [low, high] = [0.02, 0.98].map((share) => sorted[Math.round(share * (sorted.length - 1))]);
    return means.map((mean) => Math.max(-1, Math.min(1, (2 * (mean - low)) / (high - low || 1) - 1)));
  });
  return bitmap(bins.length, rows.length, (x, y, channel) => {
    const level = rows[y][x] || 0;
    return MIDDLE + Math.abs(level) * ((level > 0 ? HIGH : LOW)[channel] - MIDDLE);
  });
}

function paintView(pen, bins, top, width, gain) {
  if (!viewHeight) return;
  pen.imageSmoothingEnabled = false;
  pen.drawImage(data.frames ? sideView(bins, gain) : heatMap(bins), 0, top, width, viewHeight);
  pen.fillStyle = data.frames ? "#fff" : "#1d2329";
  pen.textAlign = "left";
  if (data.frames) pen.fillRect(0, top + viewHeight / 2, width, 1);
  else data.columns.forEach(({ label }, row) => pen.fillText(label, 3, top + COLUMN_HEIGHT * row + 11));
}
