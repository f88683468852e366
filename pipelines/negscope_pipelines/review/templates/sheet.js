"use strict";
// The page's data, and the sheet as CSV. negscope_core/corpora/sheet_format.py defines the cells.

const data = JSON.parse(document.getElementById("data").textContent);
const FORMULA = new RegExp(data.formulaPattern);

function encodeCell(text) {
  return text.replace(/\r\n?|\n/g, data.lineBreakMark).replace(/\t/g, "  ").replace(/[\0-\x1f]/g, " ").replace(FORMULA, "'");
}

function decodeCell(cell) {
  return cell.replace(/^'/, "");
}

function normalizeName(text) {
  return (text.toLowerCase().match(/[\p{L}\p{N}]+|\?/gu) ?? []).join("_");
}

// `chars` is an array of code points, which offsets count.
function markContext(chars, [start, end], [before, after]) {
  const extract = (from, to) => chars.slice(Math.max(from, 0), to).join("").replace(/\[(?=\[)/g, "[ ");
  const mention = extract(start, end).replaceAll("[", "(").replaceAll("]", ")");
  return encodeCell(`${extract(start - before, start)}[[${mention}]]${extract(end, end + after)}`);
}

function formatSheet(rows) {
  const lines = rows.map((cells) => data.columns.map((name) => `"${cells[name].replaceAll('"', '""')}"`).join(","));
  return `\ufeff${[data.columns.join(","), ...lines].join("\r\n")}\r\n`;
}

function decodeBytes(buffer) {
  const isUtf16 = new Uint8Array(buffer)[0] === 0xff;
  try {
    return new TextDecoder(isUtf16 ? "utf-16le" : "utf-8", { fatal: true }).decode(buffer);
  } catch {
    return new TextDecoder("windows-1252").decode(buffer);
  }
}

// Returns an object for each row below the header, with its cells by column and its `rowNumber`.
function parseSheet(text) {
  const delimiter = /([,;\t]) *"?reviewed[ _]status/i.exec(text)?.[1];
  if (!delimiter) throw new Error("it has no column reviewed_status.");
  const cellPattern = new RegExp(`(?:"([^"]*(?:""[^"]*)*)"|([^${delimiter}\\r\\n]*))(${delimiter}|\\r\\n?|\\n|$)`, "g");
  const records = [[]];
  for (const [, quoted, plain, terminator] of text.matchAll(cellPattern)) {
    records.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).trim());
    if (terminator !== delimiter) records.push([]);
  }
  const headerIndex = records.findIndex((cells) => cells.map(normalizeName).includes("reviewed_status"));
  const header = records[headerIndex].map(normalizeName);
  return records.slice(headerIndex + 1).map((cells, index) => ({
    ...Object.fromEntries(data.columns.map((name) => [name, cells[header.indexOf(name)] ?? ""])),
    rowNumber: headerIndex + index + 2,
  }));
}
