import { readFile } from "node:fs/promises";
import { resolve } from "node:path";

/** A server runs many sessions at once. A terminal shows one, and all its requests appear there. */
const IS_SERVER = process.argv.some((word) => ["serve", "web", "acp"].includes(word));
/** So many sessions, and calls, are remembered. */
const MAX_REMEMBERED = 256;

/**
 * @param {Map<string, any>} map
 * @param {string} key
 * @param {unknown} value
 */
function remember(map, key, value) {
  map.delete(key);
  map.set(key, value);
  if (map.size > MAX_REMEMBERED) map.delete([...map.keys()][0]);
}

/** @param {string} body */
async function post(body) {
  const options = { method: "POST", unix: SOCKET, body, signal: AbortSignal.timeout(REPLY_LIMIT_MS) };
  const reply = await fetch("http://pitlane/line", options);
  return reply.text();
}

/** @param {number} ms */
function pause(ms) {
  return new Promise((done) => setTimeout(done, ms).unref());
}

/** @param {{client: any, directory: string, worktree: string}} plugin */
export const PitlaneAnswers = async ({ client, directory, worktree }) => {
  /** The parent of each subagent's session. */
  const parents = new Map();
  /** The last prompt of each session. The next must name its agent, or a planner would turn into a builder. */
  const lastPrompts = new Map();
  /** The tool and the arguments of each call, since a request names only some of them. */
  const calls = new Map();
  /** The session of each open request, by the request's id. */
  const openRequests = new Map();
  const line = openLine({ agent: AGENT, post, pause, sessions: () => [...lastPrompts.keys()], carryOut });

  /** @param {any} instruction */
  async function carryOut(instruction) {
    const result = await send(instruction);
    if (result.response.status === 404 && instruction.type === "answer") throw new Error(CLOSED);
    if (!result.response.ok) throw new Error(`it said ${result.response.status}`);
  }

  /** @param {any} instruction */
  function send({ type, session, key, reply, text }) {
    const path = { id: session };
    if (type === "interrupt") return client.session.abort({ path });
    if (type === "prompt") {
      const { agent, model, variant } = lastPrompts.get(session);
      const body = { agent, model, variant: variant ?? model?.variant, parts: [{ type: "text", text }] };
      return client.session.promptAsync({ path, body });
    }
    // The first answer wins, even if two come in one reply.
    if (!openRequests.has(key)) throw new Error(CLOSED);
    openRequests.delete(key);
    // The plugin's client has no method for a question, or for a denial's reason.
    return client._client.post(reply).finally(() => line.withdraw(key));
  }

  /**
   * @param {string} sessionID
   * @returns {string}
   */
  function rootOf(sessionID) {
    return parents.has(sessionID) ? rootOf(parents.get(sessionID)) : sessionID;
  }

  /** @param {any} asked */
  async function openRequest(asked) {
    openRequests.set(asked.id, asked.sessionID);
    const call = calls.get(asked.tool?.callID);
    const planFile = call?.tool === "plan_exit" ? findPlan(asked) : undefined;
    const plan = planFile && (await readFile(planFile, "utf8").catch(() => undefined));
    const subagent = parents.has(asked.sessionID) ? asked.sessionID : undefined;
    const session = IS_SERVER ? rootOf(asked.sessionID) : undefined;
    if (openRequests.has(asked.id)) line.offer(asked.id, { asked, call, plan, planFile, subagent, directory }, session);
  }

  /**
   * The question that ends planning names the plan's file, and does not hold the plan.
   *
   * @param {any} asked
   */
  function findPlan(asked) {
    const file = /^Plan at (.+) is complete\./.exec(asked.questions?.[0]?.question)?.[1];
    return file && resolve(worktree, file);
  }

  /** @param {string} id */
  function closeRequest(id) {
    openRequests.delete(id);
    line.withdraw(id);
  }

  /** @param {any} message */
  function notePrompt({ role, sessionID, id, agent, model, variant }) {
    const last = lastPrompts.get(sessionID);
    // An older prompt is told of again when its summary is written. Ids sort by time.
    if (role !== "user" || parents.has(sessionID) || last?.id > id) return;
    remember(lastPrompts, sessionID, { id, agent, model, variant });
    if (!last) void line.tell();
  }

  /** @param {{type: string, properties: any}} event */
  async function take({ type, properties }) {
    switch (type) {
      case "session.created":
        if (properties.info?.parentID) remember(parents, properties.info.id, properties.info.parentID);
        break;
      case "message.updated":
        notePrompt(properties.info);
        break;
      case "permission.asked":
      case "question.asked":
        await openRequest(properties);
        break;
      case "permission.replied":
      case "question.replied":
      case "question.rejected":
        closeRequest(properties.requestID);
        break;
      case "session.idle":
        // An interrupt ends a session's requests without a reply to each.
        for (const [id, owner] of openRequests) {
          if (owner === properties.sessionID) closeRequest(id);
        }
        break;
      case "server.instance.disposed":
        for (const id of openRequests.keys()) closeRequest(id);
        line.close();
        break;
    }
  }

  return {
    // A monitor must never break what it watches, or make it wait.
    event: async (/** @type {any} */ { event }) => void take(event).catch(() => {}),
    "tool.execute.before": async (/** @type {any} */ input, /** @type {any} */ output) => {
      remember(calls, input?.callID, { tool: input?.tool, args: output?.args });
    },
    "tool.execute.after": async (/** @type {any} */ input) => void calls.delete(input?.callID),
  };
};
