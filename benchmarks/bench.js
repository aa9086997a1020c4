import { readdirSync } from 'node:fs';
import path from 'node:path';
import { InvalidArgumentError, Option, program } from 'commander';
import { build } from './harness/build.js';
import { compare } from './harness/compare.js';
import { describeMachine } from './harness/machine.js';
import { projectRoot } from './harness/project.js';
import { renderMachine, renderSuite, renderTally } from './report/markdown.js';
import { checkMarkers, publish } from './report/publish.js';

const TIMINGS = {
  full: { duration: 120 },
  quick: { duration: 40, rounds: 1 },
  profile: { duration: 2000, rounds: 1 },
};

// Every file in suites/ is a suite. The main one goes first.
const suiteNames = readdirSync(new URL('suites', import.meta.url))
  .map((file) => path.basename(file, '.js'))
  .sort((a, b) => (b === 'core') - (a === 'core'));

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

function suiteName(text) {
  if (suiteNames.includes(text)) return text;
  throw new InvalidArgumentError(`The suites are ${suiteNames.join(', ')}.`);
}

const listOf = (parse) => (text, earlier) => [...(earlier ?? []), ...text.split(',').map(parse)];

const flags = program
  .name('npm run bench --')
  .description('Measures Keywright against other Redis mappers. Lists are comma-separated.')
  .option('--suite <names>', suiteNames.join(', '), listOf(suiteName))
  .option('--contender <names>', 'only these, such as hash,ioredis', listOf(String))
  .option('--op <names>', 'only these, such as get,getByEmail,topRange', listOf(String))
  .option('--shape <names>', 'only these cases of the shapes suite', listOf(String))
  .option('--callers <counts>', "in place of each suite's own", listOf(count))
  .option('--records <count>', "in place of each suite's own", count)
  .option('--rounds <count>', 'rounds to take the median of', count)
  .option('--duration <ms>', 'length of one turn in a round', count)
  .option(
    '--against <revision>',
    'what the revision suite compares with; by default, the last release',
  )
  .option('--quick', 'fewer records and one short round: a check, not a measurement')
  .option('--json', 'print every figure as JSON')
  .option('--profile <folder>', 'write V8 CPU profiles to this folder, from the project root')
  .option('--no-build', 'measure the last build again')
  .addOption(
    new Option('--publish', 'write the figures to benchmarks/results and docs').conflicts([
      'contender',
      'op',
      'shape',
      'callers',
      'records',
      'quick',
      'profile',
    ]),
  )
  .parse()
  .opts();

const options = {
  ...TIMINGS[flags.profile ? 'profile' : flags.quick ? 'quick' : 'full'],
  ...flags,
  profile: flags.profile && path.resolve(projectRoot, flags.profile),
};

async function chooseSuites() {
  const suites = await Promise.all(
    (options.suite ?? suiteNames).map(async (name) => ({
      name,
      ...(await import(`./suites/${name}.js`)),
    })),
  );
  return suites.filter(({ onlyWhenNamed }) => options.suite || !onlyWhenNamed);
}

async function runSuite({ name, run }) {
  const started = performance.now();
  const seconds = () => Math.round((performance.now() - started) / 1000);
  const progress = (step) => console.error(`[${name} ${seconds()} s] ${step}`);
  const profile = options.profile && path.join(options.profile, name);
  const report = await run({
    options,
    compare: (comparison) => compare(comparison, { ...options, profile, progress }),
    size: (full, quick) => options.records ?? (options.quick ? quick : full),
  });
  progress('done');
  return report;
}

const suites = await chooseSuites();
if (options.publish) {
  await checkMarkers(projectRoot, suites).catch((error) => program.error(error.message));
}
if (options.build) build();

const machine = await describeMachine();
const print = (text) => options.json || console.log(`${text}\n`);
const reports = {};
const failures = {};
print(renderMachine(machine));
for (const suite of suites) {
  try {
    const report = await runSuite(suite);
    if (report.tables.every(({ rows }) => rows.length === 0)) continue;
    reports[suite.name] = report;
    print(`## ${suite.name}\n\n${renderSuite(report)}`);
    if (options.publish) await publish(projectRoot, suite, report, machine);
  } catch (error) {
    failures[suite.name] = error.message;
    console.error(`The ${suite.name} suite failed.`, error);
  }
}

if (options.json) console.log(JSON.stringify({ machine, suites: reports, failures }, null, 2));
if (Object.keys(failures).length > 0) {
  console.error(`Failed suites: ${Object.keys(failures).join(', ')}.`);
  process.exitCode = 1;
} else if (Object.keys(reports).length === 0) {
  program.error('The filters match nothing. docs/benchmarks.md lists the names.');
} else {
  const targets = Object.values(reports).flatMap((report) => report.targets ?? []);
  if (targets.length > 0) print(`## All suites\n\n${renderTally(targets)}`);
}
