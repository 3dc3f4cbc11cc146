"use strict";
// Every page works without this. It keeps the parts marked data-live up to date.
const search = document.getElementById("search");
let latest = 0;

function inUse(part) {
  const selection = getSelection();
  if (!selection.isCollapsed && part.contains(selection.anchorNode)) return true;
  return [...part.querySelectorAll("input:not([type=hidden])")].some((input) => input.value || input === document.activeElement);
}

function update(part, fresh) {
  part.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
  if (part.innerHTML === fresh.innerHTML) return;
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const atEnd = part.scrollTop + part.clientHeight >= part.scrollHeight - 4;
  const scrolled = [...part.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll(".scroll").forEach((box, i) => (box.scrollLeft = scrolled[i] ?? 0));
  if (atEnd) part.scrollTop = part.scrollHeight;
  if (focused && focused !== part) {
    const same = (other) => other.id === focused.id && other.href === focused.href;
    [...part.querySelectorAll(focused.localName)].find(same)?.focus({ preventScroll: true });
  }
}

async function refresh() {
  const mine = ++latest;
  let answered = false;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
    if (reply.status === 401) return location.reload();
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (mine !== latest) return;
    answered = reply.ok;
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      if (fresh && !inUse(part)) update(part, fresh);
    }
  } catch {
    // The notice below says so.
  }
  document.getElementById("stale").hidden = answered;
}

async function keepFresh() {
  for (let took = 0; document.querySelector("[data-live]"); ) {
    await new Promise((resume) => setTimeout(resume, Math.max(1500, 10 * took)));
    const began = performance.now();
    if (!document.hidden) await refresh();
    took = Math.min(performance.now() - began, 1000);
  }
}

let typing;
search?.addEventListener("input", () => {
  const address = new URL(location.href);
  address.searchParams.set("q", search.value);
  address.searchParams.delete("page");
  history.replaceState(null, "", address);
  clearTimeout(typing);
  typing = setTimeout(refresh, 150);
});

addEventListener("keydown", (event) => {
  if (event.key === "/" && search && event.target.localName !== "input") {
    event.preventDefault();
    search.focus();
  }
});

addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

keepFresh();
