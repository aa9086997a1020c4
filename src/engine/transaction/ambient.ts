/** Finds the transaction that a call is made in, from its async context. */
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Context } from '../context';
import type { TransactionBuffer } from './buffer';

/** A transaction around the caller. Work that outlives it keeps the frame, so its end empties it. */
interface Frame {
  buffer: TransactionBuffer | undefined;
}

/** The frames of every store, the outermost first. */
const storage = new AsyncLocalStorage<readonly Frame[]>();
let openFrames = 0;

const liveFrames = () => storage.getStore()?.filter(({ buffer }) => buffer) ?? [];

/** The innermost transaction of a store that the caller is in. */
export function ambientBuffer(context: Context): TransactionBuffer | undefined {
  if (openFrames === 0) return undefined;
  return storage.getStore()?.findLast(({ buffer }) => buffer?.run.context === context)?.buffer;
}

/** Makes a transaction ambient for a function and all that it starts, until the function ends. */
export async function runInside<R>(buffer: TransactionBuffer, body: () => Promise<R>): Promise<R> {
  const frame: Frame = { buffer };
  openFrames++;
  try {
    return await storage.run([...liveFrames(), frame], body);
  } finally {
    frame.buffer = undefined;
    // On Node 20 an enabled storage slows every promise of the process.
    if (--openFrames === 0) storage.disable();
  }
}

/** Runs a function, and all that it starts, outside a store's transactions. */
export function runOutside<R>(context: Context, body: () => R): R {
  if (!ambientBuffer(context)) return body();
  const others = liveFrames().filter(({ buffer }) => buffer!.run.context !== context);
  return storage.run(others, body);
}

/** The buffer for a call through `tx`: its own, or that of a transaction nested in it. */
export function innermost(own: TransactionBuffer): TransactionBuffer {
  const ambient = ambientBuffer(own.run.context);
  return ambient?.isWithin(own) ? ambient : own;
}
