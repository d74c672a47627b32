// Correcting the labels of sorted photos.

const fields = [...document.querySelectorAll("input[data-name]")];
const labelled = () => fields.filter((field) => field.value.trim());
const earlierValues = [];

function showLabels() {
  const count = labelled().length;
  byId("status").textContent = `Labels given: ${count}`;
  byId("save").disabled = !count;
  byId("undo").disabled = !earlierValues.length;
  noteChange(count > 0);
}

function offerClass(label) {
  const known = [...byId("classes").options].some((option) => option.value === label);
  if (label && !known) byId("classes").append(new Option("", label));
}

for (const field of fields) {
  field.addEventListener("beforeinput", () => {
    if (earlierValues.at(-1)?.field !== field) earlierValues.push({ field, value: field.value });
  });
  field.addEventListener("input", showLabels);
  field.addEventListener("change", () => offerClass(field.value.trim()));
}

byId("undo").addEventListener("click", () => {
  const { field, value } = earlierValues.pop();
  field.value = value;
  showLabels();
});

byId("save").addEventListener("click", () => {
  const lines = labelled().map((field) => [field.dataset.name, field.value.trim()]);
  saveTable("labels", [["name", "label"], ...lines]);
});

showLabels();
