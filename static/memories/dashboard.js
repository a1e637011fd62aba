"use strict";

// This runs before the page is drawn, so a chosen theme never flashes.
const root = document.documentElement;
root.dataset.theme = localStorage.getItem("jevmemory-theme") ?? "";

const TOAST_MS = 10000;
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const on = (...listening) => document.addEventListener(...listening);
const meta = (name) => one(`meta[name="${name}"]`).content;
const create = (tag, properties) => Object.assign(document.createElement(tag), properties);

function onClick(selector, listener) {
  on("click", ({ target }) => target.closest(selector) && listener(target.closest(selector)));
}

// Toasts and failures

// An offer to undo stays until it is taken, dismissed or replaced by another, and follows the tab from page to page.
const UNDO_KEY = "jevmemory-undo";
const UNDO_MS = 600000;

function toast({ message, undo, tone = "good", extra, at = Date.now() }) {
  const shelf = one("#toasts");
  const isOffer = Boolean(undo?.startsWith("/"));
  const box = create("div", { className: `toast ${tone}`, role: tone === "bad" ? "alert" : null });
  const close = create("button", { className: "quiet", textContent: "✕", ariaLabel: "Dismiss" });
  close.onclick = isOffer ? withdrawOffer : () => box.remove();
  box.append(create("span", { textContent: message }), isOffer ? undoButton(undo) : (extra ?? ""), close);
  all(isOffer ? ".toast" : ".toast:not([data-offer])", shelf).forEach((older) => older.remove());
  shelf.append(box);
  // Shown again, so that it lies above any open dialog.
  shelf.hidePopover();
  shelf.showPopover();
  if (isOffer) {
    box.dataset.offer = undo.split("?")[0];
    sessionStorage.setItem(UNDO_KEY, JSON.stringify({ message, undo, at }));
  } else if (tone === "good") setTimeout(close.onclick, TOAST_MS);
  return box;
}

function undoButton(url) {
  const button = create("button", { textContent: "Undo" });
  button.dataset.key = "z";
  button.onclick = () => htmx.ajax("POST", url, { source: one("#toasts"), swap: "none" });
  return button;
}

function withdrawOffer() {
  one("[data-offer]")?.remove();
  sessionStorage.removeItem(UNDO_KEY);
}

const fail = (message, extra) => toast({ message, tone: "bad", extra });

on("toast", ({ detail }) => toast(detail));
on("DOMContentLoaded", () => {
  const offer = JSON.parse(sessionStorage.getItem(UNDO_KEY));
  if (!one("#toasts")) return withdrawOffer();
  if (offer && Date.now() - offer.at < UNDO_MS) toast(offer);
  all("#toasts template").forEach(({ dataset }) => toast(dataset));
});
on("htmx:beforeRequest", ({ detail }) => detail.requestConfig.path.startsWith(one("[data-offer]")?.dataset.offer) && withdrawOffer());
// The second click of a double-click would act again, or on the row that has moved under the pointer.
on("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")?.closest("[hx-post], .toast")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);
on("htmx:configRequest", ({ detail: { headers, verb, formData } }) => {
  headers["X-CSRFToken"] = meta("csrf-token");
  // Empty filters would only clutter the address.
  if (verb === "get") [...formData].forEach(([name, value]) => value || formData.delete(name));
});
// A failure's message stays until the person tries something else. Polling and refreshing are GETs.
on("htmx:beforeRequest", ({ detail }) => detail.requestConfig.verb === "post" && one(".toast.bad")?.remove());
on("htmx:sendError", () => fail("The server could not be reached. Check the connection and try again.").classList.add("offline"));
on("htmx:beforeOnLoad", () => one(".toast.offline")?.remove());
addEventListener("online", () => one(".toast.offline")?.remove());
on("htmx:timeout", () => fail("The server took too long to answer. Reload to see what was done."));
on("htmx:responseError", ({ detail: { xhr } }) => {
  const isNamed = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain") && xhr.responseText;
  const href = `${meta("login-url")}?next=${encodeURIComponent(location.pathname + location.search)}`;
  const login = xhr.status === 401 ? create("a", { className: "button", textContent: "Log in", href }) : null;
  if (login) one("dialog[open]")?.close();
  fail(isNamed ? xhr.responseText : `The request failed (${xhr.status}). Reload the page and try again.`, login);
});

