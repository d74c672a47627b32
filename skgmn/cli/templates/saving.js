// What both pages share: their data, and saving a table for the next run.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// How a cell begins that a spreadsheet would compute. The command takes the apostrophe off again.
const FORMULA = /^(\s*[-=+@].|[\t\r])/s;

function csvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const isFormula = FORMULA.test(value) && !Number.isFinite(Number(value));
  const text = isFormula ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// Browsers rename a second download of one name, and the command would then read the first.
function fingerprint(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (Math.imul(hash, 31) + text.charCodeAt(i)) >>> 0;
  return hash.toString(36).padStart(5, "0").slice(-5);
}

let hasUnsavedWork = false;

function noteChange(isAnythingCorrected) {
  hasUnsavedWork = isAnythingCorrected;
  byId("saved").hidden = true;
}

function saveTable(stem, lines) {
  const text = lines.map((line) => line.map(csvCell).join(",") + "\n").join("");
  const link = document.createElement("a");
  link.download = `${stem}-${fingerprint(text)}.csv`;
  link.href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  link.click();
  hasUnsavedWork = false;
  byId("file").textContent = link.download;
  byId("command").textContent = `${data.command} ${link.download}`;
  byId("saved").hidden = false;
  byId("saved").scrollIntoView({ block: "nearest" });
}

addEventListener("beforeunload", (event) => {
  if (hasUnsavedWork) event.preventDefault();
});
