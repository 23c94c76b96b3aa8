// Keeps a page up to date, and answers requests by key. Every page also works without this.

const PAUSE_MS = 1000;
// A key or a click that comes this soon was meant for what was on the screen before.
const TIME_TO_SEE_MS = 500;

/** @type {WeakMap<Element, number>} When each request that came later than the page was shown. */
const shownAt = new WeakMap();
/** @type {WeakMap<Element, string>} Each live region, as the server last sent it. */
const lastSent = new WeakMap();
const loadedAt = performance.now();
let version = "";

/** @param {ParentNode} root */
function showLocalTimes(root) {
  for (const element of root.querySelectorAll("time")) {
    const at = new Date(element.dateTime);
    const isToday = at.toDateString() === new Date().toDateString();
    element.textContent = at.toLocaleString([], {
      dateStyle: isToday ? undefined : "medium",
      timeStyle: "medium",
      hourCycle: "h23",
    });
  }
}

/**
 * New requests are added below, and answered ones stay, so that no button moves under the pointer.
 * @param {Element} list
 * @param {Document} fresh
 */
function mergeRequests(list, fresh) {
  for (const card of list.children) {
    card.classList.toggle("gone", !fresh.getElementById(card.id));
  }
  for (const card of fresh.querySelectorAll("#requests > article")) {
    if (!document.getElementById(card.id)) {
      shownAt.set(card, performance.now());
      list.append(card);
    }
  }
}

/** @returns {Promise<boolean>} Whether all of the page is now up to date. */
async function refresh() {
  const response = await fetch(location.href, { headers: { "x-refresh": "1" } });
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  showLocalTimes(fresh);
  const requests = document.getElementById("requests");
  if (requests) mergeRequests(requests, fresh);

  let isComplete = true;
  for (const region of document.querySelectorAll("[data-live]")) {
    const update = fresh.getElementById(region.id);
    if (!update || update.innerHTML === lastSent.get(region)) continue;
    if (region.querySelector(":focus, details[open]")) {
      isComplete = false;
      continue;
    }
    lastSent.set(region, update.innerHTML);
    region.replaceChildren(...update.childNodes);
  }
  return isComplete;
}

/** @param {number} count */
function showWaiting(count) {
  document.title = document.title.replace(/^(\(\d+\) )?/, count ? `(${count}) ` : "");
  const badge = document.getElementById("waiting");
  if (badge) Object.assign(badge, { textContent: String(count), hidden: !count });
}

async function keepUpToDate() {
  let isOffline = false;
  try {
    /** @type {{ waiting: number, version: string }} */
    const pulse = await (await fetch("pulse")).json();
    showWaiting(pulse.waiting);
    const isStale = pulse.version !== version || document.querySelector("[aria-busy]");
    if (isStale && !document.hidden && document.querySelector("[data-live]")) {
      version = (await refresh()) ? pulse.version : "";
    }
  } catch {
    isOffline = true;
  }
  document.getElementById("offline")?.toggleAttribute("hidden", !isOffline);
  setTimeout(keepUpToDate, PAUSE_MS);
}

document.addEventListener("keydown", (event) => {
  const focused = document.activeElement;
  const card = focused?.closest("article");
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (focused?.matches("input, select")) {
    if (event.key === "Escape") card?.focus();
    return;
  }
  const cards = [...document.querySelectorAll("article")];
  if (event.key === "j" || event.key === "k") {
    const step = event.key === "j" ? 1 : -1;
    cards[card ? cards.indexOf(card) + step : 0]?.focus();
    return;
  }
  const control = card?.querySelector(`.card:not(.gone) [data-key="${CSS.escape(event.key)}"]`);
  if (control instanceof HTMLButtonElement) control.click();
  if (control instanceof HTMLInputElement) control.focus();
  if (control) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const card = event.submitter?.closest("article");
  if (card && performance.now() - (shownAt.get(card) ?? loadedAt) < TIME_TO_SEE_MS) {
    event.preventDefault();
  }
});

showLocalTimes(document);
for (const region of document.querySelectorAll("[data-live]")) lastSent.set(region, region.innerHTML);
setTimeout(keepUpToDate, PAUSE_MS);