// Dialogs, menus and small controls

// At phone width the sections scroll sideways.
on("DOMContentLoaded", () => one(".sidebar")?.scrollTo({ left: one(".sidebar [aria-current]").offsetLeft - 120 }));

// `data-confirm-with` names an element whose text shows what the question is about.
on("htmx:confirm", (event) => {
  const { question, elt, issueRequest } = event.detail;
  if (!question) return;
  event.preventDefault();
  const dialog = one("#confirm");
  one("#question").textContent = question;
  one("#subject").textContent = document.getElementById(elt.dataset.confirmWith)?.textContent;
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "yes" && issueRequest(true);
  dialog.showModal();
});

on("htmx:afterRequest", ({ detail: { elt, xhr } }) => xhr.status === 204 && elt.closest("dialog")?.close());
on("click", ({ target }) => all(".menu[open]").forEach((menu) => (menu.open = menu.contains(target))));
on("toggle", ({ target }) => target.matches(".menu[open]") && one("input, a", target).focus(), true);

// A secret that is shown once leaves the page when its dialog closes.
on("htmx:afterSwap", () => {
  const dialog = one("dialog[data-once]:not([open])");
  if (!dialog) return;
  one("dialog[open]")?.close();
  dialog.onclose = () => dialog.remove();
  dialog.showModal();
});

onClick("[data-open]", ({ dataset }) => one(`#${dataset.open}`).showModal());
// A dialog starts afresh each time, and so does a form once its fact is stored, but for `data-sticky` fields.
on("close", ({ target }) => {
  if (!target.matches("[data-fresh]")) return;
  one("form", target).reset();
  one("[role=status]", target)?.replaceChildren();
}, true);
on("stored", ({ target: form }) => {
  const sticky = all("[data-sticky]", form).map((field) => [field, field.value]);
  form.reset();
  sticky.forEach(([field, value]) => (field.value = value));
});

// A `data-kept` form is filled in again after Back or a reload, and its `load` trigger then runs it.
on("htmx:beforeRequest", ({ detail: { elt } }) => {
  const form = elt.closest("[data-kept]");
  const typed = form && all("input:not([type=hidden]), textarea", form).map(({ value, checked }) => ({ value, checked }));
  if (form) history.replaceState({ typed }, "");
});
on("DOMContentLoaded", () => {
  const fields = all("[data-kept] :is(input:not([type=hidden]), textarea)");
  fields.forEach((field, at) => Object.assign(field, history.state?.typed?.[at]));
});

// Pressing the button must not clear the selection that it is about.
on("mousedown", (event) => event.target.closest("[data-keep]") && event.preventDefault());
onClick("[data-keep]", (button) => {
  const [said, selection, { elements }] = [one("[data-said]", button.closest("li")), getSelection(), one("#keep form")];
  const selected = selection.rangeCount ? selection.getRangeAt(0).toString().trim() : "";
  const isInside = selected && selection.containsNode(said, true) && said.textContent.includes(selected);
  elements.position.value = button.dataset.keep;
  elements.words.value = isInside ? selected : said.textContent;
  one("#keep").showModal();
});

onClick("[data-close]", (button) => button.closest("dialog").close());

onClick("[data-copy]", async ({ dataset }) => {
  const source = one(`#${dataset.copy}`);
  try {
    await navigator.clipboard.writeText(source.textContent);
    toast({ message: "Copied." });
  } catch {
    // Browsers offer the clipboard only over HTTPS and on loopback.
    getSelection().selectAllChildren(source);
    toast({ message: "Selected. Press Ctrl+C or ⌘C to copy it." });
  }
});

