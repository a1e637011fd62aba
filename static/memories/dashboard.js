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

function toast({ message, undo, tone = "good", extra }) {
  const shelf = one("#toasts");
  const box = create("div", { className: `toast ${tone}`, role: tone === "bad" ? "alert" : null });
  const close = create("button", { className: "quiet", textContent: "✕", ariaLabel: "Dismiss" });
  close.onclick = () => box.remove();
  box.append(create("span", { textContent: message }), undo?.startsWith("/") ? undoButton(undo, box) : (extra ?? ""), close);
  shelf.replaceChildren(box);
  // Shown again, so that it lies above any open dialog.
  shelf.hidePopover();
  shelf.showPopover();
  if (tone === "good" && !undo) setTimeout(close.onclick, TOAST_MS);
}

function undoButton(url, box) {
  const button = create("button", { textContent: "Undo" });
  button.dataset.key = "z";
  button.onclick = () => {
    box.remove();
    htmx.ajax("POST", url, { source: one("#toasts"), swap: "none" });
  };
  return button;
}

const fail = (message, extra) => toast({ message, tone: "bad", extra });

on("toast", ({ detail }) => toast(detail));
on("DOMContentLoaded", () => all("#toasts template").forEach(({ dataset }) => toast(dataset)));
on("htmx:configRequest", ({ detail: { headers, verb, formData } }) => {
  headers["X-CSRFToken"] = meta("csrf-token");
  // Empty filters would only clutter the address.
  if (verb === "get") [...formData].forEach(([name, value]) => value || formData.delete(name));
});
// A failure's message stays until the person tries something else. Polling and refreshing are GETs.
on("htmx:beforeRequest", ({ detail }) => detail.requestConfig.verb === "post" && one(".toast.bad")?.remove());
on("htmx:sendError", () => fail("The server could not be reached. Check the connection and try again."));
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
  return controls.find((control) => row?.contains(control)) ?? controls.find((control) => !control.closest("[data-row]"));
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
