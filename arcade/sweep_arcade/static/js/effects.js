// Sounds, made on the spot, and confetti.

import { el, preference } from "./dom.js";

export const soundOn = preference("sound", true);

// Each note: its start and length in seconds, then the pitch it starts and ends on.
const TUNES = {
  dig: ["sine", [0, 0.07, 420, 640]],
  flood: ["sine", [0, 0.08, 420, 560], [0.06, 0.08, 560, 700], [0.12, 0.14, 700, 940]],
  flag: ["triangle", [0, 0.09, 880, 660]],
  boom: ["sawtooth", [0, 0.55, 150, 28]],
  win: [
    "triangle",
    [0, 0.16, 523, 523],
    [0.12, 0.16, 659, 659],
    [0.24, 0.16, 784, 784],
    [0.36, 0.5, 1047, 1047],
  ],
};
let audio;

export function sound(name) {
  if (!soundOn.get() || !navigator.userActivation?.hasBeenActive) return;
  audio ??= new AudioContext();
  const [type, ...notes] = TUNES[name];
  for (const [delay, length, from, to] of notes) {
    const start = audio.currentTime + delay;
    const tone = new OscillatorNode(audio, { type }),
      volume = new GainNode(audio);
    tone.frequency.setValueAtTime(from, start).exponentialRampToValueAtTime(to, start + length);
    volume.gain.setValueAtTime(0.08, start).exponentialRampToValueAtTime(0.001, start + length);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + length);
  }
}

export function confetti() {
  const piece = () =>
    el("i", {
      "--x": Math.random(),
      "--drift": Math.random() - 0.5,
      "--lag": Math.random(),
      "--hue": 360 * Math.random(),
    });
  const shower = el(
    "div",
    { class: "confetti", "aria-hidden": true },
    Array.from({ length: 80 }, piece),
  );
  document.querySelector("main").append(shower);
  setTimeout(() => shower.remove(), 3500);
}
