import { readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { requireProject } from '../harness/project.js';
import { renderChart } from './chart.js';
import { renderMachine, renderSuite } from './markdown.js';

const pageIn = (folder) => path.join(folder, 'benchmarks.md');

/** The page before and after a suite's figures, each with its marker. */
export async function splitPage(folder, suite) {
  const page = await readFile(pageIn(folder), 'utf8');
  const [start, end] = [`<!-- ${suite}:start -->`, `<!-- ${suite}:end -->`];
  const [from, to] = [page.indexOf(start), page.indexOf(end)];
  if (from < 0 || to < from) throw new Error(`Add ${start} and ${end} to ${pageIn(folder)}.`);
  return [page.slice(0, from + start.length), page.slice(to)];
}

/** Replaces one suite's figures in the page, and the chart if the suite has one. */
export async function publish(folder, suite, report, machine) {
  const [before, after] = await splitPage(folder, suite);
  const parts = [before];
  if (report.chart) {
    const { Redis, Node } = machine.versions;
    const footer = renderMachine({ ...machine, versions: { Redis, Node } });
    await writeFile(path.join(folder, 'benchmarks.svg'), renderChart(report.chart, footer));
    parts.push(`![${report.chart.title}](benchmarks.svg)`);
  }
  parts.push(`\`npm run bench -- --suite ${suite}\` on ${renderMachine(machine)}`);
  parts.push(renderSuite(report), after);

  const prettier = requireProject('prettier');
  const filepath = pageIn(folder);
  const style = await prettier.resolveConfig(filepath);
  await writeFile(filepath, await prettier.format(parts.join('\n\n'), { ...style, filepath }));
}
