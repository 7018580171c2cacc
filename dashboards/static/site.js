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

// "Select all" and the rows' boxes follow each other. Without a script, the server reads "all" by itself.
document.addEventListener("change", ({ target }) => {
  const form = target.closest("#triage");
  if (!form || target.type !== "checkbox") return;
  const all = form.querySelector("[name=all]");
  const rows = [...form.querySelectorAll("[name=findings]")];
  if (target === all) for (const row of rows) row.checked = all.checked;
  all.checked = rows.every((row) => row.checked);
  all.indeterminate = !all.checked && rows.some((row) => row.checked);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[name=q]");
  if (event.key !== "/" || !search || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});

// A page that refreshes itself must not look current once it cannot, and says why it cannot.
document.addEventListener("htmx:afterRequest", ({ detail: { successful, target, xhr } }) => {
  const refusal = new DOMParser().parseFromString(successful ? "" : xhr.responseText, "text/html");
  const reason = refusal.getElementById("reason")?.textContent;
  const shown = successful ? "" : xhr.status === 401 ? "signed-out" : reason ? "refused" : "offline";
  if (reason) document.querySelector("#refused span").textContent = reason;
  for (const notice of document.querySelectorAll("#troubles > *")) notice.hidden = notice.id !== shown;
  target.classList.toggle("stale", !successful);
});

document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden) event.preventDefault();
});

const statesIn = (element) => [...(element?.querySelectorAll(".badge") ?? [])].map((badge) => badge.textContent).join();
const controlsIn = (element) => [...element.querySelectorAll("a, button")];
const sameControl = (one, other) => one.href === other.href && one.value === other.value && one.textContent === other.textContent;

// A refresh would take a selection away from the reader, so it waits unless a state has changed.
// The keyboard keeps its place, on the same link or button if that is still there.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { target } = detail;
  const fresh = new DOMParser().parseFromString(detail.serverResponse, "text/html").getElementById(target.id);
  const selection = getSelection();
  const selecting = !selection.isCollapsed && target.contains(selection.anchorNode);
  if (selecting && statesIn(fresh) === statesIn(target)) detail.shouldSwap = false;
  if (!detail.shouldSwap) return;

  const focused = target.querySelector(":focus-visible");
  const scrolled = [...target.querySelectorAll(".scroll")].map((table) => table.scrollLeft);
  const twins = focused ? controlsIn(target).filter((control) => sameControl(control, focused)) : [];
  const restore = () => {
    const swapped = document.getElementById(target.id);
    swapped.querySelectorAll(".scroll").forEach((table, at) => (table.scrollLeft = scrolled[at] ?? 0));
    if (!focused) return;
    const again = controlsIn(swapped).filter((control) => sameControl(control, focused))[twins.indexOf(focused)];
    (again ?? document.getElementById("content")).focus({ preventScroll: true });
  };
  document.addEventListener("htmx:afterSwap", restore, { once: true });
});
