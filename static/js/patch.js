// Makes an element match a fresh copy of it, leaving alone whatever the reader is using.
const edited = new WeakSet();
document.addEventListener("input", (event) => event.target.form && edited.add(event.target.form));

function isInUse(element) {
  if (element.hasAttribute("data-keep")) return true;
  return element.tagName === "FORM" && (edited.has(element) || element.contains(document.activeElement));
}

// Only nodes of one kind are patched into each other, so a focused button never comes to mean another row.
function kindOf(node) {
  const names = ["id", "action", "hx-get", "hx-post", "hx-trigger"];
  return [node.nodeName, ...names.map((name) => node.getAttribute?.(name))].join(" ");
}

// A wrapper is best known by what it holds, so that a panel survives when another appears above it.
function kindAndContentOf(node) {
  const landmark = node.querySelector?.("[id], form");
  return `${kindOf(node)} ${landmark ? kindOf(landmark) : ""}`;
}

function pair(olds, freshes) {
  const [pairs, unused] = [new Map(), new Set(olds)];
  for (const keyOf of [kindAndContentOf, kindOf]) {
    const spare = Map.groupBy([...unused].reverse(), keyOf);
    for (const fresh of freshes.filter((node) => !pairs.has(node))) {
      const old = spare.get(keyOf(fresh))?.pop();
      if (old) pairs.set(fresh, old);
      unused.delete(old);
    }
  }
  return [pairs, unused];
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
  const freshes = [...freshParent.childNodes];
  const [pairs, unused] = pair(parent.childNodes, freshes);
  for (const stale of unused) stale.remove();
  let cursor = parent.firstChild;
  for (const fresh of freshes) {
    const old = pairs.get(fresh);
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
