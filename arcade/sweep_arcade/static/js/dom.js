// Building elements. Strings only ever become text nodes, so a name cannot become markup.

const SVG = "http://www.w3.org/2000/svg";

export const el = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (name.startsWith("aria-")) node.setAttribute(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(node, ...children);
}

/** Children may be nested in arrays; null and false are left out. */
export function setChildren(node, ...children) {
  node.replaceChildren(
    ...children.flat(Infinity).filter((child) => child != null && child !== false),
  );
  return node;
}

export const icon = (name) =>
  svg(
    "svg",
    { class: "icon", "aria-hidden": true },
    svg("use", { href: `static/img/icons.svg#${name}` }),
  );

export const button = (label, onclick, attributes) =>
  el("button", { type: "button", onclick, ...attributes }, label);

/** A row of buttons of which one is pressed. `options` are [value, label] pairs. */
export function choices(name, options, chosen, onChoose, style = "chips") {
  const buttons = options.map(([value, label]) =>
    button(label, () => onChoose(value, () => press(value)), { "aria-pressed": value === chosen }),
  );
  const press = (value) =>
    buttons.forEach((each, index) =>
      each.setAttribute("aria-pressed", options[index][0] === value),
    );
  return el("div", { class: style, role: "group", "aria-label": name }, buttons);
}

export function table(headings, rows) {
  const head = el(
    "tr",
    null,
    headings.map((heading) => el("th", { scope: "col" }, heading)),
  );
  return el(
    "div",
    { class: "table", tabindex: 0 },
    el("table", null, el("thead", null, head), el("tbody", null, rows)),
  );
}

export const tableRow = (cells, attributes) =>
  el(
    "tr",
    attributes,
    cells.map((cell) => el("td", null, cell)),
  );

export const pager = ({ page, more }, turnTo) =>
  (more || page > 1) &&
  el(
    "div",
    { class: "row" },
    button("Previous", () => turnTo(page - 1), { disabled: page === 1 }),
    `Page ${page}`,
    button("Next", () => turnTo(page + 1), { disabled: !more }),
  );

/** A modal form. It stays open, with the reason, if `onSubmit` throws. */
export function ask(title, fields, verb, onSubmit) {
  const problem = el("p", { class: "problem", role: "alert" });
  const submit = async (event) => {
    event.preventDefault();
    try {
      await onSubmit(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    } catch (error) {
      problem.textContent = sentence(error.message);
    }
  };
  const dialog = el(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    el(
      "form",
      { onsubmit: submit },
      el("h2", null, title),
      fields,
      problem,
      el(
        "div",
        { class: "row" },
        button("Cancel", () => dialog.close()),
        el("button", { class: "primary" }, verb),
      ),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}

export const field = (label, attributes) =>
  el("label", { class: "field" }, label, el("input", { required: true, ...attributes }));

export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

let toastTimer;
export function toast(message) {
  const node = document.getElementById("toast");
  node.textContent = sentence(message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.replaceChildren(), 3500);
}

export function announce(message) {
  document.getElementById("announcer").replaceChildren(el("span", null, message));
}

/** A preference that this browser keeps. */
export const preference = (name, fallback) => ({
  get: () => JSON.parse(localStorage.getItem(`sweepfarm.${name}`)) ?? fallback,
  set: (value) => localStorage.setItem(`sweepfarm.${name}`, JSON.stringify(value)),
});
