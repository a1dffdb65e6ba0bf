// Written by `pitlane hooks install`, and removed by `pitlane hooks uninstall`.
import { spawn } from "node:child_process";

const PITLANE = "{program}";
const MOST_WAITING = 64;
const waiting = [];

/** Hands each event to `pitlane hook`, in order. It never throws, and the agent never waits for it. */
function report(/** @type {string} */ agent, /** @type {string} */ event, /** @type {object} */ fields) {
  if (waiting.length < MOST_WAITING && waiting.push({ agent, hook_event_name: event, pid: process.pid, ...fields }) === 1) send();
}

function send() {
  let isOver = false;
  const next = () => {
    if (isOver) return;
    isOver = true;
    waiting.shift();
    if (waiting.length > 0) send();
  };
  try {
    const hook = spawn(PITLANE, ["hook"], { stdio: ["pipe", "ignore", "ignore"], windowsHide: true });
    hook.on("error", next).on("exit", next).unref();
    hook.stdin.on("error", () => {}).end(JSON.stringify(waiting[0]));
  } catch {
    next();
  }
}

