// Search and comparison for a static site, which has no server to ask. Text is never markup here.
"use strict";

const PAGE = 100;
const asked = new URLSearchParams(location.search);
const say = (text) => (document.getElementById("status").textContent = text);
const load = async (path) => (await fetch(`../${path}`)).json();
const squeezed = (text) => String(text).normalize("NFKC").toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "");

function element(tag, content, properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[content].flat());
  return made;
}

const RELATIONS = {
  "=": (a, b) => a === b, "!=": (a, b) => a !== b, "<": (a, b) => a < b,
  "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b,
};

// Each way that a filter compares: from the typed value to a test of a stored one.
const pieces = (text) => ` ${(text.toLowerCase().match(/\d+|\p{L}+/gu) ?? []).join(" ")} `;
const numbers = (text) => (text.match(/\d+/g) ?? []).map(Number);
const COMPARED = {
  text: (value, { spellings, ending }) => {
    const wanted = Object.hasOwn(spellings, value) ? spellings[value] : value;
    return (found) => found.startsWith(wanted) && new RegExp(`^(?:${ending})$`).test(found.slice(wanted.length));
  },
  squeezed: (value) => (found) => squeezed(found) === squeezed(value),
  pieces: (value) => (found) => pieces(found).includes(pieces(value)),
  shape: (value) => (found) => `${numbers(found)}` === `${numbers(value)}`,
  version: (value) => (found) => numbers(value).every((part, n) => part === (numbers(found)[n] ?? 0)),
};

// A term as a test on the facets of one part.
function test(term, index) {
  const has = (field, holds) => (facets) => (facets[field] ?? []).some(holds);
  const either = (...tests) => (facets) => tests.some((one) => one(facets));
  const filter = (name, text) => has(name, COMPARED[index.filters[name].compared](text, index.filters[name]));
  const [, axis, relation, number] = term.match(/^([a-z]\w*)(>=|<=|!=|[=<>])(-?\d+)$/) ?? [];
  if (axis) {
    const holds = (found) => RELATIONS[relation](found, Number(number));
    return either(has(`axis ${axis}`, holds), has(`axis ${axis}_size`, holds));
  }
  const [, field, value] = term.replaceAll('"', "").match(/^([a-z]+):([^/:].*)$/) ?? [];
  if (!field || term.startsWith('"')) {
    const word = term.replace(/^"(.*)"$/, "$1");
    const contains = (found) => found.toLowerCase().includes(word);
    return either(has("word", contains), has("gpu", contains), filter("dtype", word));
  }
  const name = Object.hasOwn(index.otherNames, field) ? index.otherNames[field] : field;
  if (Object.hasOwn(index.filters, name)) return filter(name, value);
  throw new Error(`There is no filter "${field}" here. Try: ${Object.keys(index.filters).join(", ")}.`);
}

function search(index, query) {
  const tests = (query.normalize("NFKC").toLowerCase().match(/(?:\w+:)?"[^"]+"|\S+/g) ?? []).map((term) => test(term, index));
  const found = index.runs.filter((run) => tests.every((holds) => holds(run.own) || run.parts.some((key) => holds(index.parts[key] ?? {}))));
  say(`${found.length.toLocaleString("en")} ${found.length === 1 ? "run" : "runs"}.`);
  const operations = [...new Set(found.map((run) => run.operation))].filter((hex) => hex in index.operations);
  document.getElementById("operations").append(...operations.slice(0, 8).map((hex) =>
    element("li", element("a", index.operations[hex], { className: "button", href: `../operations/${hex}/` }))));
  const more = document.getElementById("more");
  const classes = ["", "wide", "number", "number", "wide"];
  more.onclick = () => {
    for (const { hex, cells } of found.splice(0, PAGE)) {
      const link = element("a", cells[0], { href: `../runs/${hex}/` });
      const contents = [[link, element("br", []), element("span", cells[1], { className: "muted" })], ...cells.slice(2)];
      document.getElementById("runs").append(element("tr", contents.map((cell, n) => element("td", cell, { className: classes[n] }))));
    }
    more.hidden = !found.length;
  };
  more.onclick();
}

function* differing(path, values) {
  if (new Set(values.map((value) => canonical(value ?? null))).size < 2) return;
  const isNested = (value) => value && typeof value === "object" && (!Array.isArray(value) || typeof value[0] === "object");
  if (!values.every((value) => value == null || isNested(value))) {
    yield [path, values.map((value) => (value == null ? "–" : typeof value === "string" ? value : JSON.stringify(value)))];
    return;
  }
  for (const key of [...new Set(values.flatMap((value) => Object.keys(value ?? {})))].sort()) {
    yield* differing(`${path}.${key}`, values.map((value) => value?.[key]));
  }
}

async function compare(index, query) {
  const refs = query.toLowerCase().split(/[\s,]+/).filter(Boolean);
  if (!refs.length) return;
  if (refs.length < 2 || refs.length > 8) throw new Error("Give the digests of 2 to 8 runs.");
  const rows = refs.map((ref) => {
    const digits = ref.match(/[0-9a-f]{6,}/g)?.pop();
    const found = index.runs.filter((run) => digits && run.hex.startsWith(digits));
    if (found.length !== 1) throw new Error(`"${ref}" is not the digest of exactly one run.`);
    return found[0];
  });
  const runs = await Promise.all(rows.map((row) => load(`runs/${row.hex}.json`)));
  const differences = ["operation", "workload", "protocol", "environment"].flatMap((role) => {
    const isWhole = runs.every((run) => run.parts[role]?.spec);
    if (role === "operation" && !runs.every((run) => run.parts[role])) return [];
    return [...differing(role, runs.map((run) => run.parts[role][isWhole ? "spec" : "digest"]))];
  });
  differences.push(...differing("metric", runs.map(({ primary: p }) => p && `${p.metric}:${p.statistic}:${p.unit}`)));
  say(differences.length ? "Not comparable: they differ in these fields." : "Comparable: the same workload, protocol, environment and metric.");
  const first = runs[0];
  const ratio = (run) => {
    if (differences.length || !run.rank || !first.rank || !(run.primary.value > 0 && first.primary.value > 0)) return "–";
    const quotient = first.primary.value / run.primary.value;
    return `${(run.primary.direction === "lower" ? quotient : 1 / quotient).toFixed(2)}×`;
  };
  const table = [
    ["run", runs.map((run, n) => element("a", run.title, { href: `../runs/${rows[n].hex}/` }))],
    ["value", rows.map((row) => row.cells[3])],
    ["times better than the first", runs.map(ratio)],
    ...differences,
  ];
  document.getElementById("comparison").append(...table.map(([label, cells]) =>
    element("tr", [element("th", label, { scope: "row" }), ...cells.map((cell) => element("td", cell))])));
}

const input = document.querySelector("form input");
input.value = asked.get(input.name) ?? "";
load("search.json")
  .then((index) => (input.name === "q" ? search : compare)(index, input.value))
  .catch((error) => say(error.message));
