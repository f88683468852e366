
// The review. Only the current note is in the DOM, and each decision has its own localStorage entry.
// An entry holds a status, the reviewer's comment and indexes: no note text and no note id.

const getElement = (id) => document.getElementById(id);
const STORAGE_PREFIX = `negscope:${document.body.dataset.storageId}:`;
const MISSED_ID = /^missed-(\d+)-(\d+)-(\d+)$/;
const MAX_MISSED_CHARS = 300;
const statusButtons = [...document.querySelectorAll("[data-status]")];
const statuses = statusButtons.map((button) => button.dataset.status);

const sheetItems = data.items.map(([passage, span, values]) => {
  const cells = Object.fromEntries(data.columns.map((name, index) => [name, values[index]]));
  return { id: cells.item, passage, span, cells };
});
const concepts = [...new Set(["", ...data.concepts, ...sheetItems.map((item) => item.cells.concept)].sort())];
const items = sheetItems.filter((item) => item.cells.status !== "note_continued"); // and missed findings
const decisions = new Map(); // by item id: {status, comment, isBlind, conceptIndex}
const undoStack = []; // {id, previous}: the item to show, and the decisions to restore by id
let currentIndex = 0;
let isBlind = false;
let hasUnstoredChanges = false;

const getStatus = (item) => decisions.get(item.id)?.status ?? "";
const getMention = (item) => decodeCell(item.cells.mention).replaceAll(data.lineBreakMark, " ");
const getChars = (item) => Array.from(data.passages[item.passage].text);
const findItem = (id) => items.findIndex((item) => item.id === id);

function showMessage(text) {
  getElement("message").textContent = text;
  getElement("message").hidden = !text;
}

function storeValue(key, value) {
  try {
    if (value === undefined) localStorage.removeItem(STORAGE_PREFIX + key);
    else localStorage.setItem(STORAGE_PREFIX + key, JSON.stringify(value));
  } catch {
    hasUnstoredChanges = true;
  }
}

function createMissedItem(id) {
  const [passage, start, end] = MISSED_ID.exec(id).slice(1).map(Number);
  const { id: noteId, key, sample } = sheetItems.find((item) => item.passage === passage).cells;
  const { offset } = data.passages[passage];
  const item = { id, passage, span: [start, end], isMissed: true };
  const chars = getChars(item);
  item.cells = {
    ...Object.fromEntries(data.columns.map((name) => [name, ""])),
    ...(offset === null ? {} : { start: String(offset + start), end: String(offset + end) }),
    item: id, id: noteId, key, sample,
    status: "not_matched",
    mention: encodeCell(chars.slice(start, end).join("")),
    excerpt: markContext(chars, item.span, data.contextSizes.excerpt),
    context: markContext(chars, item.span, data.contextSizes.context),
  };
  return item;
}

// A missed finding is an item for as long as it has an entry in `decisions`.
function setDecision(id, decision) {
  if (MISSED_ID.test(id) && Boolean(decision) !== decisions.has(id)) {
    const currentItem = items[currentIndex];
    if (decision) {
      const item = createMissedItem(id);
      const isInCurrentNote = currentItem.passage === item.passage;
      items.splice(isInCurrentNote ? currentIndex : items.findLastIndex((other) => other.passage === item.passage), 0, item);
    } else {
      items.splice(findItem(id), 1);
    }
    if (items.includes(currentItem)) currentIndex = items.indexOf(currentItem);
  }
  if (decision) decisions.set(id, decision);
  else decisions.delete(id);
}

// `changes` is an array of [id, decision or undefined].
function applyChanges(changes, isUndoable = true) {
  if (isUndoable) undoStack.push({ id: items[currentIndex].id, previous: changes.map(([id]) => [id, decisions.get(id)]) });
  for (const [id, decision] of changes) {
    setDecision(id, decision);
    storeValue(id, decision);
  }
}

