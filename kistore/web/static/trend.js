// Narrowing a dashboard, and picking a point of a chart. Both pages read well without it.
"use strict";

for (const box of document.querySelectorAll("#narrow")) {
  const cards = [...document.querySelectorAll(".cards li")];
  box.hidden = false;
  box.addEventListener("input", () => {
    const words = box.value.toLowerCase().split(/\s+/);
    for (const card of cards) card.hidden = !words.every((word) => card.textContent.toLowerCase().includes(word));
    const shown = cards.filter((card) => !card.hidden).length;
    document.getElementById("narrowed").textContent = `${shown} of ${cards.length} benchmarks.`;
  });
}

// The table of revisions has each point's text and links, newest first.
const rows = [...document.querySelectorAll("#points tr")].reverse();

for (const figure of document.querySelectorAll(".over-revisions")) {
  const chart = figure.querySelector("svg");
  const dots = [...chart.querySelectorAll("circle")];
  const readout = figure.querySelector(".point");
  let picked = dots.length - 1;
  let isHeld = false;

  function pick(number) {
    dots[picked].classList.remove("picked");
    picked = Math.max(0, Math.min(dots.length - 1, number));
    dots[picked].classList.add("picked");
    const [revision, date, value] = rows[Number(figure.dataset.first) + picked].cells;
    const links = [[value, "Open the run"], [revision, "Open the commit"]].flatMap(([cell, textContent]) =>
      [...cell.querySelectorAll("a")].map((link) => Object.assign(link.cloneNode(), { textContent, className: "button" })));
    const said = `${value.textContent} at ${revision.textContent}, ${date.textContent}`;
    readout.replaceChildren(Object.assign(document.createElement("strong"), { textContent: said }), ...links);
  }

  // Nearest on the page, with height counting for less, so that a spike is easy to hit.
  function nearest({ clientX, clientY }) {
    const { left, top } = chart.getBoundingClientRect();
    const away = dots.map(({ cx, cy }) => Math.hypot(left + cx.baseVal.value - clientX, (top + cy.baseVal.value - clientY) / 20));
    return away.reduce((best, distance, number) => (distance < away[best] ? number : best), 0);
  }

  // A click holds the point, so that the pointer can travel to its links.
  chart.addEventListener("pointermove", (event) => isHeld || pick(nearest(event)));
  chart.addEventListener("click", (event) => { isHeld = true; pick(nearest(event)); });
  figure.addEventListener("pointerleave", () => { isHeld = false; });
  chart.tabIndex = 0;
  chart.addEventListener("keydown", (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (move) { event.preventDefault(); pick(picked + move); }
  });
  readout.hidden = false;
  pick(picked);
}
document.querySelector(".over-revisions figcaption")?.append(" Tap or click a point for its commit and its run.");
