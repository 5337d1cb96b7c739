// The steering panel and the sweep's form.

import { post } from "./connection.js";
import { $, element, onSingleClick, setOptions, setText, syncChildren } from "./dom.js";
import { isOver } from "./status.js";

const SWEEP_INPUTS = ["low", "high", "over_s"];

/** Keep what the user is typing: an input follows the command only while it is not edited. */
function offer(input, value) {
  const isEdited = input.value !== input.defaultValue;
  input.defaultValue = value;
  if (!isEdited) input.value = value;
}

function makeField() {
  const [less, input, more] = [element("button", "", "−"), element("input"), element("button", "", "+")];
  const [select, error] = [element("select"), element("p", "error")];
  error.role = "alert";
  input.spellcheck = false;

  async function ask(action, body) {
    setText(error, await post(action, body));
    if (!error.textContent) input.value = input.defaultValue;
  }

  const set = (value) => ask("steer", { variables: { [input.name]: value } });
  less.onclick = more.onclick = ({ target }) => ask("nudge", { name: input.name, is_up: target === more });
  less.onblur = more.onblur = select.onblur = () => setText(error, "");
  select.onchange = () => set(select.value);
  input.onkeydown = ({ key }) => {
    if (key === "Enter" && input.value !== input.defaultValue) set(input.value);
    if (key === "Escape") input.blur();
  };
  // A value that was typed but never sent must not pass for the one in force.
  input.onblur = () => {
    input.value = input.defaultValue;
    setText(error, "");
  };
  return element("div", "field", element("h3"), element("label"), less, input, more, select, error);
}

function fillField(node, field, isFirstOfGroup) {
  const [heading, label, less, input, more, select] = node.children;
  const isAChoice = field.choices.length > 0;
  heading.hidden = !isFirstOfGroup;
  setText(heading, field.group);
  setText(label, field.label);
  label.htmlFor = (isAChoice ? select : input).id = `set-${field.name}`;
  label.title = input.name = field.name;
  less.hidden = input.hidden = more.hidden = isAChoice;
  input.placeholder = field.placeholder;
  offer(input, field.value);
  setOptions(select, field.choices.map((choice) => [choice, choice]), field.value);
  for (const [button, value, verb] of [[less, field.less, "Lower"], [more, field.more, "Raise"]]) {
    button.disabled = value === null;
    button.title = value ?? "";
    button.ariaLabel = `${verb} ${field.label}`;
  }
}

export function showControls(state) {
  const { is_open, fields = [], sweep, note = "" } = state.controls ?? {};
  const isClosed = !is_open || state.is_stopping || isOver(state);
  $("steering").hidden = !fields.length;
  $("fields").disabled = isClosed;
  syncChildren($("fields"), fields, makeField, (node, field, index) => {
    fillField(node, field, field.group !== fields[index - 1]?.group);
  });
  setText($("steering-note"), note && `${note}.`);

  const form = $("sweep");
  form.hidden = !sweep;
  $("axis").disabled = Boolean(sweep?.is_on) && !isClosed;
  if (!sweep) return;
  for (const name of SWEEP_INPUTS) {
    if (sweep.is_on) form[name].value = sweep[name];
    else offer(form[name], String(sweep[name]));
    form[name].disabled = isClosed || sweep.is_on;
  }
  setText($("sweep-unit"), state.axes.all[state.axes.chosen][1]);
  setText(form.lastElementChild, sweep.is_on ? "End sweep" : "Sweep");
  form.lastElementChild.disabled = isClosed;
}

export function setUpSweep(state) {
  const form = $("sweep");
  onSingleClick(form.lastElementChild);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const values = Object.fromEntries(SWEEP_INPUTS.map((name) => [name, form[name].valueAsNumber]));
    const asked = state.controls.sweep.is_on ? post("end-sweep") : post("sweep", { axis: state.axes.chosen, ...values });
    setText($("sweep-error"), await asked);
  };
}
