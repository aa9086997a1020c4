const { setTimeout: sleep } = require('node:timers/promises');

/** Polls until `condition` gives a truthy value, and returns that value. */
async function until(description, condition, timeoutMs = 30_000) {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const value = await condition();
    if (value) return value;
    if (performance.now() > deadline) throw new Error(`Timed out waiting until ${description}.`);
    await sleep(15);
  }
}

module.exports = { until };
