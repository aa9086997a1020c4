import type { KeyFacts } from './key-inspector';
import { nameText, patternOf, WILDCARD } from './key-name';

/** Totals for the keys that start with the same levels. */
export interface Pattern {
  /** The last of those levels: a name, a placeholder such as `<int>`, or `*` for many names. */
  level: string;
  keys: number;
  bytes: number;
  /** Keys with a deadline. */
  expiring: number;
  /** Keys with no deadline, other than Keywright's own bookkeeping. */
  lasting: number;
  /** The Redis types of the keys that end at this level. */
  types: string[];
  /** The largest first. */
  children: Pattern[];
}

/** A node with more children than this folds the smaller ones into `*`. */
const MAX_CHILDREN = 256;
const KEPT_CHILDREN = 64;
const MAX_NODES = 20_000;
/** The finished tree folds children into `*` above this many with one key, or this many in all. */
const SHOWN_SINGLES = 8;
const SHOWN_CHILDREN = 50;

class TreeNode {
  keys = 0;
  bytes = 0;
  expiring = 0;
  lasting = 0;
  readonly types: string[] = [];
  readonly children = new Map<string, TreeNode>();

  merge(other: TreeNode): void {
    this.keys += other.keys;
    this.bytes += other.bytes;
    this.expiring += other.expiring;
    this.lasting += other.lasting;
    for (const type of other.types) this.addType(type);
    for (const [label, child] of other.children) this.mergeChild(label, child);
    if (this.children.size > MAX_CHILDREN) this.keepLargest(KEPT_CHILDREN);
  }

  addType(type: string): void {
    if (!this.types.includes(type)) this.types.push(type);
  }

  /** The larger of a child's shares in the keys and in the memory. */
  share(child: TreeNode): number {
    return Math.max(child.keys / this.keys, child.bytes / (this.bytes || 1));
  }

  keepLargest(count: number): void {
    const ranked = [...this.children.values()].sort((a, b) => this.share(b) - this.share(a));
    const kept = new Set(ranked.slice(0, count));
    this.fold((child) => !kept.has(child));
  }

  fold(isMinor: (child: TreeNode) => boolean): void {
    for (const [label, child] of [...this.children]) {
      if (label === WILDCARD || !isMinor(child)) continue;
      this.children.delete(label);
      this.mergeChild(WILDCARD, child);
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

  private mergeChild(label: string, child: TreeNode): void {
    const held = this.children.get(label);
    if (held) held.merge(child);
    else this.children.set(label, child);
  }
}

/** Totals by key pattern, in memory that does not grow with the number or variety of the keys. */
export class PatternTree {
  private readonly root = new TreeNode();
  /** An upper bound, since folding removes nodes without counting them. */
  private nodeCount = 1;

  add(key: KeyFacts, lasting: boolean): void {
    const labels = patternOf(key.name);
    let node = this.root;
    for (let depth = 0; ; depth++) {
      node.keys++;
      node.bytes += key.bytes ?? 0;
      if (key.expires) node.expiring++;
      if (lasting) node.lasting++;
      if (depth === labels.length) break;
      node = this.childOf(node, labels[depth]);
    }
    if (key.type) node.addType(key.type);
    if (this.nodeCount > MAX_NODES) this.shrink();
  }

  /** The patterns under one root, whose level is empty. No key may be added afterwards. */
  finish(): Pattern {
    return this.root.finish('');
  }

  private childOf(parent: TreeNode, label: string): TreeNode {
    let child = parent.children.get(label);
    if (child) return child;
    if (parent.children.size >= MAX_CHILDREN) parent.keepLargest(KEPT_CHILDREN);
    // Copies the label, since V8 keeps a whole string alive for a slice of it.
    const own = Buffer.from(label, 'latin1').toString('latin1');
    child = parent.children.get(own) ?? new TreeNode();
    parent.children.set(own, child);
    this.nodeCount++;
    return child;
  }

  private shrink(): void {
    for (let least = 2; (this.nodeCount = this.root.size()) > MAX_NODES / 2; least *= 2) {
      this.root.prune(least);
    }
  }
}
