import { checkTables } from '../../tools/check/check';
import type { CheckReport } from '../../tools/check/report';
import { Exit } from '../exit';
import type { Invocation } from '../invocation';
import { storedTables } from '../tables';
import { Columns, counted, whole } from '../text';

const remaining = ({ problems, omitted }: CheckReport) =>
  problems.filter(({ mended }) => !mended).length + (omitted?.unmended ?? 0);

function describe(report: CheckReport, repair: boolean): string[] {
  const { records, problems, omitted } = report;
  const found = problems.length + (omitted?.problems ?? 0);
  const checked = `Checked ${counted(records, 'record')}`;
  if (found === 0) return [`${checked}: no problems.`];
  const rows = problems.map(({ kind, entity, index, field, id, key, mended }) => [
    ...[kind, entity, index ?? field ?? '-', String(id ?? '-'), key],
    mended ? 'mended' : '',
  ]);
  const outcome = repair ? `${whole(found - remaining(report))} mended` : 'run it with --repair';
  return [
    ...new Columns().lines([['problem', 'entity', 'index', 'id', 'key'], ...rows]),
    ...(omitted ? [`and ${whole(omitted.problems)} more`] : []),
    '',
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
