// Keeps a page up to date, and answers requests in place and by key. Every page also works without this.

const PAUSE_MS = 1000;
// A console that is suspended takes connections, and answers none.
const PULSE_TIMEOUT_MS = 5000;
const PAGE_TIMEOUT_MS = 30_000;
// Time alone changes a page too, as when a budget's window moves on.
const LONGEST_UNREFRESHED_MS = 30_000;
// A key or a click that comes this soon was meant for what was on the screen before.
const TIME_TO_SEE_MS = 500;
const MOST_ANSWERED_CARDS = 3;

/** @type {WeakMap<Element, number>} When each request came, or last moved. */
const shownAt = new WeakMap();
/** @type {Map<string, string>} Each live region by its id, as the server last sent it. */
const lastSent = new Map();
const loadedAt = performance.now();
let refreshedAt = Date.now();
let version = "";

/** @param {string} text */
function parse(text) {
  const fresh = new DOMParser().parseFromString(text, "text/html");
  adorn(fresh);
  return fresh;
}

/**
 * Puts times into the reader's zone, and gives each cell its column's heading for a narrow screen.
 * @param {Document} page
 */
function adorn(page) {
  for (const element of page.querySelectorAll("time")) {
    const at = new Date(element.dateTime);
    const isToday = at.toDateString() === new Date().toDateString();
    element.textContent = at.toLocaleString([], {
      dateStyle: isToday ? undefined : "medium",
      timeStyle: "medium",
      hourCycle: "h23",
    });
  }
  for (const table of page.querySelectorAll("table")) {
    const headings = [...(table.tHead?.rows[0]?.cells ?? [])];
    for (const row of headings.length ? table.rows : []) {
      let column = 0;
      for (const cell of row.querySelectorAll("td")) {
        cell.dataset.heading = headings[column]?.textContent ?? "";
        column += cell.colSpan;
      }
    }
  }
}

/**
 * Makes a change after which no answer counts until the cards that it moved have been seen.
 * @param {() => void} change
 */
function moveCards(change) {
  const cards = [...document.querySelectorAll("article")];
  const before = cards.map((card) => card.offsetTop);
  change();
  cards.forEach((card, index) => card.offsetTop !== before[index] && shownAt.set(card, performance.now()));
}

/**
 * Cards that still wait are left alone, with whatever has been typed in them.
 * @param {Element} list
 * @param {Document} fresh
 */
function mergeRequests(list, fresh) {
  for (const card of list.children) {
    card.classList.toggle("gone", !fresh.getElementById(card.id));
  }
  const answered = [...list.querySelectorAll(".gone:not(:focus-within)")];
  for (const card of answered.slice(0, -MOST_ANSWERED_CARDS)) card.remove();
  for (const card of fresh.querySelectorAll("#requests > article")) {
    if (!document.getElementById(card.id)) {
      shownAt.set(card, performance.now());
      list.append(card);
    }
  }
}

/**
 * @param {Element} region
 * @param {Element} update
 * @returns {boolean} Whether it is now up to date. It is not while the reader is busy with it.
 */
function replaceRegion(region, update) {
  if (update.innerHTML === lastSent.get(region.id)) return true;
  const selection = getSelection();
  const isSelected = selection?.type === "Range" && region.contains(selection.anchorNode);
  if (isSelected || region.querySelector("input:focus, select:focus, :popover-open")) return false;

  const focused = region.querySelector(":focus")?.outerHTML;
  const folds = [...region.querySelectorAll("details")].filter((fold) => fold.id);
  lastSent.set(region.id, update.innerHTML);
  region.replaceChildren(...update.childNodes);
  for (const { id, open } of folds) document.getElementById(id)?.toggleAttribute("open", open);
  for (const control of focused ? region.querySelectorAll("a, button, summary") : []) {
    if (control instanceof HTMLElement && control.outerHTML === focused) control.focus({ preventScroll: true });
  }
  return true;
}

/**
 * @param {Document} fresh
 * @returns {boolean} Whether all of the page is now as `fresh` has it.
 */
function takeOver(fresh) {
  let isComplete = true;
  moveCards(() => {
    const requests = document.getElementById("requests");
    if (requests && fresh.getElementById("requests")) mergeRequests(requests, fresh);
    for (const region of document.querySelectorAll("[data-live]")) {
      const update = fresh.getElementById(region.id);
      if (update && !replaceRegion(region, update)) isComplete = false;
    }
  });
  return isComplete;
}

