import { mkdir, readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { requireProject } from '../harness/project.js';
import { renderChart } from './chart.js';
import { renderMachine, renderSuite, renderSummary } from './markdown.js';

// Paths from the project's root.
const PAGE = 'docs/benchmarks.md';
const CHART = 'docs/benchmarks.svg';
const RESULTS = 'benchmarks/results';

async function writeMarkdown(filepath, blocks) {
  const prettier = requireProject('prettier');
  const style = await prettier.resolveConfig(filepath);
  await mkdir(path.dirname(filepath), { recursive: true });
  await writeFile(filepath, await prettier.format(blocks.join('\n\n'), { ...style, filepath }));
}

/** Returns the page's text before and after a suite's summary, markers included. */
async function splitPage(root, name) {
  const page = await readFile(path.join(root, PAGE), 'utf8');
  const [start, end] = [`<!-- ${name}:start -->`, `<!-- ${name}:end -->`];
  const [from, to] = [page.indexOf(start), page.indexOf(end)];
  if (from < 0 || to < from) throw new Error(`Add ${start} and ${end} to ${PAGE}.`);
  return [page.slice(0, from + start.length), page.slice(to)];
}

/** Throws if the page lacks the markers for a suite's summary, so that no run is wasted. */
export async function checkMarkers(root, suites) {
  for (const { name, summaryTables } of suites) {
    if (summaryTables) await splitPage(root, name);
  }
}

function writeResults(root, { name, title, description, summaryTables }, report, machine) {
  const page = path.posix.relative(RESULTS, PAGE);
  const topics = summaryTables ? 'the method, and the ratios left out below' : 'the method';
  return writeMarkdown(path.join(root, RESULTS, `${name}.md`), [
    `<!-- Generated from suites/${name}.js by --publish. Do not edit. -->`,
    `# ${title}`,
    description,
    `The [benchmarks page](${page}) has ${topics}.`,
    `\`npm run bench -- --suite ${name}\` on ${renderMachine(machine)}`,
    renderSuite(report, summaryTables),
  ]);
}

async function writeSummary(root, { name, summaryTables }, report) {
  const [before, after] = await splitPage(root, name);
  await writeMarkdown(path.join(root, PAGE), [before, renderSummary(report, summaryTables), after]);
}

function writeChart(root, chart, { hardware, versions: { Redis, Node } }) {
  const footer = renderMachine({ hardware, versions: { Redis, Node } });
  return writeFile(path.join(root, CHART), renderChart(chart, footer));
}

/** Writes a suite's results file, and its summary on the page and its chart if it has them. */
export async function publish(root, suite, report, machine) {
  await writeResults(root, suite, report, machine);
  if (suite.summaryTables) await writeSummary(root, suite, report);
  if (report.chart) await writeChart(root, report.chart, machine);
}
