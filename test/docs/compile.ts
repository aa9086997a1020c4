import path from 'node:path';
import type * as TypeScript from 'typescript';
import { ROOT } from '../support/root';

// Node's own loader: inside jest's sandbox the compiler is several times slower.
const ts: typeof TypeScript = process.getBuiltinModule('module').createRequire(__filename)(
  'typescript',
);

const options: TypeScript.CompilerOptions = {
  strict: true,
  target: ts.ScriptTarget.ES2022,
  lib: ['lib.es2023.d.ts', 'lib.esnext.disposable.d.ts'],
  module: ts.ModuleKind.ESNext,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  moduleDetection: ts.ModuleDetectionKind.Force,
  experimentalDecorators: true,
  emitDecoratorMetadata: true,
  skipLibCheck: true,
  types: ['node'],
  typeRoots: [path.join(ROOT, 'node_modules/@types')],
  paths: {
    keywright: [path.join(ROOT, 'src/index.ts')],
    'keywright/nestjs': [path.join(ROOT, 'src/nestjs/index.ts')],
    'keywright/testing': [path.join(ROOT, 'src/testing/index.ts')],
  },
};

const parsedFiles = new Map<string, TypeScript.SourceFile | undefined>();

/** Blanks out what an earlier block has already imported, so that each block can stand alone. */
function withoutRepeatedImports(code: string): string {
  const seen = new Set<string>();
  const source = ts.createSourceFile('page.ts', code, ts.ScriptTarget.Latest, true);

  for (const statement of source.statements.filter(ts.isImportDeclaration)) {
    const isRepeat = (binding: TypeScript.Node) => {
      const key = `${statement.moduleSpecifier.getText()} ${binding.getText()}`;
      return seen.has(key) || !seen.add(key);
    };
    const blank = (start: number, end: number) => {
      code = code.slice(0, start) + code.slice(start, end).replace(/./g, ' ') + code.slice(end);
    };

    const clause = statement.importClause;
    if (!clause) continue;
    if (!clause.namedBindings || !ts.isNamedImports(clause.namedBindings)) {
      if (isRepeat(clause)) blank(statement.getStart(), statement.end);
      continue;
    }
    const { elements } = clause.namedBindings;
    if (clause.name && isRepeat(clause.name))
      blank(clause.getStart(), clause.namedBindings.getStart());
    elements.forEach((element, position) => {
      if (isRepeat(element)) blank(element.getStart(), elements[position + 1]?.pos ?? elements.end);
    });
  }
  return code;
}

/** Type-checks a page's code against src, and turns it into a CommonJS script. */
export function compilePage(page: string, code: string): { errors: string[]; script: string } {
  const file = path.join(ROOT, `${page}.ts`);
  const source = ts.createSourceFile(
    file,
    `${withoutRepeatedImports(code)}\nexport {};`,
    options.target!,
  );
  const host = ts.createCompilerHost(options);
  const parse = host.getSourceFile;
  host.getSourceFile = (name, ...rest) => {
    if (name === file) return source;
    if (!parsedFiles.has(name)) parsedFiles.set(name, parse(name, ...rest));
    return parsedFiles.get(name);
  };

  const program = ts.createProgram([file], options, host);
  const errors = [
    ...program.getSyntacticDiagnostics(source),
    ...program.getSemanticDiagnostics(source),
  ].map(({ start = 0, messageText }) => {
    const { line } = source.getLineAndCharacterOfPosition(start);
    return `${page}:${line + 1}: ${ts.flattenDiagnosticMessageText(messageText, '\n')}`;
  });

  let module = '';
  program.emit(source, (_name, text) => (module = text));
  const { outputText } = ts.transpileModule(module, {
    compilerOptions: { target: options.target, module: ts.ModuleKind.CommonJS },
  });
  // As in an ES module, a top-level await that never settles ends with code 13.
  const script = `process.exitCode = 13;\n(async () => {\n${outputText}\nif (process.exitCode === 13) process.exitCode = 0;\n})();\n`;
  return { errors, script };
}
