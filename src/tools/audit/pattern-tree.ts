import { nameText, patternOf, WILDCARD } from './key-name';
import type { KeyFacts } from './probe';

/** The keys that start with some levels. */
export interface Pattern {
  /** The last of those levels: a name, a placeholder such as `<int>`, or `*` for many names. */
  level: string;
  keys: number;
  bytes: number;
  /** Keys with a deadline. */
  expiring: number;
  /** Keys with none, other than Keywright's own bookkeeping. */
  lasting: number;
  /** The Redis types of the keys that end at this level. */
  types: string[];
  /** The largest first. */
  children: Pattern[];
}

/** A branch folds its rarer children into `*` when it has more than this. */
const MAX_CHILDREN = 256;
const KEPT_CHILDREN = 64;
const MAX_BRANCHES = 20_000;
/** In the finished tree, how many one-key children, and how many in all, stand unfolded. */
const SHOWN_SINGLES = 8;
const SHOWN_CHILDREN = 50;

class Branch {
  keys = 0;
  bytes = 0;
  expiring = 0;
  lasting = 0;
  readonly types: string[] = [];
  readonly children = new Map<string, Branch>();

  absorb(other: Branch): void {
    this.keys += other.keys;
    this.bytes += other.bytes;
    this.expiring += other.expiring;
    this.lasting += other.lasting;
    for (const type of other.types) this.addType(type);
    for (const [label, child] of other.children) this.adopt(label, child);
    if (this.children.size > MAX_CHILDREN) this.keepLargest(KEPT_CHILDREN);
  }

  addType(type: string): void {
    if (!this.types.includes(type)) this.types.push(type);
  }

  /** The larger of a child's shares in the keys and in the memory. */
  share(child: Branch): number {
    return Math.max(child.keys / this.keys, child.bytes / (this.bytes || 1));
  }

  keepLargest(count: number): void {
    const ranked = [...this.children.values()].sort((a, b) => this.share(b) - this.share(a));
    const kept = new Set(ranked.slice(0, count));
    this.fold((child) => !kept.has(child));
  }

  fold(isMinor: (child: Branch) => boolean): void {
    for (const [label, child] of [...this.children]) {
      if (label === WILDCARD || !isMinor(child)) continue;
      this.children.delete(label);
      this.adopt(WILDCARD, child);
    }
  }

  size(): number {
    let size = 1;
    for (const child of this.children.values()) size += child.size();
    return size;
  }

  /** Folds, at every depth, what holds fewer keys than `least`. */
  prune(least: number): void {
    if (this.children.size > 1) this.fold((child) => child.keys < least);
    for (const child of this.children.values()) child.prune(least);
  }

  finish(level: string): Pattern {
    const singles = [...this.children.values()].filter((child) => child.keys === 1).length;
    if (singles > SHOWN_SINGLES) this.fold((child) => child.keys === 1 && this.share(child) < 0.2);
    if (this.children.size > SHOWN_CHILDREN || this.children.has(WILDCARD)) {
      const typical = Array.from(this.children.values(), ({ keys }) => keys).sort((a, b) => a - b);
      // Among many names, one with about as many keys as the next is probably an id.
      const usual = typical.length > SHOWN_SINGLES ? typical[typical.length >> 1] : 1;
      this.fold((child) => child.keys <= 4 * usual && this.share(child) < 0.05);
    }
    const children = Array.from(this.children, ([label, child]) => child.finish(nameText(label)));
    children.sort((a, b) => b.bytes - a.bytes || b.keys - a.keys || (a.level < b.level ? -1 : 1));
    const { keys, bytes, expiring, lasting, types } = this;
    return { level, keys, bytes, expiring, lasting, types: types.sort(), children };
  }

  private adopt(label: string, child: Branch): void {
    const held = this.children.get(label);
    if (held) held.absorb(child);
    else this.children.set(label, child);
  }
}

/** Totals by key pattern, in memory that does not grow with the number or variety of the keys. */
export class PatternTree {
  private readonly root = new Branch();
  /** Never fewer than there are. */
  private branches = 1;

  add(key: KeyFacts, lasting: boolean): void {
    const labels = patternOf(key.name);
    let branch = this.root;
    for (let depth = 0; ; depth++) {
      branch.keys++;
      branch.bytes += key.bytes ?? 0;
      if (key.expires) branch.expiring++;
      if (lasting) branch.lasting++;
      if (depth === labels.length) break;
      branch = this.childOf(branch, labels[depth]);
    }
    if (key.type) branch.addType(key.type);
    if (this.branches > MAX_BRANCHES) this.shrink();
  }

  /** The patterns under one root, whose level is empty. No key may be added afterwards. */
  finish(): Pattern {
    return this.root.finish('');
  }

  private childOf(parent: Branch, label: string): Branch {
    let child = parent.children.get(label);
    if (child) return child;
    if (parent.children.size >= MAX_CHILDREN) parent.keepLargest(KEPT_CHILDREN);
    // A copy, since a slice would keep its whole key alive.
    const own = Buffer.from(label, 'latin1').toString('latin1');
    child = parent.children.get(own) ?? new Branch();
    parent.children.set(own, child);
    this.branches++;
    return child;
  }

  private shrink(): void {
    for (let least = 2; (this.branches = this.root.size()) > MAX_BRANCHES / 2; least *= 2) {
      this.root.prune(least);
    }
  }
}
