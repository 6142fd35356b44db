// Makes an element like a fresh copy of it by changing only what differs, so that scroll, focus and typed text stay.

const FILLED_APART = "[data-source], #messages";

export function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
  } else if (!node.matches(FILLED_APART)) {
    morphAttributes(node, fresh);
    morphChildren(node, fresh);
  }
  return node;
}

export function morphChildren(parent, fresh) {
  const spare = new Map();
  for (const child of parent.childNodes) {
    const key = keyOf(child);
    if (!spare.has(key)) spare.set(key, []);
    spare.get(key).push(child);
  }
  const children = [...fresh.childNodes].map((wanted) => {
    const kept = spare.get(keyOf(wanted))?.shift();
    return kept ? morph(kept, wanted) : wanted;
  });
  for (const gone of [...spare.values()].flat()) gone.remove();
  arrange(parent, children);
}

// Nodes with one key stand for each other in order. A wrapper is known by the first ID inside it.
function keyOf(node) {
  const name = node.id || node.querySelector?.("[id]")?.id || (node.nodeName === "OPTION" ? node.value : "");
  return `${node.nodeName} ${name}`;
}

function morphAttributes(element, fresh) {
  for (const name of new Set([...element.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === element.getAttribute(name)) continue; // the reader opens and closes
    if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}

// An element that is moved loses its focus and scroll, so the others move round it.
function arrange(parent, children) {
  let next = parent.firstChild;
  for (const child of children) {
    const onlyTextBetween = next?.nodeType === Node.TEXT_NODE && next.nextElementSibling === child;
    if (child === next || onlyTextBetween || child.contains(document.activeElement)) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}