function updateDecision(fields, isUndoable = true) {
  const { id } = items[currentIndex];
  applyChanges([[id, { ...decisions.get(id), ...fields }]], isUndoable);
}

function restoreEntry(storageKey, json) {
  if (!storageKey?.startsWith(STORAGE_PREFIX)) return;
  const key = storageKey.slice(STORAGE_PREFIX.length);
  if (key === "blind") isBlind = json === "true";
  else setDecision(key, JSON.parse(json) ?? undefined);
}

function renderNote(current) {
  const chars = getChars(current);
  const note = getElement("note");
  const marked = current.span ? [current] : items.filter((item) => item.passage === current.passage && item.span);
  const fragment = new DocumentFragment();
  let offset = 0;
  for (const [start, end] of marked.map((item) => item.span).sort((left, right) => left[0] - right[0])) {
    if (end <= offset) continue;
    const element = document.createElement(current.span ? "mark" : "u");
    element.textContent = chars.slice(Math.max(start, offset), end).join("");
    fragment.append(chars.slice(offset, start).join(""), element);
    offset = end;
  }
  fragment.append(chars.slice(offset).join(""));
  note.replaceChildren(fragment);
  note.classList.toggle("whole", !current.span);
  note.scrollTop = current.span ? note.querySelector("mark").offsetTop - 0.45 * note.clientHeight : 0;
}

function renderControls() {
  const item = items[currentIndex];
  const { cells, span, isMissed } = item;
  const status = getStatus(item);
  const decidedCount = items.filter(getStatus).length;
  const skippedCount = items.filter((other) => getStatus(other) === "skip").length;
  Object.assign(getElement("progress"), { max: items.length, value: decidedCount });
  getElement("progress-text").textContent = `${decidedCount} of ${items.length} done${skippedCount ? `, ${skippedCount} skipped` : ""}`;
  getElement("note-id").textContent = `Note ${decodeCell(cells.id)}`;
  const previous = items[findItem(undoStack.at(-1)?.id)];
  const echo = previous?.span && getStatus(previous) ? `Last: ${getMention(previous).slice(0, 40)} → ${getStatus(previous)} · ` : "";
  getElement("position").textContent = `${echo}Item ${currentIndex + 1}`;
  getElement("mention").textContent = span ? getMention(item) : "Any missed finding?";
  const details = [decodeCell(cells.concept), isBlind ? "" : cells.section].filter(Boolean).join(" · ");
  getElement("details").textContent = !span ? "Select its words in the note and press M." : isMissed ? "Missed finding: choose its concept and status." : details;
  getElement("missed-controls").hidden = !isMissed;
  getElement("concept").selectedIndex = decisions.get(item.id)?.conceptIndex ?? 0;
  Object.assign(getElement("accept"), { hidden: Boolean(isMissed), disabled: Boolean(span) && isBlind });
  getElement("accept-label").textContent = !span ? `No more findings${status === "done" ? " ✓" : ""}` : isBlind ? "Model: hidden" : `Accept ${cells.status}`;
  getElement("statuses").hidden = !span;
  getElement("concept-list").hidden = Boolean(span);
  for (const button of statusButtons) {
    button.ariaPressed = button.dataset.status === status;
    button.classList.toggle("predicted", !isBlind && button.dataset.status === cells.status);
  }
  getElement("skip").ariaPressed = status === "skip";
  getElement("blind").ariaPressed = isBlind;
  getElement("undo").disabled = !undoStack.length;
  getElement("comment").value = decisions.get(item.id)?.comment ?? "";
  if (hasUnstoredChanges) showMessage("This browser cannot store decisions. Save the sheet before you close the page.");
  else showMessage(decidedCount === items.length ? "Every item is done. Save the sheet, then run negscope evaluate on it." : "");
}

function showItem(index) {
  currentIndex = Math.min(Math.max(index, 0), items.length - 1);
  renderControls();
  renderNote(items[currentIndex]);
}

