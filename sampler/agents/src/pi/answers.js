import { request } from "node:http";

const START_WITHIN_MS = 4000;

/**
 * Neither the post nor the pause keeps pi from exiting.
 *
 * @param {string} body
 * @param {AbortSignal} signal
 * @returns {Promise<string>}
 */
function post(body, signal) {
  return new Promise((resolve, reject) => {
    const options = { socketPath: SOCKET, path: "/line", method: "POST", agent: false, timeout: REPLY_LIMIT_MS, signal };
    const call = request(options, (reply) => {
      let text = "";
      reply.setEncoding("utf8");
      reply.on("data", (piece) => (text += piece));
      reply.on("end", () => resolve(text));
      reply.on("error", reject);
    });
    call.on("socket", (socket) => socket.unref());
    call.on("timeout", () => call.destroy());
    call.on("error", reject);
    call.end(body);
  });
}

/** @param {number} ms */
function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms).unref());
}

/** @param {any} pi */
export default function (pi) {
  let closeLine = () => {};
  let onTurnStart = () => {};

  /**
   * @param {any} context
   * @param {any} instruction
   */
  async function carryOut(context, instruction) {
    if (instruction.session !== context.sessionManager.getSessionId()) {
      throw new Error("it has moved on to another session");
    }
    if (instruction.type === "interrupt") return context.abort();
    if (!context.isIdle()) throw new Error("its turn is not over yet");
    // pi throws nothing when it cannot take a prompt, so only a new turn shows that it has.
    const started = new Promise((resolve) => (onTurnStart = () => resolve(true)));
    pi.sendUserMessage(instruction.text, { deliverAs: "followUp" });
    if (!(await Promise.race([started, pause(START_WITHIN_MS)]))) throw new Error("it began no turn");
  }

  pi.on("agent_start", () => void onTurnStart());
  pi.on("session_shutdown", () => void closeLine());
  pi.on("session_start", (/** @type {unknown} */ _, /** @type {any} */ context) => {
    closeLine();
    const posts = new AbortController();
    const line = openLine({
      agent: "pi",
      post: (body) => post(body, posts.signal),
      pause,
      sessions: () => null,
      carryOut: (instruction) => carryOut(context, instruction),
    });
    closeLine = () => {
      line.close();
      posts.abort();
    };
  });
}
