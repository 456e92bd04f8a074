// What a record's page gains from a script. It reads well without one.
"use strict";

// RFC 8785: JavaScript's own spelling of numbers and strings, with keys sorted.
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const fields = Object.keys(value).sort().map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`);
  return `{${fields.join(",")}}`;
}

async function verify(expected) {
  if (!crypto.subtle) return ["warn", "This browser computes digests only on https pages."];
  const shown = JSON.parse(document.getElementById("manifest").textContent);
  const { metadata, ...manifest } = shown.run ?? shown;
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(canonical(manifest)));
  const hex = Array.from(new Uint8Array(hash), (byte) => byte.toString(16).padStart(2, "0")).join("");
  return `sha256:${hex}` === expected
    ? ["good", `Digest matches. Your browser hashed the manifest on this page to sha256:${hex}`]
    : ["bad", `Digest differs: the manifest on this page hashes to sha256:${hex}`];
}

for (const button of document.querySelectorAll("#verify")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const verdict = document.getElementById("verdict");
    [verdict.className, verdict.textContent] = await verify(button.dataset.digest);
  });
}

for (const citation of document.querySelectorAll(".citation")) {
  // A static page was built on another day, and perhaps without knowing its own address.
  const { accessed, page, linked } = citation.dataset;
  const today = new Date().toISOString().slice(0, 10);
  let text = linked ?? citation.textContent;
  for (const before of ["Accessed ", "urldate = {"]) text = text.replaceAll(before + accessed, before + today);
  citation.textContent = page ? text.replaceAll(page, () => new URL(".", location).href) : text;

  const button = citation.nextElementSibling;
  button.hidden = false;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(citation.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(citation);
      button.textContent = "Selected: copy it now";
    }
  });
}
