import { readLines } from '../../../src/tools/dump/json-lines';

test('lines read the same wherever the chunks are cut', async () => {
  const bytes = Buffer.from('\ufeff{"a":"é😀"}\r\n\r\n{"b":1}\r{"c":2}\n');
  for (let size = 1; size < 8; size++) {
    const chunks = Array.from({ length: bytes.length }, (_, at) =>
      bytes.subarray(at * size, (at + 1) * size),
    );
    const lines: any[] = [];
    for await (const some of readLines(chunks)) lines.push(...some);
    expect(lines).toEqual([
      { number: 1, json: { a: 'é😀' } },
      { number: 3, json: { b: 1 } },
      { number: 4, json: { c: 2 } },
    ]);
  }
});
