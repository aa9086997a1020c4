// With `declaration: true` a user's compiler writes out inferred types, and it can name only those
// that an entry point exports. So every type that the public declarations reach must be exported.
import path from 'node:path';
import type * as TypeScript from 'typescript';
import { ROOT } from '../support/root';
import { compile, ts } from './compiler';

const SOURCE = path.join(ROOT, 'src');
const ENTRIES = ['index', 'nestjs/index', 'testing/index'];

/** The published declarations, which have no internal members. */
function publishedProgram() {
  const files = new Map<string, string>();
  const options = { declaration: true, emitDeclarationOnly: true, stripInternal: true };
  const sources = ENTRIES.map((entry) => path.join(SOURCE, `${entry}.ts`));
  compile(sources, options).emit(undefined, (name, text) => files.set(name, text));

  const host = ts.createCompilerHost({});
  const isOurs = (name: string) => name.startsWith(SOURCE + path.sep);
  host.fileExists = (name) => (isOurs(name) ? files.has(name) : ts.sys.fileExists(name));
  host.readFile = (name) => (isOurs(name) ? files.get(name) : ts.sys.readFile(name));
  return compile(
    ENTRIES.map((entry) => path.join(SOURCE, `${entry}.d.ts`)),
    {},
    host,
  );
}

test('every type that a public declaration reaches can be named', () => {
  const program = publishedProgram();
  const checker = program.getTypeChecker();
  const resolve = (symbol: TypeScript.Symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const exportsOf = (file: TypeScript.SourceFile) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(file)).map(resolve);
  const exported = new Set(
    program.getRootFileNames().flatMap((name) => exportsOf(program.getSourceFile(name))),
  );
  expect(exported.size).toBeGreaterThan(100);

  const isUniqueSymbol = (symbol: TypeScript.Symbol) =>
    checker.getTypeOfSymbol(symbol).flags & ts.TypeFlags.UniqueESSymbol;
  const reached = new Set(exported);
  const unnamed = new Set<string>();
  function visit(node: TypeScript.Node) {
    ts.forEachChild(node, visit);
    const found = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
    if (!found) return;
    const symbol = resolve(found);
    const [declaration] = symbol.declarations ?? [];
    if (!declaration || declaration === node.parent) return;
    const file = declaration.getSourceFile();
    const isTopLevel = declaration.parent === file || ts.isVariableDeclaration(declaration);
    if (!isTopLevel || !file.fileName.startsWith(SOURCE)) return;
    reached.add(symbol);
    // A base type shows only through its members. A file's private alias is written out, and so
    // is the type of a constant.
    const isBase = ts.isExpressionWithTypeArguments(node.parent);
    const isInlined = ts.isTypeAliasDeclaration(declaration) && !exportsOf(file).includes(symbol);
    const isValue = ts.isVariableDeclaration(declaration) && !isUniqueSymbol(symbol);
    if (!exported.has(symbol) && !isBase && !isInlined && !isValue) {
      unnamed.add(`${symbol.name} of ${path.relative(SOURCE, file.fileName)}`);
    }
  }
  for (const symbol of reached) symbol.declarations.forEach(visit);
  expect([...unnamed].sort()).toEqual([]);
});
