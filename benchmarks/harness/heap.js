/** The bytes that a contender's process holds after a full collection. */
export function liveBytes() {
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}