/** @returns {Promise<boolean>} Whether all of the page is now up to date. */
async function refresh() {
  const signal = AbortSignal.timeout(PAGE_TIMEOUT_MS);
  const response = await fetch(location.href, { headers: { "x-refresh": "1" }, signal });
  refreshedAt = Date.now();
  if (response.ok && document.getElementById("outage")) location.reload();
  return takeOver(parse(await response.text())) && response.status < 500;
}

function isDue() {
  const marks = [...document.querySelectorAll("[data-stale-at]:not(.gone *)")];
  const times = marks.map((mark) => Date.parse(mark.getAttribute("data-stale-at") ?? ""));
  const hasPassed = [...times, refreshedAt + LONGEST_UNREFRESHED_MS].some((time) => time <= Date.now());
  return hasPassed || document.querySelector("[aria-busy]") !== null;
}

/** @param {number} count */
function showWaiting(count) {
  document.title = document.title.replace(/^(\(\d+\) )?/, count ? `(${count}) ` : "");
  const badge = document.getElementById("waiting");
  if (badge) Object.assign(badge, { textContent: String(count), hidden: !count });
}

/**
 * @param {boolean} isOffline
 * @param {boolean} isStoreUp
 */
function showState(isOffline, isStoreUp) {
  moveCards(() => document.getElementById("offline")?.toggleAttribute("hidden", !isOffline));
  document.body.classList.toggle("out-of-date", isOffline || !isStoreUp);
}

async function keepUpToDate() {
  try {
    const response = await fetch("pulse", { signal: AbortSignal.timeout(PULSE_TIMEOUT_MS) });
    /** @type {{ waiting: number, version: string | null, banners: string }} */
    const pulse = await response.json();
    takeOver(parse(pulse.banners));
    showWaiting(pulse.waiting);
    showState(false, pulse.version !== null);
    if (pulse.version !== null && !document.hidden && (pulse.version !== version || isDue())) {
      version = (await refresh()) ? pulse.version : "";
    }
  } catch {
    showState(true, false);
  }
  setTimeout(keepUpToDate, PAUSE_MS);
}

/**
 * Posts an answer without leaving the page.
 * @param {HTMLFormElement} form
 * @param {HTMLElement} card
 */
async function answer(form, card) {
  const body = new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
  card.inert = true;
  try {
    const response = await fetch(form.action, { method: "POST", body, signal: AbortSignal.timeout(PAGE_TIMEOUT_MS) });
    const fresh = parse(await response.text());
    const notice = fresh.getElementById("notice");
    if (!notice) throw new Error(response.statusText);
    moveCards(() => {
      document.getElementById("notice")?.replaceChildren(...notice.childNodes);
      if (response.ok && !fresh.getElementById(card.id)) card.remove();
    });
    takeOver(fresh);
  } catch {
    showState(true, false);
  }
  card.inert = false;
}

document.addEventListener("keydown", (event) => {
  const focused = document.activeElement;
  const card = focused?.closest("article");
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (focused?.matches("input, select")) {
    if (event.key === "Escape") card?.focus();
    return;
  }
  const cards = [...document.querySelectorAll("article")].filter((it) => !it.matches(".gone"));
  if (event.key === "j" || event.key === "k") {
    const step = event.key === "j" ? 1 : -1;
    cards[card && cards.includes(card) ? cards.indexOf(card) + step : 0]?.focus();
    return;
  }
  const control = card?.querySelector(`.card:not(.gone) [data-key="${CSS.escape(event.key)}"]`);
  if (control instanceof HTMLButtonElement) control.click();
  if (control instanceof HTMLInputElement) control.focus();
  if (control) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  const card = form instanceof HTMLFormElement ? form.closest("article") : null;
  if (!card || !(form instanceof HTMLFormElement)) return;
  event.preventDefault();
  const hasBeenSeen = performance.now() - (shownAt.get(card) ?? loadedAt) >= TIME_TO_SEE_MS;
  if (hasBeenSeen && !card.inert && !card.matches(".gone")) answer(form, card);
});

// A card that has lost its typing shrinks, and so moves the others.
document.addEventListener("focusout", (event) => {
  if (!(event.target instanceof Element && event.target.closest(".gone"))) return;
  for (const card of document.querySelectorAll("article")) shownAt.set(card, performance.now());
});

const address = new URL(location.href);
if (address.searchParams.has("notice")) {
  address.searchParams.delete("notice");
  history.replaceState(null, "", address);
}
adorn(document);
for (const region of document.querySelectorAll("[data-live]")) lastSent.set(region.id, region.innerHTML);
setTimeout(keepUpToDate, PAUSE_MS);
