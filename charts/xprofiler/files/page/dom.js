// Make elements. Text from a profile only ever becomes a text node or an attribute's value.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) node.append(child);
  return node;
}

const html = (name, attributes = {}, ...children) => fill(document.createElement(name), attributes, children);

const svg = (name, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

// Adds a script or a link to the page, and tells whether it loaded.
const loaded = (name, attributes) =>
  new Promise((done) => document.head.append(html(name, { ...attributes, load: () => done(true), error: () => done(false) })));

const after = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds, false));
