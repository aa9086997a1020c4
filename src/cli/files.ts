import { accessSync, constants, createWriteStream, existsSync, statSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { pipeline } from 'node:stream/promises';
import { ValidationError } from '../common/errors';

/** The options of a command that writes files. */
export interface FileFlags {
  output?: string;
  overwrite?: boolean;
}

/** Refuses to replace a file unless the user asked, and anything that is not a plain file. */
export function assertWritable(file: string, overwrite: boolean | undefined): void {
  if (!existsSync(file)) return;
  if (!statSync(file).isFile()) throw new ValidationError(`${file} is not a plain file.`);
  if (!overwrite) throw new ValidationError(`${file} is there already; --overwrite replaces it.`);
}

/** The system's folder for temporary files, which a container may not be allowed to write to. */
export function temporaryFolder(): string {
  const folder = tmpdir();
  try {
    accessSync(folder, constants.W_OK);
    return folder;
  } catch {
    throw new ValidationError(
      `A temporary file is needed, and ${folder} cannot be written to; set TMPDIR to a folder that can, or use --output.`,
    );
  }
}

/** Writes a file that only its owner may read. It appears under its name only once complete. */
export async function writeAtomically(file: string, texts: AsyncIterable<string>): Promise<void> {
  const partial = `${file}.${process.pid}.partial`;
  try {
    await pipeline(
      texts,
      createWriteStream(partial, { mode: 0o600, flush: true, highWaterMark: 1 << 18 }),
    );
    await rename(partial, file);
  } finally {
    await rm(partial, { force: true });
  }
}
