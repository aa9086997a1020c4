import path from 'node:path';
import type * as TypeScript from 'typescript';
import { ROOT } from '../support/root';

// Node's own loader: inside jest's sandbox the compiler is several times slower.
export const ts: typeof TypeScript = process.getBuiltinModule('module').createRequire(__filename)(
  'typescript',
);

/** A strict program in which `keywright` is `src`. */
export function compile(
  files: string[],
  options: TypeScript.CompilerOptions = {},
  host?: TypeScript.CompilerHost,
) {
  const defaults = {
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.Node20,
    lib: ['lib.es2023.d.ts'],
    types: ['node'],
    strict: true,
    experimentalDecorators: true,
    paths: { keywright: [path.join(ROOT, 'src/index.ts')] },
  };
  return ts.createProgram(files, { ...defaults, ...options }, host);
}
