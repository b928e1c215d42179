// Makes an element match a fresh copy of it, leaving alone whatever the reader is using.
const edited = new WeakSet();
document.addEventListener("input", (event) => event.target.form && edited.add(event.target.form));

function isInUse(element) {
  if (element.hasAttribute("data-keep")) return true;
  return element.tagName === "FORM" && (edited.has(element) || element.contains(document.activeElement));
}

// Nodes are the same when their keys are. A wrapper is known by the first id or form inside it, so a
// panel survives when another appears above it, and a focused button never comes to mean another row.
function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const request = ["hx-get", "hx-post", "hx-trigger", "action"].map((name) => node.getAttribute(name));
  const inside = node.hasAttribute("id") ? node : node.querySelector("form, [data-keep]");
  return [node.nodeName, inside?.nodeName, inside?.getAttribute("id"), inside?.getAttribute("action"), ...request].join(" ");
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    const value = fresh.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
}

function patchChildren(parent, freshParent) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), keyOf);
  const pairs = [...freshParent.childNodes].map((fresh) => [spare.get(keyOf(fresh))?.pop(), fresh]);
  for (const stale of [...spare.values()].flat()) stale.remove();
  let cursor = parent.firstChild;
  for (const [old, fresh] of pairs) {
    if (old && old === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(old ?? fresh, cursor);
    if (old) patchNode(old, fresh);
  }
}

function patchNode(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!isInUse(old) && !old.isEqualNode(fresh)) {
    patchAttributes(old, fresh);
    patchChildren(old, fresh);
  }
}

export function patch(old, fresh) {
  const focused = document.activeElement;
  patchNode(old, fresh);
  // A node that had to move has lost its focus.
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}
