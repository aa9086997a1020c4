import { checkTables } from '../../tools/check/check';
import type { CheckReport, Problem, ProblemKind } from '../../tools/check/report';
import { Exit } from '../exit';
import type { Invocation } from '../invocation';
import { describeId } from '../scope';
import { storedTables } from '../tables';
import { Columns, counted, formatNumber } from '../text';

const remaining = ({ problems, omitted }: CheckReport) =>
  problems.filter(({ mended }) => !mended).length + (omitted?.unmended ?? 0);

/** The problems that a repair leaves alone, as it never changes a record, and what to do about each. */
const MANUAL_FIXES: Partial<Record<ProblemKind, string>> = {
  'orphan-record': 'store the missing parent, or change or delete the record',
  'duplicate-value': 'change or delete one of the two records',
  'corrupt-record': 'correct or delete what the key holds',
  'wrong-type': 'rename or delete the key',
  'stray-key': 'rename or delete the key',
};

function manualFix({ kind, index }: Problem): string | undefined {
  // A repair does replace an index's key of the wrong type.
  return kind === 'wrong-type' && index !== undefined ? undefined : MANUAL_FIXES[kind];
}

function repairAdvice({ problems, omitted }: CheckReport): string {
  const repairable = problems.filter((problem) => !manualFix(problem)).length;
  if (repairable === problems.length) return 'run it with --repair';
  const listed = omitted ? ' of those listed' : '';
  return repairable > 0
    ? `run it with --repair to mend ${formatNumber(repairable)}${listed}`
    : `--repair would mend none${listed}`;
}

function describe(report: CheckReport, repair: boolean): string[] {
  const { records, problems, omitted } = report;
  const found = problems.length + (omitted?.problems ?? 0);
  const checked = `Checked ${counted(records, 'record')}`;
  if (found === 0) return [`${checked}: no problems.`];
  const scoped = problems.some(({ scope }) => scope !== undefined);
  const scopeCell = (scope: Problem['scope']) => (scoped ? [String(scope ?? '-')] : []);
  const rows = problems.map(({ kind, entity, index, field, scope, id, key, mended }) => [
    ...[kind, entity, index ?? field ?? '-', ...scopeCell(scope), describeId(id ?? '-'), key],
    mended ? 'mended' : '',
  ]);
  const outcome = repair
    ? `${formatNumber(found - remaining(report))} mended`
    : repairAdvice(report);
  const fixes = problems.flatMap((problem) => {
    const fix = !problem.mended && manualFix(problem);
    return fix ? `To fix ${problem.kind}, ${fix}.` : [];
  });
  return [
    ...new Columns().lines([
      ['problem', 'entity', 'index', ...scopeCell('scope'), 'id', 'key'],
      ...rows,
    ]),
    ...(omitted ? [`and ${formatNumber(omitted.problems)} more`] : []),
    '',
    ...new Set(fixes),
    `${checked}: ${counted(found, 'problem')}; ${outcome}.`,
  ];
}

export async function run({ args, flags, output, connect }: Invocation<{ repair?: boolean }>) {
  const { repair = false } = flags;
  const report = await checkTables(await storedTables(await connect(), args), {
    repair,
    onProgress: ({ entity, step, done, total }) =>
      output.progress(`${entity}: ${step}`, done, total),
  });
  await output.show(report, () => describe(report, repair));
  return remaining(report) > 0 ? Exit.found : Exit.ok;
}
