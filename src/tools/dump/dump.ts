import { tmpdir } from 'node:os';
import { readAhead } from '../../common/read-ahead';
import type { Context } from '../../engine/context';
import { readSequence } from '../../records/ids/id-sequence';
import type { Table } from '../../records/table';
import { canHoldTenant } from '../tenant-records';
import { KeySpooler, type UnreadableKey } from './dump-keys';
import { STRUCTURES_FORMAT, type EndLine, type HeaderLine, type SectionLine } from './format';
import { RecordReader, type UnreadableRecord } from './record-reader';
import { Section } from './section';
import { settle, type DuplicateRecords } from './settle';
import { Spool, type Span } from './spool';

/** Something in Redis that a restore of the dump will not bring back. */
export type DumpFinding = UnreadableRecord | UnreadableKey | DuplicateRecords;

export interface DumpCounts {
  readonly entities: number;
  readonly records: number;
  /** The keys of structures. */
  readonly keys: number;
}

export interface DumpOptions {
  /** Dumps the structures under this context's prefix too. */
  readonly structuresOf?: Context;
  /** Dumps only this tenant's records and structures, and so no shared entity. */
  readonly tenant?: string | undefined;
  /** The folder for the temporary file. The default is the system's. */
  readonly spoolIn?: string;
  /** Called as the counts change. They are final before the first line is given. */
  readonly onProgress?: (counts: DumpCounts) => void;
}

type OnFinding = (finding: DumpFinding) => void | Promise<void>;

class DumpRun {
  private readonly sections: Section[];
  private readonly keys: KeySpooler | undefined;
  private contents: Span = [0, 0];
  private lastNumbers: Span = [0, 0];
  private keyLines = 0;

  constructor(
    tables: readonly Table[],
    private readonly spool: Spool,
    private readonly onFinding: OnFinding,
    private readonly options: DumpOptions,
  ) {
    const { structuresOf, tenant } = options;
    this.sections = tables
      .filter(({ layout }) => tenant === undefined || canHoldTenant(layout, tenant))
      .map((table) => new Section(new RecordReader(table, tenant), spool));
    for (const section of this.sections) section.linkTo(this.sections);
    this.keys =
      structuresOf && new KeySpooler(structuresOf, spool, onFinding, () => this.report(), tenant);
  }

  /** Reads everything into the spool. It yields, with no lines, before each step of a walk. */
  async *read(): AsyncGenerator<never[]> {
    const { sections, spool, keys, onFinding } = this;
    for (const section of sections) {
      yield [];
      for await (const results of readAhead(section.reader.walk())) {
        for (const result of results) {
          if (result && 'line' in result) section.add(result);
          else if (result) await onFinding(result);
        }
        await spool.flush();
        this.report();
        yield [];
      }
    }
    await settle(sections, spool, { onUnreadable: onFinding, onDuplicate: onFinding });
    if (keys) {
      this.contents = await keys.spoolContents();
      this.lastNumbers = await keys.spoolLastNumbers();
    }
    this.report();
  }

  /** Last numbers come before all that may hold one, so that even a part of a dump repeats none. */
  async *write(): AsyncGenerator<string[]> {
    const { sections } = this;
    const { records, keys } = this.counts();
    const heads = await Promise.all(sections.map(sectionLine));
    const formats = sections.map(({ reader }) => reader.layout.entry.format);
    const format = Math.max(keys > 0 ? STRUCTURES_FORMAT : 1, ...formats);
    yield [JSON.stringify({ keywright: 'dump', format } satisfies HeaderLine)];
    yield* this.writeKeys(this.lastNumbers);
    for (const [at, section] of sections.entries()) {
      yield [JSON.stringify(heads[at])];
      yield* section.lines();
    }
    yield* this.writeKeys(this.contents);
    const keyLines = this.keyLines || undefined;
    const end: EndLine = { end: 'dump', entities: sections.length, records, keyLines };
    yield [JSON.stringify(end)];
  }

  private async *writeKeys(span: Span): AsyncGenerator<string[]> {
    for await (const lines of this.spool.lines(span)) {
      this.keyLines += lines.length;
      yield lines.map(({ text }) => text);
    }
  }

  private counts(): DumpCounts {
    const records = this.sections.reduce((sum, { size }) => sum + size, 0);
    return { entities: this.sections.length, records, keys: this.keys?.count ?? 0 };
  }

  private report(): void {
    this.options.onProgress?.(this.counts());
  }
}

async function sectionLine({ reader: { table, layout } }: Section): Promise<SectionLine> {
  const { schema, entry } = layout;
  const sequence = await readSequence(table);
  return { entity: schema.name, sequence, version: entry.version, schema };
}

/**
 * The lines of a dump, a bounded number at a time. All is read and settled in a temporary file first.
 * Until then the batches are empty: each is a point at which the caller can stop.
 */
export async function* dumpLines(
  tables: readonly Table[],
  onFinding: OnFinding,
  options: DumpOptions = {},
): AsyncGenerator<string[]> {
  const spool = await Spool.open(options.spoolIn ?? tmpdir());
  try {
    const run = new DumpRun(tables, spool, onFinding, options);
    yield [];
    yield* run.read();
    yield* run.write();
  } finally {
    await spool.close();
  }
}
