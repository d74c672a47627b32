// The band below the bars: the frames seen from the side, or a table's columns as a heat map.
// Each is painted from `bins`, which hold the items that share each column of pixels.

const sideBytes = data.frames && Uint8Array.from(atob(data.side.bytes), (letter) => letter.charCodeAt(0));

const SIDE_HEIGHT = 128;
const COLUMN_HEIGHT = 14;
const viewHeight = data.frames ? SIDE_HEIGHT : COLUMN_HEIGHT * data.columns.length;

function bitmap(width, height, colourAt) {
  const image = new ImageData(width, height);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) image.data.set([...colourAt(x, y), 255], 4 * (y * width + x));
  }
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// Where frames share a column, it shows the one least like the column before, so that none can hide.
function sideView(bins, gain) {
  const { height, channels } = data.side;
  const size = height * channels;
  const line = (item) => sideBytes.subarray(item * size, (item + 1) * size);
  const lines = [];
  for (const bin of bins) {
    const before = lines.at(-1) ?? line(bin[0]);
    const change = (one) => one.reduce((sum, value, i) => sum + Math.abs(value - before[i]), 0);
    lines.push(bin.map(line).reduce((best, one) => (change(one) > change(best) ? one : best)));
  }
  return bitmap(bins.length, height, (x, y) => [0, 1, 2].map((c) => gain * lines[x][y * channels + (c % channels)]));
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
  return bitmap(bins.length, rows.length, (x, y) => {
    const level = rows[y][x] || 0;
    return (level > 0 ? [214, 96, 77] : [67, 147, 195]).map((full) => 247 + Math.abs(level) * (full - 247));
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
