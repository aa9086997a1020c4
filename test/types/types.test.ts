import { join } from 'node:path';
import { compile, ts } from './compiler';

const FILES = [
  'calls.ts',
  'conditions.ts',
  'generic.ts',
  'include.ts',
  'hidden.ts',
  'queries.ts',
  'shapes.ts',
  'soft-delete.ts',
  'tenants.ts',
  'values.ts',
];
const program = compile(FILES.map((name) => join(__dirname, name)));

test.each(FILES)('%s: valid calls compile, and each wrong one is an error', (name) => {
  const source = program.getSourceFile(join(__dirname, name));
  const errors = program.getSemanticDiagnostics(source).map(({ start, messageText }) => {
    const { line } = source.getLineAndCharacterOfPosition(start);
    return `${line + 1}: ${ts.flattenDiagnosticMessageText(messageText, '\n')}`;
  });
  expect(errors).toEqual([]);
});
