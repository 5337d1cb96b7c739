// The header, the notice of a lost connection, and the ending.

import { $, element, setDownload, setText, syncChildren } from "./dom.js";
import { clock } from "./format.js";

// By exit code: a word for the header, and its colour.
const VERDICTS = { DONE: ["Finished", "good"], INTERRUPTED: ["Stopped", "warm"], INVALID_RUN: ["Unsound", "bad"] };
const FAILED = ["Failed", "bad"];

const verdictOf = ({ ending, failure }) => (ending || failure) && (VERDICTS[ending?.verdict] ?? FAILED);

export const isOver = (state) => Boolean(state.isLost || verdictOf(state));

function stateOf(state) {
  if (verdictOf(state)) return verdictOf(state);
  if (state.isLost) return ["Connection lost", "bad"];
  if (state.is_stopping || state.is_ending) return ["Finishing", "warm"];
  return state.seconds.length || state.progress ? ["Live", "good"] : ["Starting", ""];
}

export function showStatus(state) {
  const { command = "", heading, trials, progress } = state;
  const [word, colour] = stateOf(state);
  const time = progress ?? state.clock;
  const titles = verdictOf(state) && trials ? [trials.title] : [trials?.title, progress?.note, heading?.title];
  document.querySelector("main").classList.toggle("empty", !state.seconds.length);
  setText($("limit-when"), verdictOf(state) ? "In its last seconds, limited by" : "Limited now by");
  setText($("command"), command);
  setText($("title"), titles.filter(Boolean).join(" · "));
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
  $("clock").hidden = $("progress").hidden = Boolean(verdictOf(state) && progress);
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
  const [, colour] = verdictOf(state);
  $("ending").hidden = false;
  $("ending").className = `card ${colour}`;
  $("summary").parentNode.hidden = !ending;
  setText($("verdict"), ending?.title ?? "The command failed");
  syncChildren($("findings"), ending?.sentences ?? [failure], () => element("li"), setText);
  setText($("summary"), ending?.summary ?? "");
  setText($("report-path"), ending?.path ? `The report is saved as ${ending.path}` : "");
  setDownload($("report"), ending?.report, "text/html");
}
