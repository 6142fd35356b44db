// Keeps a page current. Morphing changes only what differs, so scroll, focus and typed text stay.

const POLL_MS = 2000;
const REST_PER_WORK = 20; // a part that took 300 ms to compute is not asked for again within 6 s
const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];

const page = document.getElementById("page");
const loaded = new WeakMap(); // for each slow part: the version it shows, and when it may be asked for again
let clockAhead = 0; // of the server, against this machine

async function refresh(target, url, options) {
  let status = 0;
  const inspect = (event) => {
    if (event.target !== target) return;
    const { raw } = event.detail.ctx.response;
    status = raw.status;
    clockAhead = Date.parse(raw.headers.get("Date")) - Date.now() || 0;
    if (raw.redirected || status === 401 || status === 403) location.reload(); // signed out
    // Only the page itself has a view for being gone.
    if (raw.redirected || !(raw.ok || (status === 404 && target === page))) event.preventDefault();
  };
  target.addEventListener("htmx:before:response", inspect);
  await htmx.ajax("GET", url, { source: target, target, ...options });
  target.removeEventListener("htmx:before:response", inspect);
  return status > 0 && status < 500;
}

async function poll() {
  if (!document.hidden) {
    const headers = { "X-Seen": page.dataset.version };
    const answered = await refresh(page, location.href, { swap: "outerMorph", select: "#page", headers });
    document.getElementById("away").hidden = answered;
    tellAges();
  }
  setTimeout(poll, POLL_MS);
}

// One at a time, so that the search for remedies never takes all of the server's threads.
async function loadSlowParts() {
  for (const part of page.querySelectorAll("[data-source]")) {
    const { version } = page.dataset;
    const last = loaded.get(part);
    const start = Date.now();
    if (!part.isConnected || (last && (last.version === version || start < last.restsUntil))) continue;
    const answered = await refresh(part, part.dataset.source, { swap: "innerMorph" });
    const rest = Math.max(POLL_MS, (Date.now() - start) * REST_PER_WORK);
    loaded.set(part, { version: answered && version, restsUntil: Date.now() + rest });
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
  setTimeout(poll, POLL_MS);
}
