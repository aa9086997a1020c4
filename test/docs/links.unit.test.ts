import fs from 'node:fs';
import path from 'node:path';
import { ROOT } from '../support/root';
import { anchors, listPages, readPage, relativeLinks } from './markdown';

function resolves(page: string, link: string): boolean {
  const [target, anchor] = decodeURI(link).split('#');
  const file = target ? path.join(ROOT, path.dirname(page), target) : path.join(ROOT, page);
  if (!fs.existsSync(file)) return false;
  return !anchor || !file.endsWith('.md') || anchors(readPage(file).prose).includes(anchor);
}

test.each(listPages())('the links of %s resolve', (page) => {
  const links = relativeLinks(readPage(page).prose);
  expect(links.filter((link) => !resolves(page, link))).toEqual([]);
});
