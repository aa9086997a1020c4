import { randomUUID } from 'node:crypto';
import { open, rm, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';

const CHUNK_BYTES = 256 * 1024;
const NEWLINE = 10;

/** From the offset of one line to the end of that line or of a later one. */
export type Span = [start: number, end: number];

export interface SpooledLine {
  readonly offset: number;
  readonly text: string;
}

/** A temporary file of lines, each known by its offset. It holds a dump until all of it is settled. */
export class Spool {
  /** The offset of the next line. */
  size = 0;
  private unwritten: string[] = [];
  private written = 0;

  private constructor(private readonly file: FileHandle) {}

  /** The file loses its name at once, so that even a killed process leaves no data behind. */
  static async open(folder: string): Promise<Spool> {
    const path = join(folder, `keywright-${randomUUID()}.spool`);
    const file = await open(path, 'wx+', 0o600);
    await rm(path);
    return new Spool(file);
  }

  /** Adds a line, which can be read after the next `flush`, and gives its offset. */
  append(text: string): number {
    const offset = this.size;
    this.unwritten.push(text);
    this.size += Buffer.byteLength(text) + 1;
    return offset;
  }

  async flush(): Promise<void> {
    if (this.unwritten.length === 0) return;
    let bytes = Buffer.from(`${this.unwritten.splice(0).join('\n')}\n`);
    while (bytes.length > 0) {
      const { bytesWritten } = await this.file.write(bytes, 0, bytes.length, this.written);
      this.written += bytesWritten;
      bytes = bytes.subarray(bytesWritten);
    }
  }

  /** Takes back the lines from an offset on. */
  async rewind(offset: number): Promise<void> {
    await this.flush();
    this.size = this.written = offset;
  }

  /** The lines of a span, a chunk at a time. */
  async *lines([start, end]: Span, chunkBytes = CHUNK_BYTES): AsyncGenerator<SpooledLine[]> {
    for (let offset = start, length = chunkBytes; offset < end;) {
      const chunk = Buffer.allocUnsafe(Math.min(length, end - offset));
      const { bytesRead } = await this.file.read(chunk, 0, chunk.length, offset);
      if (bytesRead < chunk.length)
        throw new Error('The temporary file of the dump was cut short.');
      const lines: SpooledLine[] = [];
      let from = 0;
      for (let to; (to = chunk.indexOf(NEWLINE, from)) >= 0; from = to + 1) {
        lines.push({ offset: offset + from, text: chunk.toString('utf8', from, to) });
      }
      offset += from;
      if (lines.length > 0) yield lines;
      else length *= 4;
    }
  }

  async lineAt(offset: number): Promise<string> {
    const first = await this.lines([offset, this.written], 1024).next();
    return (first.value as SpooledLine[])[0].text;
  }

  close(): Promise<void> {
    return this.file.close();
  }
}
