import fc from 'fast-check';
import { nameText } from '../../../src/tools/audit/key-name';

test('a printed name is plain text from which its bytes can be read back', () => {
  const names = fc
    .oneof(fc.uint8Array(), fc.string({ unit: 'binary' }))
    .map((one) => Buffer.from(one as string).toString('latin1'));
  const property = fc.property(names, (name) => {
    const text = nameText(name);
    expect(text).not.toMatch(/\p{Cc}/u);
    const read = Buffer.from(text)
      .toString('latin1')
      .replace(/\\(?:x(..)|\\)/g, (_, hex) =>
        hex ? String.fromCharCode(parseInt(hex, 16)) : '\\',
      );
    expect(read).toBe(name);
  });
  fc.assert(property, { seed: 8 });
});
