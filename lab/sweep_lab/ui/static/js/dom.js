// Small helpers for the document. Text only ever goes in as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** Set a node's text, unless it has it already: that would undo a reader's selection. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Give `parent` one child for each item, reusing those that it has. */
export function syncChildren(parent, items, make, fill) {
  while (parent.children.length > items.length) parent.lastChild.remove();
  items.forEach((item, index) => fill(parent.children[index] ?? parent.appendChild(make()), item, index));
}

/** Set the texts of a node's children, in order. */
export function setTexts(parent, ...texts) {
  texts.forEach((text, index) => text === null || setText(parent.children[index], text));
}

export function setOptions(select, options, chosen) {
  syncChildren(select, options, () => element("option"), (option, [value, label]) => {
    option.value = value;
    setText(option, label);
  });
  select.hidden = !options.length;
  if (select.value !== chosen) select.value = chosen;
}

/** Call `act` on a click, but not on the second of a double click, which would undo or double it. */
export function onSingleClick(button, act) {
  button.onclick = (event) => (event.detail > 1 ? event.preventDefault() : act?.());
}

/** Point a link at text held by the page, so that it still works once the command has ended. */
export function setDownload(link, text, type) {
  if (link.href) URL.revokeObjectURL(link.href);
  link.hidden = !text;
  if (text) link.href = URL.createObjectURL(new Blob([text], { type: `${type};charset=utf-8` }));
}
