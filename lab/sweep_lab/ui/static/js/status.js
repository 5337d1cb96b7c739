// The header, the notice of a lost connection, and the ending.

import { $, setDownload, setText } from "./dom.js";
import { clock } from "./format.js";

// By exit code: a word for the header, its colour, and a sentence.
const VERDICTS = {
  DONE: ["Finished", "good", "Finished"],
  INTERRUPTED: ["Stopped", "warm", "Stopped early; the figures so far are saved"],
  THRESHOLD_FAILED: ["Failed", "bad", "A threshold failed"],
  INVALID_RUN: ["Unsound", "bad", "Its figures cannot be trusted"],
  UNREACHABLE: ["Failed", "bad", "The server was lost"],
};
const FAILED = ["Failed", "bad", "It failed"];

const verdictOf = ({ ending, failure }) => (ending || failure) && (VERDICTS[ending?.verdict] ?? FAILED);

export const isOver = (state) => Boolean(state.isLost || verdictOf(state));

function stateOf(state) {
  if (verdictOf(state)) return verdictOf(state);
  if (state.isLost) return ["Connection lost", "bad"];
  if (state.is_stopping || (state.is_ending && !state.progress)) return ["Finishing", "warm"];
  return state.seconds.length || state.progress ? ["Live", "good"] : ["Starting", ""];
}

export function showStatus(state) {
  const { command = "", heading, experiment, progress } = state;
  const [word, colour] = stateOf(state);
  const time = progress ?? state.clock;
  setText($("command"), command);
  setText($("title"), [experiment?.title, progress?.note, heading?.title].filter(Boolean).join(" · "));
  setText($("state"), word);
  $("state").className = `badge ${colour}`;
  $("steered").hidden = !heading?.is_steered;
  setText(document.querySelector("title"), `${word} · Sweepfarm ${command}`);
  if (time) {
    const share = Math.min(time.elapsed_s / time.planned_s, 1);
    setText($("clock"), `${clock(time.elapsed_s)} of ${progress ? "about " : ""}${clock(time.planned_s)}`);
    $("progress").style.transform = `scaleX(${share})`;
    $("progress").ariaValueNow = Math.round(100 * share);
  }
  $("stop").hidden = Boolean(verdictOf(state));
  $("stop").disabled = isOver(state);
  setText($("stop"), state.is_stopping ? "Stop at once" : "Stop");

  const since = state.heardAt ? ` The figures below are from ${state.heardAt.toLocaleTimeString()}.` : "";
  $("lost").hidden = !state.isLost;
  setText($("lost"), state.isLost ? `The connection to the command is lost.${since} Trying again…` : "");
}

export function showEnding(state) {
  const { ending, failure } = state;
  if (!(ending || failure)) return;
  const [, colour, sentence] = verdictOf(state);
  $("ending").hidden = false;
  $("ending").className = `card ${colour}`;
  $("summary").parentNode.open = colour === "bad";
  setText($("verdict"), sentence);
  setText($("summary"), ending?.summary ?? failure);
  setText($("report-path"), ending?.path ? `The report is saved as ${ending.path}` : "");
  setDownload($("report"), ending?.report, "text/html");
}
