"use strict";
// The rows' text reaches the page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
const { rows, classes, tags, key } = JSON.parse(byId("data").textContent);
// A row has an entry in `marks` once it is reviewed.
let work = { place: 0, tags, marks: {} };
const UNMARKED = { tags: [], label: "" };
const markOf = (place) => work.marks[place] ?? UNMARKED;

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function withStorage(action) {
  try {
    action(localStorage);
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
    byId("warning").textContent = "This browser cannot keep your work. Press Export before you close or reload the page.";
  }
}

function save() {
  withStorage((storage) => storage.setItem(key, JSON.stringify(work)));
  show();
}

function mark(change) {
  work.marks[work.place] = { ...markOf(work.place), ...change };
  save();
}

function move(step) {
  work.place = Math.max(0, Math.min(rows.length - 1, work.place + step));
  save();
  scrollTo(0, 0);
}

function finishRow() {
  mark({});
  move(1);
}

function clearRow() {
  delete work.marks[work.place];
  save();
}

function toggle(tag) {
  const had = markOf(work.place).tags;
  mark({ tags: had.includes(tag) ? had.filter((each) => each !== tag) : [...had, tag] });
}

function addTags(event) {
  event.preventDefault();
  const typed = byId("tag").value.toLowerCase().split(/[;,]/);
  const added = typed.map((tag) => tag.trim().replace(/\s+/g, " ")).filter(Boolean);
  byId("tag").value = "";
  document.activeElement.blur();
  if (!added.length) return;
  work.tags = [...new Set([...work.tags, ...added])];
  mark({ tags: [...new Set([...markOf(work.place).tags, ...added])] });
}

function showRow() {
  const row = rows[work.place];
  const short = (label) => (classes ? label : String(Number(Number(label).toPrecision(7))));
  byId("place").textContent = `${work.place + 1} of ${rows.length}${work.marks[work.place] ? " ✓" : ""}`;
  byId("labels").className = row.mistake ? "mistake" : "";
  byId("kind").textContent = `Row ${row.row}: ${row.mistake ? "a mistake" : "check the label"}`;
  byId("given").textContent = short(row.given);
  byId("predicted").textContent = short(row.predicted);
  byId("correct").value = markOf(work.place).label;
  byId("cells").replaceChildren(
    ...row.cells.flatMap(({ name, text, picture }) => [
      element("dt", {}, name),
      element("dd", { dir: "auto" }, picture ? element("img", { src: picture, alt: name }) : "", text),
    ]),
  );
}

function showTally() {
  const read = Object.entries(work.marks);
  const mistakes = read.filter(([place]) => rows[place].mistake);
  const corrected = read.filter(([place, { label }]) => label !== "" && label !== rows[place].given);
  const buttons = work.tags.map((tag, place) => {
    const count = mistakes.filter(([, each]) => each.tags.includes(tag)).length;
    const button = element(
      "button",
      { onclick: () => toggle(tag) },
      element("kbd", {}, place < 9 ? place + 1 : ""),
      element("bdi", {}, tag),
      element("span", {}, `${count} · ${Math.round((100 * count) / (mistakes.length || 1))}%`),
    );
    button.setAttribute("aria-pressed", markOf(work.place).tags.includes(tag));
    return button;
  });
  byId("tags").replaceChildren(...buttons);
  Object.assign(byId("progress"), { max: rows.length, value: read.length });
  const end = read.length === rows.length ? " All done: press Export." : "";
  byId("tally").textContent = `Rows read: ${read.length}. Mistakes read: ${mistakes.length}. Labels corrected: ${corrected.length}.${end}`;
}

function show() {
  showRow();
  showTally();
}

// An apostrophe keeps a spreadsheet from running a cell as a formula. A signed number is harmless.
function csvCell(value) {
  const text = String(value);
  const runs = /^\s*[=+\-@＝＋－＠]|^[\t\r]/.test(text) && !/^[+-][\d.]+(e[+-]?\d+)?$/i.test(text);
  return `"${runs ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function exportWork() {
  const lines = rows.map(({ row, given, predicted }, place) => {
    const { tags, label } = markOf(place);
    return [row, given, predicted, tags.join(", "), label, work.marks[place] ? "yes" : "no"].map(csvCell).join(",");
  });
  const text = ["row,given,predicted,tags,correct_label,reviewed", ...lines, ""].join("\n");
  element("a", { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: "reviewed.csv" }).click();
}

const KEYS = {
  Enter: finishRow,
  ArrowRight: () => move(1),
  ArrowLeft: () => move(-1),
  t: () => byId("tag").focus(),
  c: () => byId("correct").focus(),
  m: () => mark({ label: rows[work.place].predicted }),
  u: clearRow,
  e: exportWork,
};

function onKey(event) {
  const { key: pressed, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input, select")) {
    if (pressed === "Escape" || (pressed === "Enter" && target.id === "correct")) {
      event.preventDefault();
      target.blur();
    }
    return;
  }
  if (pressed === "Enter" && target.matches("button")) return;
  const tag = /^[1-9]$/.test(pressed) && work.tags[pressed - 1];
  const action = tag ? () => toggle(tag) : KEYS[pressed];
  if (!action) return;
  event.preventDefault();
  // A key that is held down would mark rows that nobody read.
  if (!event.repeat || pressed.startsWith("Arrow")) action();
}

if (classes) byId("correct").append(new Option("The label is right", ""), ...classes.map((name) => new Option(name, name)));
byId("correct").onchange = (event) => mark({ label: event.target.value });
byId("adding").onsubmit = addTags;
byId("back").onclick = () => move(-1);
byId("next").onclick = finishRow;
byId("export").onclick = exportWork;
addEventListener("keydown", onKey);
// After a click with the mouse, Enter goes on to the next row instead of pressing that button again.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
// The same page in another tab must not write over this one's work.
addEventListener("storage", (event) => {
  if (event.key !== key || !event.newValue) return;
  work = { ...JSON.parse(event.newValue), place: work.place };
  show();
});
withStorage((storage) => {
  work = JSON.parse(storage.getItem(key)) ?? work;
  work.tags = [...new Set([...work.tags, ...tags])];
});
show();
