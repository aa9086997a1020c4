import { join } from 'node:path';
import ts from 'typescript';

test('valid calls compile, and each wrong one is an error', () => {
  const file = join(__dirname, 'calls.ts');
  const program = ts.createProgram([file], {
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.Node20,
    lib: ['lib.es2023.d.ts'],
    types: ['node'],
    strict: true,
  });
  const source = program.getSourceFile(file);
  const errors = program.getSemanticDiagnostics(source).map(({ start, messageText }) => {
    const { line } = source.getLineAndCharacterOfPosition(start);
    return `${line + 1}: ${ts.flattenDiagnosticMessageText(messageText, '\n')}`;
  });
  expect(errors).toEqual([]);
});
