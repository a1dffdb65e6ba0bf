/** The program that takes the figures to the sampler. */
const PITLANE = "{program}";
const HAND_OVER_MS = 6000;

/**
 * @param {any} $
 * @param {any} measure
 */
async function handOver($, measure) {
  const figures = { session_id: await $.session.id(), cost: measure.cost, rateLimits: measure.rateLimits };
  const command = [PITLANE, "hook", "--agent", "claude", "--background", "--usage"];
  await $.process.run(command, { stdin: JSON.stringify(figures), timeoutMs: HAND_OVER_MS });
}

/**
 * Tells Pitlane of the session's cost and the account's limits. The session never waits for it.
 *
 * @param {(event: string, hook: ($: any, event: any, next: any) => unknown) => void} on
 */
function registerMeter(on) {
  on("session.measure", ($, event, next) => {
    if (event.changed?.includes("rateLimits") || event.changed?.includes("cost")) {
      handOver($, event).catch(() => {});
    }
    return next(event);
  });
}