function showNextUndecided(firstIndex) {
  const index = items.findIndex((item, itemIndex) => itemIndex >= firstIndex && !getStatus(item));
  const wrappedIndex = index < 0 ? items.findIndex((item) => !getStatus(item)) : index;
  showItem(wrappedIndex < 0 ? firstIndex : wrappedIndex);
}

function recordStatus(status) {
  updateDecision({ status, isBlind });
  showNextUndecided(currentIndex + 1);
}

function undoChange() {
  const { id, previous } = undoStack.pop();
  applyChanges(previous, false);
  showItem(findItem(id));
}

function addMissedFinding() {
  const selection = getSelection();
  const range = selection.rangeCount ? selection.getRangeAt(0) : null;
  const selectedText = range && getElement("note").contains(range.commonAncestorContainer) ? range.toString() : "";
  if (!selectedText.trim() || selectedText.length > MAX_MISSED_CHARS) {
    return showMessage("Select the words of the missed finding in the note, then press M.");
  }
  const prefix = new Range();
  prefix.setStart(getElement("note"), 0);
  prefix.setEnd(range.startContainer, range.startOffset);
  const start = Array.from(prefix.toString()).length + selectedText.search(/\S/);
  const end = start + Array.from(selectedText.trim()).length;
  const { passage } = items[currentIndex];
  const isInside = (item) => item.passage === passage && item.span?.[0] <= start && end <= item.span[1];
  if (items.some(isInside)) return showMessage("Those words are already an item of this review.");
  const id = `missed-${passage}-${start}-${end}`;
  applyChanges([[id, {}]]);
  selection.removeAllRanges();
  showItem(findItem(id));
}

