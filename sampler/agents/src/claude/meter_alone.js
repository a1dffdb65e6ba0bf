/** @param {Parameters<typeof registerMeter>[0]} on */
export function register(on) {
  registerMeter(on);
}
