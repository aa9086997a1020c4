import { Fifo } from './fifo';
import { clearTimeout, setTimeout } from './timers';

/** The one per-key queue. One job holds each key, and the others wait in the order of their coming. */
export class KeyedQueue<Key, Job> {
  /** An entry for each key that is held, with a queue once a job has had to wait. */
  private readonly waiting = new Map<Key, Fifo<Job> | undefined>();

  /** True if the key was free, and the job now holds it. Otherwise `next` will give the job later. */
  enter(key: Key, job: Job): boolean {
    if (!this.waiting.has(key)) {
      this.waiting.set(key, undefined);
      return true;
    }
    let queue = this.waiting.get(key);
    if (!queue) this.waiting.set(key, (queue = new Fifo()));
    queue.push(job);
    return false;
  }

  isHeld(key: Key): boolean {
    return this.waiting.has(key);
  }

  /** The job that `next` would give. */
  peek(key: Key): Job | undefined {
    return this.waiting.get(key)?.peek();
  }

  /** Passes a key on to the first job that waits, and gives that job. With none, the key is free. */
  next(key: Key): Job | undefined {
    const job = this.waiting.get(key)?.shift();
    if (job === undefined) this.waiting.delete(key);
    return job;
  }
}

/** For a mutex that only saves retries, and so must not let one slow task hold up the rest. */
export interface MutexLimits {
  /** Milliseconds after which a running task passes its keys on. */
  readonly maxHold: number;
  /** Milliseconds after which a waiting task starts without its keys. */
  readonly maxWait: number;
}

/** Runs tasks that share a key one after the other, each in its own caller's async context. */
export class KeyedMutex<Key> {
  /** A job is called when it is given a key, and says whether it still wants that. */
  private readonly queue = new KeyedQueue<Key, (key: Key) => boolean>();

  constructor(private readonly limits?: MutexLimits) {}

  isHeld(key: Key): boolean {
    return this.queue.isHeld(key);
  }

  /** `keys` must be distinct. A task joins all their queues at once, so no two wait for each other. */
  async run<Result>(keys: readonly Key[], task: () => Result | Promise<Result>): Promise<Result> {
    const { queue, limits } = this;
    const held: Key[] = [];
    let started = false;
    let start!: () => void;
    const grant = (key: Key) => {
      if (!started && held.push(key) === keys.length) start();
      return !started;
    };
    const release = () => {
      for (const key of held.splice(0)) while (queue.next(key)?.(key) === false);
    };
    for (const key of keys) if (queue.enter(key, grant)) held.push(key);
    if (held.length < keys.length) {
      const granted = new Promise<void>((resolve) => (start = resolve));
      await (limits ? whenSlow(granted, limits.maxWait, start) : granted);
    }
    started = true;
    try {
      return await (limits ? whenSlow(task(), limits.maxHold, release) : task());
    } finally {
      release();
    }
  }
}

/** Waits for a promise, and calls `onSlow` if that takes more than `limit` milliseconds. */
export async function whenSlow<T>(
  pending: T | Promise<T>,
  limit: number,
  onSlow: () => void,
): Promise<T> {
  const timer = setTimeout(onSlow, limit);
  try {
    return await pending;
  } finally {
    clearTimeout(timer);
  }
}
