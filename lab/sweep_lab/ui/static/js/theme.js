// Light and dark, and the page's colours for the charts, which cannot read CSS.

import { $, element } from "./dom.js";

const NAMES = ["card", "raised", "rule", "ink", "muted", "faint", "accent", "good", "warm", "bad", "mark"];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

export const colours = {};

/** A colour of the palette, with this opacity. */
export const translucent = (name, opacity) => colours[name].replace("rgb", "rgba").replace(")", `, ${opacity})`);

function readColours() {
  const probe = document.body.appendChild(element("i"));
  for (const name of NAMES) {
    probe.style.color = `var(--${name})`;
    colours[name] = getComputedStyle(probe).color;
  }
  probe.remove();
}

/** Follow the system's theme until the button chooses one. */
export function setUpTheme(onChange) {
  function apply() {
    if (sessionStorage.theme) root.dataset.theme = sessionStorage.theme;
    readColours();
    onChange();
  }

  $("theme").onclick = () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches;
    sessionStorage.theme = isDark ? "light" : "dark";
    apply();
  };
  prefersDark.onchange = apply;
  apply();
}
