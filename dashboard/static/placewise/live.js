// Keeps a page current, and says so when it can't.

import { morph, morphChildren } from "./morph.js";

const POLL_MS = 2000;
const PATIENCE_MS = 30000; // for one answer
const LONGEST_WAIT_MS = 30000; // between two tries
const REST_PER_WORK = 20; // a part that took 300 ms to compute is not asked for again within 6 s
const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];

const page = document.getElementById("page");
const away = document.getElementById("away");
const loaded = new WeakMap(); // for each slow part: the version it shows, and when it may be asked for again
let clockAhead = 0; // of the server, against this machine

// Gives the `fresh` document unless it is the version `seen`, or else the `trouble` and how long to `wait`.
async function ask(url, seen, accepted = [200]) {
  try {
    const response = await fetch(url, { headers: { "X-Seen": seen }, signal: AbortSignal.timeout(PATIENCE_MS) });
    const { status, headers } = response;
    clockAhead = Date.parse(headers.get("Date")) - Date.now() || 0;
    if (response.redirected || status === 401 || status === 403) location.reload(); // signed out
    else if (status === 204) return { wait: POLL_MS };
    else if (accepted.includes(status)) {
      return { fresh: new DOMParser().parseFromString(await response.text(), "text/html"), wait: POLL_MS };
    }
    const wait = Math.min(Math.max(POLL_MS, 1000 * headers.get("Retry-After") || 0), LONGEST_WAIT_MS);
    return { trouble: status === 429 ? "The server is busy." : "The server is not answering.", wait };
  } catch {
    return { trouble: "The server is not answering.", wait: POLL_MS };
  }
}

async function refreshPage() {
  const { fresh, trouble, wait } = await ask(location.href, page.dataset.version, [200, 404]); // it has a view for being gone
  const copy = fresh?.querySelector("#page[data-version]");
  if (copy) {
    morph(page, copy);
    document.title = fresh.title;
  }
  const problem = fresh && !copy ? "Something else answers in the server's place." : trouble;
  away.firstElementChild.textContent = problem ?? "";
  away.hidden = !problem;
  tellAges();
  return wait;
}

async function poll() {
  setTimeout(poll, document.hidden ? POLL_MS : await refreshPage());
}

// One at a time, so that the search for remedies never takes all of the server's threads.
async function loadSlowParts() {
  for (const part of page.querySelectorAll("[data-source]")) {
    const { version } = page.dataset;
    const last = loaded.get(part);
    const start = Date.now();
    if (!part.isConnected || (last && (last.version === version || start < last.restsUntil))) continue;
    const { fresh, trouble, wait } = await ask(part.dataset.source, "");
    if (fresh) morphChildren(part, fresh.body);
    if (trouble) part.dataset.trouble = `${trouble} Trying again…`;
    else delete part.dataset.trouble;
    const rest = Math.max(wait, (Date.now() - start) * REST_PER_WORK);
    loaded.set(part, { version: fresh && version, restsUntil: Date.now() + (fresh ? rest : Math.min(rest, LONGEST_WAIT_MS)) });
  }
  setTimeout(loadSlowParts, POLL_MS / 4);
}

function tellAges() {
  for (const time of page.querySelectorAll("time")) {
    const seconds = Math.abs(Date.now() + clockAhead - Date.parse(time.dateTime)) / 1000;
    const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? UNITS.at(-1);
    time.textContent = `${Math.floor(seconds / size)} ${unit}`;
  }
}

if (page.dataset.version) {
  loadSlowParts();
  if (!document.getElementById("past")) setTimeout(poll, POLL_MS); // a past moment never changes
}
