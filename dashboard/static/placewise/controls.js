// Copy buttons, filters that apply themselves, the job editor's line numbers, and the reader's own time of day.

async function copy(button) {
  const source = button.closest("li, section").querySelector(button.dataset.copy);
  const label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(source.innerText);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(source); // there is no clipboard over plain HTTP
    button.textContent = "Selected: press Ctrl+C";
  }
  setTimeout(() => (button.textContent = label), 1500);
}

function showLine(editor, number) {
  const lines = editor.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((length, line) => length + line.length + 1, 0);
  editor.focus({ preventScroll: true });
  editor.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
  editor.scrollTop = (number - 5) * parseFloat(getComputedStyle(editor).lineHeight);
}

function numberLines(editor) {
  const gutter = editor.previousElementSibling;
  gutter.textContent = editor.value.split("\n").map((_, index) => index + 1).join("\n");
  gutter.scrollTop = editor.scrollTop;
}

const editor = document.getElementById("source");

document.addEventListener("click", ({ target }) => {
  const control = target.closest("[data-copy], [data-line]");
  if (control?.dataset.copy) copy(control);
  if (control?.dataset.line) showLine(editor, Number(control.dataset.line));
});

// Each arrow key changes a menu, so on a keyboard the form waits for its button.
let pointing = true;
document.addEventListener("pointerdown", () => (pointing = true));
document.addEventListener("keydown", () => (pointing = false));

document.addEventListener("change", ({ target }) => {
  const chosen = pointing && target.matches("[data-submit-on-change] select");
  if (chosen || target.matches("input[data-submit-on-change]")) target.form.requestSubmit();
});

// Back restores the controls as they were left, which is with the filter of the page that came next.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) for (const form of document.querySelectorAll("form[autocomplete=off]")) form.reset();
});

// A draft is in no address, so a link or a search within its plan sends the form again.
function planAgain(event, address) {
  event.preventDefault();
  const { form } = editor;
  const usual = form.action;
  form.action = address;
  form.submit();
  form.action = usual;
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('[data-of-draft] a[href^="?"]');
  if (link) planAgain(event, link.href);
});

document.addEventListener("submit", (event) => {
  const search = event.target.closest("[data-of-draft] form");
  if (search) planAgain(event, `?${new URLSearchParams(new FormData(search))}#nodes`);
});

for (const place of document.querySelectorAll("[data-local-time]")) {
  const time = new Date(place.dataset.localTime);
  const local = time.toLocaleString(undefined, { weekday: "short", hour: "numeric", minute: "2-digit" });
  if (time.getTimezoneOffset()) place.textContent = `, at ${local} your time`;
}

if (editor) {
  editor.addEventListener("input", () => numberLines(editor));
  editor.addEventListener("scroll", () => (editor.previousElementSibling.scrollTop = editor.scrollTop));
  numberLines(editor);
  const problem = document.querySelector("[data-line]");
  if (problem) showLine(editor, Number(problem.dataset.line));
}
