import fs from 'node:fs';
import path from 'node:path';
import { ROOT } from '../support/root';

/** README.md and the pages under docs/, relative to the project's root. */
export function listPages(): string[] {
  return ['.', 'docs'].flatMap((folder) =>
    fs
      .readdirSync(path.join(ROOT, folder))
      .filter((name) => name.endsWith('.md'))
      .map((name) => path.join(folder, name)),
  );
}

/** Parts a page into TypeScript and prose. Both keep the page's line numbers. */
export function splitPage(markdown: string): { code: string; prose: string } {
  const code: string[] = [];
  const prose: string[] = [];
  let block: { fence: string; language: string } | undefined;

  for (const line of markdown.split(/\r?\n/)) {
    const [, fence, language] = /^\s*(`{3,})([^\s`]*)[^`]*$/.exec(line) ?? [];
    const closes = block && fence?.startsWith(block.fence) && !language;
    code.push(block && !closes && /^(ts|typescript)$/.test(block.language) ? line : '');
    prose.push(block || fence ? '' : line);
    if (closes) block = undefined;
    else if (fence) block ??= { fence, language };
  }
  if (block) throw new Error('A code block is never closed.');
  return { code: code.join('\n'), prose: prose.join('\n') };
}

export function readPage(page: string) {
  return splitPage(fs.readFileSync(path.resolve(ROOT, page), 'utf8'));
}

/** The targets of inline and reference links that name no scheme. */
export function relativeLinks(prose: string): string[] {
  const text = prose.replace(/`[^`\n]*`/g, '');
  return [...text.matchAll(/\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]:\s+(\S+)/gm)]
    .map((match) => match[1] ?? match[2])
    .filter((target) => !/^[a-z]+:/.test(target));
}

/** The anchors that GitHub gives to a page's headings. */
export function anchors(prose: string): string[] {
  return [...prose.matchAll(/^#+ +(.+)$/gm)].map(([, heading]) =>
    heading
      .trim()
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
}
