// What pages gain from a script. Every link and form also works without one.

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Over plain HTTP, away from loopback, browsers offer only the older way.
  const field = Object.assign(document.createElement("textarea"), { value: text, className: "hidden-label" });
  document.body.append(field);
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  if (!copied) throw new Error("The browser refused");
}

async function textOf(button) {
  if (!button.dataset.copyUrl) return button.dataset.copy;
  const response = await fetch(button.dataset.copyUrl);
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy], [data-copy-url]");
  if (!button) return;
  const outcome = await textOf(button).then(copy).then(() => "Copied", () => "Failed");
  button.textContent = document.getElementById("announcer").textContent = outcome;
  setTimeout(() => (button.textContent = "Copy"), 2000);
});

// Leave empty filters out, so that a view's URL is short enough to share.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "get") return;
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[name=q]");
  if (event.key !== "/" || !search || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});

// A page that refreshes itself must not look current once it has lost the farm.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  document.getElementById("offline").hidden = Boolean(detail.successful);
});

document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden) event.preventDefault();
});

// A refresh would take the keyboard's place, or a selection, away from the reader.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const selection = getSelection();
  const selecting = !selection.isCollapsed && detail.target.contains(selection.anchorNode);
  if (selecting || detail.target.querySelector(":focus-visible")) detail.shouldSwap = false;
});
