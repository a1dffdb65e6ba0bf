// `pitlane hooks install --answer` has added the parts that answer.

/** It is in a folder that only this user can enter, so no one else can pose as the sampler. */
const SOCKET = "{socket}";
const RETRY_MS = 1000;
/** The sampler replies sooner than this even when it has nothing to say. */
const REPLY_LIMIT_MS = 280_000;
/** A larger request is left to the terminal. */
const MAX_REQUEST_CHARS = 1 << 20;
const CLOSED = "it has been answered already";
/** What `carryOut` resolves to when it cannot tell whether the terminal's answer came first. */
const UNCONFIRMED = Symbol();

/**
 * What differs between agents.
 *
 * @typedef {object} Side
 * @property {string} agent
 * @property {(body: string) => Promise<string>} post Posts to `/line` on the socket.
 * @property {(ms: number) => Promise<unknown>} pause
 * @property {() => string[] | null} sessions Those that can be prompted, or null for the only one.
 * @property {(instruction: any) => Promise<unknown>} carryOut Resolves once the agent has taken it.
 */

/**
 * Keeps one post open to the sampler. It tells of the open requests, and its reply brings
 * instructions. Nothing here throws, and the agent never waits for it.
 *
 * @param {Side} side
 */
function openLine(side) {
  const name = randomName();
  /** @type {Map<string, object>} */
  const requests = new Map();
  /** @type {object[]} */
  const outcomes = [];
  let version = 0;
  let isClosed = false;

  async function tell() {
    if (isClosed) return;
    const ownVersion = ++version;
    try {
      const report = { sessions: side.sessions(), requests: [...requests.values()], outcomes: outcomes.splice(0) };
      const reply = await side.post(JSON.stringify({ agent: side.agent, name, version: ownVersion, report }));
      for (const instruction of JSON.parse(reply).instructions) void obey(instruction);
    } catch {
      await side.pause(RETRY_MS).catch(close);
    }
    if (ownVersion === version) void tell();
  }

  /** @param {{number: number, expiresAt: number}} instruction */
  async function obey(instruction) {
    if (isClosed || Date.now() > instruction.expiresAt) return;
    try {
      const result = await side.carryOut(instruction);
      outcomes.push({ number: instruction.number, isUnconfirmed: result === UNCONFIRMED });
    } catch (error) {
      outcomes.push({ number: instruction.number, error: error instanceof Error ? error.message : String(error) });
    }
    void tell();
  }

  /**
   * @param {string} key
   * @param {object} request
   * @param {string} [session]
   */
  function offer(key, request, session) {
    if (JSON.stringify(request).length > MAX_REQUEST_CHARS) return;
    requests.set(key, { key, request, session });
    void tell();
  }

  /** @param {string} key */
  function withdraw(key) {
    if (requests.delete(key)) void tell();
  }

  function close() {
    isClosed = true;
  }

  void tell();
  return { offer, withdraw, tell, close };
}

function randomName() {
  return [Date.now(), Math.random(), Math.random()].map((number) => number.toString(36)).join("");
}

