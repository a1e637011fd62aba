"use strict";

// The token leaves the address at once, so that it is not copied or bookmarked with it. The tab keeps it for a reload.
const token = location.hash.slice(1) || (history.state?.token ?? "");
history.replaceState({ token }, "", location.pathname);
// Opening another link in this tab changes only what follows "#".
addEventListener("hashchange", () => location.reload());

const LINK_EXPIRED = 410;
const on = (...listening) => document.addEventListener(...listening);
const said = () => document.getElementById("said");

function fail(textContent) {
  said().replaceChildren(Object.assign(document.createElement("p"), { className: "notice bad", textContent }));
}

// htmx sends the actions, and the browser itself the download.
on("htmx:configRequest", ({ detail }) => detail.formData.set("token", token));
on("formdata", ({ formData }) => formData.set("token", token), true);

on("htmx:beforeSwap", ({ detail }) => {
  const { status, responseText } = detail.xhr;
  if (status === LINK_EXPIRED) Object.assign(detail, { shouldSwap: true, isError: false });
  else if (status >= 400) fail(new DOMParser().parseFromString(responseText, "text/html").body.textContent.trim());
});
on("htmx:sendError", () => fail("The server could not be reached. Check the connection and try again."));
on("htmx:timeout", () => fail("The server took too long to answer. Reload to see what was done."));

on("click", ({ target }) => {
  said().replaceChildren();
  const opener = target.closest("[data-open]");
  if (!opener) return;
  document.querySelectorAll("form[id]:not([hidden])").forEach((form) => (form.hidden = true));
  const form = document.getElementById(opener.dataset.open);
  form.hidden = false;
  form.querySelector("textarea, [type=reset]").focus();
});

on("reset", ({ target }) => {
  target.hidden = true;
  document.querySelector(`[data-open="${target.id}"]`).focus();
});
