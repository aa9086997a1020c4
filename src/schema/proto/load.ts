import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type * as Protobuf from 'protobufjs';

/** The parser, loaded on first use: most programs have no `.proto` file. */
export function protobufjs(): typeof Protobuf {
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  return require('protobufjs') as typeof Protobuf;
}

/** Parses a file and all that it imports. An error's message is a clause that names the cause. */
export function loadProto(file: string): Protobuf.Root {
  const { Namespace, Root, common, parse } = protobufjs();
  const root = new Root();
  const seen = new Set<string>();

  const addFile = (path: string) => {
    if (seen.has(path)) return;
    seen.add(path);
    const source = new TextDecoder().decode(readFileSync(path)).replace(/\r\n?/g, '\n');
    if (source.includes('\0')) throw new Error(`${path} is not UTF-8 text; save it as UTF-8`);
    let parsed: Protobuf.IParserResult;
    try {
      parsed = parse(source, root, { keepCase: true });
    } catch (cause) {
      throw new Error(`${path} is not valid: ${(cause as Error).message}`, { cause });
    }
    for (const name of parsed.imports ?? []) {
      if (!addImport(name, path)) {
        throw new Error(
          `${path} imports ${name}, which is not in its folder, a folder above it or the working directory`,
        );
      }
    }
    for (const name of parsed.weakImports ?? []) addImport(name, path);
  };

  const addImport = (name: string, importer: string): boolean => {
    const bundled = name.startsWith('google/protobuf/') ? common.get(name) : null;
    if (bundled) {
      if (!seen.has(name)) root.addJSON(bundled.nested ?? {});
      seen.add(name);
      return true;
    }
    const path = importRoots(importer)
      .map((folder) => join(folder, name))
      .find((candidate) => existsSync(candidate));
    if (path !== undefined) addFile(path);
    // Google's other files, such as descriptor.proto, serve options and hold no stored type.
    return path !== undefined || name.startsWith('google/');
  };

  const path = resolve(file);
  if (!existsSync(path)) {
    throw new Error(`${path} does not exist; give a path from the working directory`);
  }
  addFile(path);
  try {
    // This settles every field's presence and packing before it looks up any type. Root's own
    // method would first refuse extensions of descriptor.proto.
    Namespace.prototype.resolveAll.call(root);
  } catch {
    // An undefined type matters only in a field that a class uses, and is reported there.
  }
  return root;
}

/** Where `protoc -I` might have pointed: the importer's folder, those above it, and here. */
function importRoots(importer: string): string[] {
  const folders: string[] = [];
  for (let folder = dirname(importer); !folders.includes(folder); folder = dirname(folder)) {
    folders.push(folder);
  }
  return [...folders, process.cwd()];
}