function saveSheet() {
  const rows = [...sheetItems, ...items.filter((item) => item.isMissed)].map((item) => {
    const decision = decisions.get(item.id) ?? {};
    return {
      ...item.cells,
      concept: item.isMissed ? concepts[decision.conceptIndex ?? 0] : item.cells.concept,
      reviewed_status: decision.status ?? "",
      comment: encodeCell(decision.comment ?? ""),
      blind: decision.isBlind ? "yes" : "",
    };
  });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([formatSheet(rows)], { type: "text/csv" }));
  link.download = `${data.name}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  hasUnstoredChanges = false;
  showMessage(`Downloaded ${link.download}. It holds patient text.`);
}

// Returns the item id for a finding that was typed in a spreadsheet, from the first occurrence of its words.
function locateTypedFinding(row) {
  const passage = sheetItems.find(({ cells }) => (row.key ? cells.key === row.key : cells.id === row.id))?.passage;
  const text = data.passages[passage]?.text ?? "";
  const words = decodeCell(row.mention);
  const index = words ? text.toLowerCase().indexOf(words.toLowerCase()) : -1;
  if (index < 0) throw new Error(`row ${row.rowNumber} names no words of a note in this review.`);
  const start = Array.from(text.slice(0, index)).length;
  return `missed-${passage}-${start}-${start + Array.from(words).length}`;
}

function parseDecisions(rows) {
  const itemsById = new Map(sheetItems.map((item) => [item.id, item]));
  return rows.flatMap((row) => {
    if (row.sample && row.sample !== sheetItems[0].cells.sample) throw new Error("it belongs to another sample.");
    if (!row.reviewed_status && !row.comment) return [];
    const item = itemsById.get(row.item);
    const isTyped = !MISSED_ID.test(row.item) && (!item || (!item.span && row.mention));
    if (item && !isTyped && row.key !== item.cells.key) throw new Error("it belongs to another sample.");
    const status = row.reviewed_status === "?" ? "skip" : normalizeName(row.reviewed_status);
    if (!["", "skip", ...(item && !isTyped && !item.span ? ["done"] : statuses)].includes(status)) {
      throw new Error(`row ${row.rowNumber} has an invalid reviewed_status.`);
    }
    const conceptIndex = Math.max(concepts.indexOf(row.concept), 0);
    const decision = { status, comment: decodeCell(row.comment), isBlind: row.blind === "yes", conceptIndex };
    return [[isTyped ? locateTypedFinding(row) : row.item, decision]];
  });
}

async function loadSheet(file) {
  try {
    const changes = parseDecisions(parseSheet(decodeBytes(await file.arrayBuffer())));
    applyChanges(changes);
    showNextUndecided(0);
    showMessage(`Loaded ${changes.length} decisions from ${file.name}.`);
  } catch (error) {
    showMessage(`${file.name} was not loaded: ${error.message}`);
  }
  getElement("file").value = "";
}

function handleKey(event) {
  const key = event.key.toLowerCase();
  const hasModifier = event.ctrlKey || event.metaKey;
  if (hasModifier && key === "s") {
    event.preventDefault();
    return saveSheet();
  }
  if (event.target.matches("input, select")) {
    if (key === "enter" || key === "escape") getElement("note").focus();
    return;
  }
  if (event.altKey || (hasModifier && key !== "z") || (key === "enter" && event.target.matches("button"))) return;
  const button = [...document.querySelectorAll("[data-key]")].find(({ dataset }) => [dataset.key, dataset.digit].includes(key));
  if (key !== "/" && !button?.offsetParent) return;
  event.preventDefault();
  if (key === "/") getElement("comment").focus();
  else if (!event.repeat || key.startsWith("arrow")) button.click(); // a held key must not label unread items
}

const actions = {
  accept: () => recordStatus(items[currentIndex].span ? items[currentIndex].cells.status : "done"),
  skip: () => recordStatus("skip"),
  undo: undoChange,
  previous: () => showItem(currentIndex - 1),
  next: () => showItem(currentIndex + 1),
  missed: addMissedFinding,
  save: saveSheet,
  load: () => getElement("file").click(),
  delete() {
    applyChanges([[items[currentIndex].id, undefined]]);
    showItem(currentIndex);
  },
  blind() {
    isBlind = !isBlind;
    storeValue("blind", isBlind);
    renderControls();
  },
  clear() {
    if (!confirm("Remove every decision on this sample from this browser? Saved sheets are not changed.")) return;
    applyChanges([...decisions.keys()].map((id) => [id, undefined]));
    showItem(0);
  },
};
for (const [id, action] of Object.entries(actions)) getElement(id).addEventListener("click", action);
for (const button of statusButtons) button.addEventListener("click", () => recordStatus(button.dataset.status));
// A clicked button takes neither the focus, which would capture Enter, nor the selection.
document.addEventListener("mousedown", (event) => {
  if (!event.target.closest("button")) return;
  event.preventDefault();
  if (document.activeElement.matches("input, select")) getElement("note").focus();
});
document.addEventListener("keydown", handleKey);
getElement("file").addEventListener("change", ({ target }) => target.files.length && loadSheet(target.files[0]));
getElement("comment").addEventListener("input", ({ target }) => updateDecision({ comment: target.value }, false));
getElement("concept-list").textContent = `Concepts:\n${concepts.slice(1).map(decodeCell).join("\n")}`;
getElement("concept").append(...concepts.map((concept) => new Option(decodeCell(concept) || "Another concept")));
getElement("concept").addEventListener("change", ({ target }) => {
  updateDecision({ conceptIndex: target.selectedIndex }, false);
  getElement("note").focus();
});
addEventListener("beforeunload", (event) => hasUnstoredChanges && event.preventDefault());
addEventListener("storage", ({ key, newValue }) => {
  restoreEntry(key, newValue); // from another tab
  showItem(currentIndex);
});

try {
  for (const [key, json] of Object.entries(localStorage)) restoreEntry(key, json);
} catch {
  hasUnstoredChanges = true;
}
showNextUndecided(0);
getElement("note").focus();
