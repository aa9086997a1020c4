/** The most keys that are remembered. Past that, every read in flight counts as overtaken. */
const MAX_KEYS = 4096;

/**
 * The keys that changed while reads were in flight. An invalidation comes on another connection than
 * the reply that it outdates, so it may come first.
 */
export class RecentChanges {
  /** The number of each key's last change. */
  private readonly changes = new Map<string, number>();
  private count = 0;
  private forgottenUpTo = 0;
  private reads = 0;

  /** Gives the mark for `changedSince`. Call `endRead` when the read ends, however it ends. */
  startRead(): number {
    this.reads++;
    return this.count;
  }

  endRead(): void {
    if (--this.reads === 0 && this.changes.size > 0) this.changes.clear();
  }

  add(key: string): void {
    if (this.reads === 0) return;
    if (this.changes.set(key, ++this.count).size > MAX_KEYS) this.addAll();
  }

  addAll(): void {
    this.forgottenUpTo = ++this.count;
    this.changes.clear();
  }

  changedSince(mark: number, key: string): boolean {
    return (this.changes.get(key) ?? this.forgottenUpTo) > mark;
  }
}
