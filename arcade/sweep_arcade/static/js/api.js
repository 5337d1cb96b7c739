// Talking to the server, as the player whose token this browser keeps.

import { el, preference, toast } from "./dom.js";

const RETRY_MS = 700;
const FIRST_NAMES = ["Brisk", "Careful", "Daring", "Dusty", "Lucky", "Merry", "Nimble", "Steady"];
const LAST_NAMES = ["Badger", "Gopher", "Hare", "Hedgehog", "Magpie", "Mole", "Otter", "Wren"];

export const token = preference("token", "");
// Arcades with other data may take turns at one address, and a lost token is a lost player.
const earlierTokens = preference("earlier-tokens", []);

/** The server answered, and said no. */
export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function send(method, path, body, { signal, bearer = token.get() } = {}) {
  const response = await fetch(`api/${path}`, {
    method,
    signal,
    body: JSON.stringify(body),
    headers: { Authorization: `Bearer ${bearer}`, "Content-Type": "application/json" },
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Refused(response.status, detail ?? `the server answered ${response.status}`);
}

export const call = async (method, path, body) => (await send(method, path, body)).json();
export const get = (path) => call("GET", path);
export const post = (path, body) => call("POST", path, body);

const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
const anyOf = (options) => options[Math.floor(Math.random() * options.length)];
const isFinal = (error) => error instanceof Refused && error.status < 500;

/** A newcomer is given a name, so that nothing stands between them and the first game. */
export async function signIn() {
  earlierTokens.set([...new Set([token.get(), ...earlierTokens.get()])].filter(Boolean));
  for (const bearer of earlierTokens.get()) {
    try {
      const known = await send("GET", "me", undefined, { bearer });
      token.set(bearer);
      return await known.json();
    } catch (error) {
      if (error.status !== 401) throw error;
    }
  }
  const player = await post("players", { name: `${anyOf(FIRST_NAMES)} ${anyOf(LAST_NAMES)}` });
  token.set(player.token);
  return player;
}

/** Sent until it is answered. The request id makes that safe. */
export async function postMove(path, body) {
  // Not randomUUID, which a phone lacks when it reaches the game over plain HTTP.
  const request_id = crypto.getRandomValues(new Uint32Array(3)).join("-");
  for (;;) {
    try {
      return await post(path, { ...body, request_id });
    } catch (error) {
      if (isFinal(error)) throw error;
      toast(error instanceof Refused ? error.message : "reconnecting; your move will be sent");
      await pause(RETRY_MS);
    }
  }
}

/** Hands on each state until `signal` aborts. EventSource would not do: it cannot send a token. */
export async function follow(gameId, onState, signal) {
  while (!signal.aborted) {
    try {
      const response = await send("GET", `games/${gameId}/live`, undefined, { signal });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let unfinished = "";
      for (let chunk; !(chunk = await reader.read()).done;) {
        const lines = (unfinished + chunk.value).split("\n");
        unfinished = lines.pop();
        for (const line of lines) if (line.startsWith("data:")) onState(JSON.parse(line.slice(5)));
      }
    } catch (error) {
      if (isFinal(error)) throw error;
    }
    await pause(RETRY_MS);
  }
}

export async function download(path, name) {
  const href = URL.createObjectURL(await (await send("GET", path)).blob());
  el("a", { href, download: `sweepfarm-${name}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
