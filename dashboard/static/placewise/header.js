// The header's menus close as menus do: on Escape, and when a click or the focus goes elsewhere.

const openMenus = () => document.querySelectorAll(".pw-menu[open]");

for (const kind of ["click", "focusin"]) {
  document.addEventListener(kind, ({ target }) => {
    for (const menu of openMenus()) menu.open = menu.contains(target);
  });
}

document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  for (const menu of openMenus()) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});
