import { compilePage } from './compile';
import { listPages, readPage, splitPage } from './markdown';
import { runPage } from './run-page';

for (const page of listPages()) {
  const { code } = readPage(page);
  if (code.trim() === '') continue;

  test(`${page} compiles and runs`, async () => {
    const { errors, script } = compilePage(page, code);
    expect(errors).toEqual([]);
    await runPage(script);
  });
}

describe('the checker', () => {
  const compile = (...blocks) =>
    compilePage(
      'sample.md',
      splitPage(blocks.map((block) => `Text.\n\`\`\`ts\n${block}\n\`\`\`\n`).join('')).code,
    );

  test('joins blocks that repeat their imports', async () => {
    const { errors, script } = compile(
      "import { Redis } from 'ioredis';\nconst client = new Redis(process.env.REDIS_URL!);",
      "import { Redis, Cluster } from 'ioredis';\nconsole.log(await client.dbsize(), Cluster.name);",
      "import { Cluster, Redis, } from 'ioredis';\nclient.disconnect();",
    );
    expect(errors).toEqual([]);
    expect(await runPage(script)).toMatch(/0.* Cluster\n/);
  });

  test('gives the line of a type error', () => {
    expect(compile('let count = 1;', "count = 'one';").errors).toEqual([
      "sample.md:7: Type 'string' is not assignable to type 'number'.",
    ]);
  });

  test.each([
    ["throw new Error('broken');", 'broken'],
    ['await new Promise(() => {});', 'code 13'],
  ])('fails on %s', async (block, message) => {
    await expect(runPage(compile(block).script)).rejects.toThrow(message);
  });
});
