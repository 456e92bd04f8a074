// A diff of any two revisions on a static site. It gives no verdicts: those rules are Python's.
"use strict";

{
  const asked = new URLSearchParams(location.search);
  const form = document.querySelector("form");
  const say = (text) => (document.getElementById("status").textContent = text);
  const make = (tag, content, properties) => {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(content);
    return made;
  };
  const remark = (text) => document.getElementById("remarks").append(make("p", text, { className: "alert" }));
  const percent = (change) => Math.abs(change).toLocaleString("en", { style: "percent", minimumFractionDigits: 1 });

  function numberOf(word, revisions) {
    const exact = revisions.findIndex((spellings) => spellings[0] === word);
    if (exact >= 0) return exact;
    const digits = word.toLowerCase().match(/^[0-9a-f]{4,}$/)?.[0];
    const isCommit = (name) => digits && /^[0-9a-f]{7,}$/.test(name) && (name.startsWith(digits) || digits.startsWith(name));
    const found = revisions.filter(([name, brief]) => brief === word || isCommit(name));
    if (found.length !== 1) throw new Error(`"${word}" names ${found.length ? "several revisions" : "no measured revision"} of this project.`);
    return revisions.indexOf(found[0]);
  }

  function compared(benchmark, sides) {
    const [[before, beforeText], [after, afterText]] = sides.map((side) => benchmark.at[side]);
    const sign = benchmark.direction === "lower" ? 1 : -1;
    const hasFailed = before === null || after === null;
    const change = hasFailed ? NaN : before === after ? 0 : (sign * (after - before)) / Math.abs(before);
    const said = hasFailed ? "" : !Number.isFinite(change) ? "no ratio" : change ? `${percent(change)} ${change > 0 ? "worse" : "better"}` : "level";
    const gain = before > 0 && after > 0 ? sign * Math.log(before / after) : null;
    return { ...benchmark, cells: [beforeText, afterText, said], gain, order: Number.isNaN(change) ? Infinity : change };
  }

  function show({ revisions, benchmarks }, words) {
    const sides = words.map((word) => numberOf(word, revisions));
    if (sides[0] === sides[1]) throw new Error("Those are one revision.");
    const names = sides.map((side) => revisions[side][1]);
    document.querySelector("h1").textContent = names.join(" → ");
    const rows = benchmarks.filter(({ at }) => sides.every((side) => at[side])).map((one) => compared(one, sides));
    for (const row of rows.sort((a, b) => b.order - a.order || 0)) {
      const line = make("tr", make("td", row.page ? make("a", row.title, { href: `../${row.page}` }) : row.title));
      line.append(...row.cells.map((cell) => make("td", cell, { className: "number" })));
      document.querySelector("#diff tbody").append(line);
    }
    document.getElementById("diff").hidden = !rows.length;
    const gains = rows.map((row) => row.gain).filter((gain) => gain !== null);
    const mean = gains.reduce((sum, gain) => sum + gain, 0) / gains.length;
    const ratio = Math.exp(Math.abs(mean)).toFixed(2);
    const overall = ratio === "1.00" ? "Level" : `${ratio}× ${mean > 0 ? "better" : "worse"}`;
    say(gains.length ? `${overall} overall (geometric mean of ${gains.length}).` : rows.length ? "No row has a ratio." : "Nothing to compare.");
    sides.forEach((side, n) => {
      const alone = benchmarks.filter(({ at }) => at[side] && !at[sides[1 - n]]).map(({ title }) => title);
      if (alone.length) remark(`Only in ${names[n]}: ${alone.join("; ")}.`);
    });
    remark("These are the values as measured. A static site cannot tell a change from noise for this pair: kistore diff and kistore serve can.");
  }

  async function fill() {
    const words = ["old", "new"].map((name) => (form.elements[name].value = asked.get(name)?.trim() ?? ""));
    if (!words.every(Boolean)) return;
    const projects = [...form.querySelectorAll("[data-values]")];
    const project = projects.find(({ value }) => value === asked.get("project")) ?? (!asked.get("project") && projects.length === 1 && projects[0]);
    if (!project) throw new Error("Choose a project that has a history here.");
    project.selected = true;
    say("Loading…");
    const response = await fetch(project.dataset.values).catch(() => null);
    if (!response?.ok) throw new Error("This project's values could not be loaded. Reload the page to try again.");
    show(await response.json(), words);
  }

  fill().catch((error) => say(error.message));
}
