// Views are descriptions, and render makes the page match one by changing only what differs. So focus,
// selection and scrolling survive a live update. A string is only ever a text node or an attribute.

const svgSpace = "http://www.w3.org/2000/svg";
const described = new WeakMap();

// h describes an element. The selector is a tag with classes, such as "td.number". A prop is an
// attribute, a handler (onclick), an input's value or checked, or a key that tells siblings apart.
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  if (props?.constructor !== Object || described.has(props)) {
    [props, children] = [{}, [props, ...children]];
  }
  const element = { tag, props: { ...props, class: [...classes, props.class].filter(Boolean).join(" ") || null }, children };
  described.set(element, element);
  return element;
}

// A child without a key is known by its place, which an absent sibling keeps for itself.
function* flatten(children, place = "") {
  for (const [i, child] of children.entries()) {
    if (Array.isArray(child)) {
      yield* flatten(child, `${place}${i}.`);
    } else if (described.has(child)) {
      yield { ...child, id: `${place}${child.props.key ?? i} ${child.tag}` };
    } else if (child != null && child !== false && child !== "") {
      yield { text: String(child), id: `${place}${i}` };
    }
  }
}

export function render(parent, children) {
  const wanted = [...flatten(children)];
  const ids = new Set(wanted.map((child) => child.id));
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const id = described.get(node)?.id;
    if (ids.delete(id)) kept.set(id, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const child of wanted) {
    const node = kept.get(child.id) ?? create(parent, child);
    kept.delete(child.id);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, child);
  }
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode("");
  return tag === "svg" || parent.namespaceURI === svgSpace ? document.createElementNS(svgSpace, tag) : document.createElement(tag);
}

function update(node, child) {
  const before = described.get(node)?.props ?? {};
  described.set(node, child);
  if (!child.tag) {
    if (node.data !== child.text) node.data = child.text;
    return;
  }
  for (const name of Object.keys({ ...before, ...child.props })) {
    const value = child.props[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on")) node[name] = value ?? null;
    else if (name === "value" || name === "checked") node[name] === value || (node[name] = value);
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  render(node, child.children);
}
