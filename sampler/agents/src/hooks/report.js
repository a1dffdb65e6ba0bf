// Written by `pitlane hooks install`, and removed by `pitlane hooks uninstall`.
import { spawn } from "node:child_process";

const PITLANE = "{program}";
/** Events that come while this many are waiting are dropped. */
const MAX_WAITING = 64;
/** The events that have not been delivered yet. The first is the one being sent. */
const waiting = [];

/**
 * Hands each event to `pitlane hook`, in order. It never throws, and the agent never waits for it.
 *
 * @param {string} agent
 * @param {string} event
 * @param {object} fields
 */
function report(agent, event, fields) {
  if (waiting.length >= MAX_WAITING) return;
  waiting.push({ agent, hook_event_name: event, pid: process.pid, ...fields });
  if (waiting.length === 1) sendFirstWaiting();
}

function sendFirstWaiting() {
  // A child process can emit both "error" and "exit", and only the first may move the queue on.
  let isFinished = false;
  const finish = () => {
    if (isFinished) return;
    isFinished = true;
    waiting.shift();
    if (waiting.length > 0) sendFirstWaiting();
  };
  try {
    const options = { stdio: ["pipe", "ignore", "ignore"], windowsHide: true };
    const hook = spawn(PITLANE, ["hook", "--background"], options);
    hook.on("error", finish);
    hook.on("exit", finish);
    hook.unref();
    // Without a listener, a failed write would be thrown in the agent.
    hook.stdin.on("error", () => {});
    hook.stdin.end(JSON.stringify(waiting[0]));
  } catch {
    finish();
  }
}

