// Keeps the mirror's notice true on every page, also on forms and in the admin, which are never refreshed.

import { morphChildren } from "./morph.js";

const POLL_MS = 2000;
const UNSURE_MS = 10000; // as long as the server gives Nomad
const UNSURE = `<p class="notice bad"><strong>Stale.</strong> Placewise is not answering, so this page may be out of date.</p>`;

let answeredAt = Date.now();

function show(html) {
  const notice = document.getElementById("mirror");
  if (notice) morphChildren(notice, new DOMParser().parseFromString(html, "text/html").body);
}

async function refresh() {
  const url = document.getElementById("mirror")?.dataset.notice;
  if (document.hidden || !url) return;
  try {
    const response = await fetch(url, { redirect: "error", signal: AbortSignal.timeout(UNSURE_MS) });
    if (!response.ok) return;
    show(await response.text());
    answeredAt = Date.now();
  } catch {
    // `watch` says so if it lasts.
  }
}

async function poll() {
  await refresh();
  setTimeout(poll, POLL_MS);
}

function watch() {
  if (!document.hidden && Date.now() - answeredAt > UNSURE_MS) show(UNSURE);
}

setTimeout(poll, POLL_MS);
setInterval(watch, 1000);
document.addEventListener("visibilitychange", refresh);
