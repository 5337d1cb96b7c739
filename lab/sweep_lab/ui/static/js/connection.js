// The link to the command: its stream of events, and requests to it.

// The command sends something at least every two seconds.
const SILENCE_MS = 5000;

/**
 * Keep `state` up to date. It has `seconds`, `isLost`, and each part of the feed by its name.
 * `onChange` gets the names of whatever changed.
 */
export function follow(state, onChange) {
  const events = new EventSource("events");
  let silence;

  function setLost(isLost) {
    if (state.isLost === isLost) return;
    state.isLost = isLost;
    onChange(["isLost"]);
  }

  events.onerror = () => setLost(true);
  events.onmessage = ({ data }) => {
    const { first, seconds, parts } = JSON.parse(data);
    state.seconds.length = first; // after a lost connection, the history comes again
    for (const second of seconds) state.seconds.push(second);
    Object.assign(state, parts, { heardAt: new Date() });
    onChange([...Object.keys(parts), ...(seconds.length ? ["seconds"] : [])]);
    setLost(false);
    clearTimeout(silence);
    if (state.ending || state.failure) events.close();
    else silence = setTimeout(setLost, SILENCE_MS, true);
  };
}

/** Ask the command for something. Resolves to why it refused, or to "" if it did not. */
export async function post(action, body = {}) {
  try {
    const reply = await fetch(action, { method: "POST", body: JSON.stringify(body) });
    return reply.ok ? "" : (await reply.text()) || `The command answered ${reply.status}.`;
  } catch {
    return "The command did not answer, so this may not have been done.";
  }
}
