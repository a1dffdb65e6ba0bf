#!/usr/bin/env node
// Runs the native program of this platform. Hooks and the service call a copy of that, with no Node.js between.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

const IS_WINDOWS = process.platform === "win32";
const PACKAGE = `@pitlane/${process.platform}-${process.arch}`;

/**
 * @param {string} why
 * @returns {never}
 */
function fail(why) {
  console.error(`pitlane: ${why}`);
  process.exit(1);
}

/** @returns {string} */
function findProgram() {
  try {
    return createRequire(import.meta.url).resolve(`${PACKAGE}/pitlane${IS_WINDOWS ? ".exe" : ""}`);
  } catch {
    return fail(`${PACKAGE} is missing. Either npm left out optional packages, or there is none for this platform`);
  }
}

const program = spawn(findProgram(), process.argv.slice(2), { stdio: "inherit" });
program.on("error", (error) => fail(error.message));
program.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  // On Windows the console tells the program itself, and passing a signal on would kill it.
  process.on(signal, () => IS_WINDOWS || program.kill(signal));
}
