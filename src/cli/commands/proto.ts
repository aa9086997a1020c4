import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { SchemaError, ValidationError } from '../../common/errors';
import { protoText } from '../../schema/proto/print';
import { Exit } from '../exit';
import { assertWritable, type FileFlags } from '../files';
import type { Invocation } from '../invocation';
import { storedTables } from '../tables';

export async function run({ args, flags, output, connect }: Invocation<FileFlags>) {
  const schemas = (await storedTables(await connect(), args)).map(({ layout }) => layout.schema);
  const protos = schemas
    .filter(({ storage }) => args.length > 0 || storage === 'protobuf')
    .map((schema) => ({ entity: schema.name, proto: protoText(schema) }));
  if (protos.length === 0)
    throw new SchemaError('No entity under this prefix is stored as protobuf.');

  const folder = flags.output;
  if (folder === undefined) {
    if (protos.length > 1 && !output.json) {
      const names = protos.map(({ entity }) => entity).join(', ');
      throw new ValidationError(
        `Each entity has a file of its own; give --output, or one of ${names}.`,
      );
    }
    for (const one of protos) await output.show(one, () => one.proto.trimEnd().split('\n'));
    return Exit.ok;
  }
  const files = protos.map(({ entity }) => ({
    entity,
    file: path.join(folder, `${path.basename(entity)}.proto`),
  }));
  for (const { file } of files) assertWritable(file, flags.overwrite);
  mkdirSync(folder, { recursive: true });
  files.forEach(({ file }, at) => writeFileSync(file, protos[at].proto));
  for (const written of files) await output.show(written, () => [written.file]);
  return Exit.ok;
}