onClick("[data-theme-switch]", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("jevmemory-theme", root.dataset.theme);
});

// Sliders: `data-mirror` names a field that takes the same value, and `data-marker` a line on a chart.
// This listens in the capture phase, so that the field is current before htmx sends it.
on("input", ({ target: { dataset, value } }) => {
  if (dataset.mirror) one(`#${dataset.mirror}`).value = value;
  if (!dataset.marker) return;
  one(`#${dataset.marker}`).setAttribute("x", `${value * 100}%`);
  one(`#${dataset.marker} text`).textContent = `threshold ${value}`;
}, true);

// Ticked rows

on("change", ({ target }) => {
  const form = target.closest("[data-ticks]");
  if (!form) return;
  const boxes = all("[data-tick]", form);
  const everything = one("[data-everything]", form);
  if (target.matches("[data-tick-all]") || (target === everything && target.checked)) {
    boxes.forEach((box) => (box.checked = target.checked));
  }
  const ticked = boxes.filter((box) => box.checked).length;
  one("[data-tick-all]", form).checked = ticked === boxes.length;
  if (everything && ticked < boxes.length) everything.checked = false;
  one("[data-ticked]", form).textContent = everything?.checked ? everything.dataset.everything : ticked;
});

// Keyboard

const TYPED_IN = "textarea, select, input:not([type=checkbox], [type=radio], [type=range])";
let isGoing = false; // `g` was the last key, so the next one names a section
let rowPlace = -1;

function moveBy(step) {
  const rows = all("[data-row]");
  const at = rows.indexOf(document.activeElement.closest("[data-row]"));
  rows[Math.max(0, Math.min(rows.length - 1, at + step))]?.focus();
}

function controlFor(key) {
  const row = document.activeElement.closest("[data-row]");
  const controls = all("[data-key]").filter((control) => control.dataset.key === key && !control.disabled);
  const inBulk = controls.filter((control) => control.closest(".bulk"));
  const states = all("#rows [data-row]:has([data-tick]:checked)").map(({ dataset }) => dataset.state);
  // While rows are ticked, an action is about them, and never about the row that happens to have the focus.
  if (states.length && inBulk.length) return inBulk.find(({ dataset }) => states.includes(dataset.for)) ?? inBulk[0];
  const own = controls.find((control) => row?.contains(control) && !(states.length && control.closest(".tools")));
  return own ?? controls.find((control) => !control.closest("[data-row], .bulk"));
}

on("keydown", (event) => {
  const { key, target } = event;
  const menu = one(".menu[open]");
  if (key === "Escape" && menu) {
    menu.open = false;
    return one("summary", menu).focus();
  }
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) return target.form?.requestSubmit();
  if (event.ctrlKey || event.metaKey || event.altKey || key === "Shift" || one("dialog[open]")) return;
  // A field keeps the focus for a moment after its dialog closes.
  if (target.matches(TYPED_IN) && !target.closest("dialog")) {
    if (key !== "Escape") return;
    event.preventDefault();
    return target.blur();
  }
  if (key === "Enter" && !target.matches("[data-row]")) return;

  const control = isGoing ? all("[data-go]").find((link) => link.dataset.go === key) : controlFor(key);
  if (!isGoing && (key === "j" || key === "k")) moveBy(key === "j" ? 1 : -1);
  isGoing = !isGoing && key === "g";
  // A held key must not settle case after case.
  if (!control || event.repeat) return;
  event.preventDefault();
  if (control.matches("textarea, [type=search]")) control.focus();
  else control.click();
});

// When the focused row leaves the list, the one that takes its place gets the focus.
on("htmx:beforeSwap", () => (rowPlace = all("[data-row]").indexOf(document.activeElement.closest("[data-row]"))));
on("htmx:afterSwap", () => {
  const rows = all("[data-row]");
  if (rowPlace >= 0 && document.activeElement === document.body) rows[Math.min(rowPlace, rows.length - 1)]?.focus();
});
