/**
 * Claude Code shows most dialogs while its hooks run, and some only once they have ended. So a
 * request is let go unless its dialog is up this soon. A background subagent's never is.
 */
const DIALOG_WITHIN_MS = { main: 1500, subagent: 300 };
const CONFIRM_WITHIN_MS = 3000;
/** A hook is let go with this much of its time left, so that it is never reported as late. */
const SPARE_BUDGET_MS = 2000;
const HOLD_RETRY_MS = 250;

/**
 * @typedef {object} Ask
 * @property {object} request
 * @property {boolean} isOffered
 * @property {boolean} wasOneOfSeveral
 * @property {(decision?: object) => void} end
 */

/** @type {ReturnType<typeof openLine> | undefined} */
let line;
/** @type {Map<string, Ask>} */
const asks = new Map();
/** @type {(() => void)[]} */
const awaitingChange = [];
let isWaiting = false;
/** @type {string | undefined} */
let turnId;

/**
 * @param {any} $
 * @param {string} path
 * @param {string} body
 * @returns {Promise<string>}
 */
async function post($, path, body) {
  const options = { method: "POST", socketPath: SOCKET, timeoutMs: REPLY_LIMIT_MS, body };
  const reply = await $.http.fetch(`http://pitlane${path}`, options);
  if (!reply.ok) throw new Error(reply.text);
  return reply.text;
}

/**
 * @param {any} $
 * @param {any} instruction
 */
async function carryOut($, instruction) {
  if (instruction.type === "answer") return answer($, instruction.key, instruction.reply);
  if (instruction.session !== (await $.session.id())) throw new Error("it has moved on to another session");
  if (instruction.type === "interrupt") return $.turn.abort({ turnId });
  const result = await $.prompt.submit({ text: instruction.text, asUser: true });
  if (result?.drop) throw new Error(result.drop);
}

/**
 * @param {any} $
 * @param {string} key
 * @param {object} decision
 */
async function answer($, key, decision) {
  const { state } = await $.session.info();
  const ask = asks.get(key);
  if (!ask || state?.status !== "waiting") throw new Error(CLOSED);
  const changed = new Promise((resolve) => awaitingChange.push(() => resolve(true)));
  ask.end(decision);
  // With several dialogs up the session's state stays as it is, whoever has answered this one.
  if (asks.size > 0 || ask.wasOneOfSeveral) return UNCONFIRMED;
  const isTaken = await Promise.race([changed, $.clock.sleep(CONFIRM_WITHIN_MS)]);
  if (!isTaken) throw new Error("its dialog is still up");
}

/** Offers the requests whose dialogs are up, and lets go of those whose dialogs have gone. */
function followDialogs() {
  for (const [key, ask] of asks) {
    if (isWaiting && !ask.isOffered) {
      ask.isOffered = true;
      line?.offer(key, ask.request);
    } else if (!isWaiting && ask.isOffered) {
      ask.end();
    }
  }
}

/**
 * A hook has only ten seconds of its own, but its clock stops while it has a call in flight.
 *
 * @param {any} $
 * @param {any} next
 * @param {string} key
 */
async function stopTheClock($, next, key) {
  while (asks.has(key) && next.budget.remainingMs > SPARE_BUDGET_MS) {
    await post($, "/hold", "{}").catch(() => $.clock.sleep(HOLD_RETRY_MS));
  }
}

/**
 * Resolves to the user's decision, or to nothing once the request is no longer ours to answer.
 *
 * @param {any} $
 * @param {any} event
 * @param {any} next
 * @param {string} key
 * @returns {Promise<object | undefined>}
 */
function hold($, event, next, key) {
  return new Promise((resolve) => {
    /** @param {object} [decision] */
    const end = (decision) => {
      asks.delete(key);
      line?.withdraw(key);
      resolve(decision);
    };
    const letGo = () => end();
    const ask = { request: event, isOffered: false, wasOneOfSeveral: false, end };
    asks.set(key, ask);
    if (asks.size > 1) asks.forEach((open) => (open.wasOneOfSeveral = true));
    next.signal.addEventListener("abort", letGo);
    const limit = event.agent_id ? DIALOG_WITHIN_MS.subagent : DIALOG_WITHIN_MS.main;
    $.clock.sleep(limit).then(() => ask.isOffered || letGo(), letGo);
    stopTheClock($, next, key).then(letGo, letGo);
    followDialogs();
  });
}

/** @param {(event: string, hook: ($: any, event: any, next: any) => unknown) => void} on */
export function register(on) {
  registerMeter(on);

  on("session.start", ($, event, next) => {
    // A headless run has no dialog, and would wait for as long as a request was held.
    if (event.isInteractive) {
      line ??= openLine({
        agent: "claude",
        post: (body) => post($, "/line", body),
        pause: (ms) => $.clock.sleep(ms),
        sessions: () => null,
        carryOut: (instruction) => carryOut($, instruction),
      });
    }
    return next(event);
  });

  on("turn.start", ($, event, next) => {
    if (event.agentId === undefined) turnId = event.turnId;
    return next(event);
  });

  on("session.state", ($, event, next) => {
    isWaiting = event.status === "waiting";
    for (const resolve of awaitingChange.splice(0)) resolve();
    followDialogs();
    return next(event);
  });

  on("classic.PermissionRequest", async ($, event, next) => {
    // The user's own hooks run meanwhile, and the first decision wins.
    const theirs = next(event);
    // Behind another dialog, a subagent in the background cannot be told from one in the foreground.
    if (!line || (event.agent_id && isWaiting)) return theirs;
    const key = randomName();
    const ours = hold($, event, next, key).then((decision) => (decision ? { decision } : theirs));
    try {
      return await Promise.race([ours, theirs.then((/** @type {any} */ result) => (result?.decision ? result : ours))]);
    } finally {
      asks.get(key)?.end();
    }
  });
}
