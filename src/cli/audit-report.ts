/** An audit as text: a tree of patterns with memory bars, then the findings. */
import type { AuditReport } from '../tools/audit/audit';
import type { Pattern } from '../tools/audit/pattern-tree';
import type { Breach, Finding } from '../tools/audit/rules';
import type { ServerSummary } from '../tools/audit/servers';
import { byteSize, clipped, Columns, counted, formatNumber } from './text';

export interface AuditView {
  readonly match: string;
  /** Levels of the tree to show. */
  readonly depth: number;
  /** Columns of the terminal. */
  readonly width: number;
}

const BAR_WIDTH = 12;
/** What the columns after the pattern take. */
const FIGURES_WIDTH = 46;
const UNCHECKED: Record<string, string> = {
  MEMORY: 'memory',
  TYPE: 'types and sizes',
  PTTL: 'deadlines',
  INFO: 'eviction, and the other nodes of a Cluster',
  GET: "which keys are Keywright's own",
  CLUSTER: 'the names of nodes',
};

function bar(share: number): string {
  const eighths = Math.max(Math.round(share * BAR_WIDTH * 8), 1);
  return '█'.repeat(eighths >> 3) + ['', ...'▏▎▍▌▋▊▉'][eighths & 7];
}

function deadlines({ expiring, lasting }: Pattern): string {
  if (expiring === 0) return lasting === 0 ? '' : 'none';
  if (lasting === 0) return 'all';
  return `${Math.min(Math.max(Math.round((100 * expiring) / (expiring + lasting)), 1), 99)}%`;
}

function treeRows(report: AuditReport, view: AuditView): string[][] {
  const rows = [['pattern', 'type', 'keys', 'expire', 'memory']];
  const visit = (first: Pattern, lead: string, indent: string, depth: number) => {
    let pattern = first;
    let label = pattern.level;
    // Levels that never branch share a row.
    for (
      ;
      pattern.children.length === 1 && pattern.types.length === 0 && depth < view.depth;
      depth++
    ) {
      if (pattern.children[0].keys !== pattern.keys) break;
      [pattern] = pattern.children;
      label += `:${pattern.level}`;
    }
    const { keys, bytes, types, children } = pattern;
    const name = lead + label + (children.length > 0 && types.length === 0 ? ':' : '');
    rows.push([
      clipped(name, Math.max(view.width - FIGURES_WIDTH, 24)),
      types.length > 1 ? 'mixed' : (types[0] ?? ''),
      formatNumber(keys),
      deadlines(pattern),
      report.bytes ? byteSize(bytes) : '?',
      bar(report.bytes ? bytes / report.bytes : keys / report.keys),
    ]);
    if (depth >= view.depth) return;
    children.forEach((child, at) => {
      const last = at === children.length - 1;
      visit(child, indent + (last ? '└ ' : '├ '), indent + (last ? '  ' : '│ '), depth + 1);
    });
  };
  for (const pattern of report.patterns) visit(pattern, '', '', 1);
  return rows;
}

function serverRows(servers: readonly ServerSummary[], report: AuditReport): string[][] {
  return [
    ['primary', 'keys', 'memory'],
    ...servers.map(({ name, keys, bytes }) => [
      ...[name, formatNumber(keys), report.bytes ? byteSize(bytes) : '?'],
      bar(report.bytes ? bytes / report.bytes : keys / report.keys),
    ]),
  ];
}

export function breachLine({ subject, detail }: Breach, width = Infinity): string {
  if (!detail) return clipped(subject, width);
  return `${clipped(subject, Math.max(width - detail.length - 3, 24))}  (${detail})`;
}

function findingLines({ rule, advice, count, examples }: Finding, { width }: AuditView): string[] {
  const more = count - examples.length;
  return [
    '',
    `${rule}: ${formatNumber(count)}`,
    `  ${advice}`,
    ...examples.map((breach) => `  - ${breachLine(breach, width - 4)}`),
    ...(more > 0 ? [`  - and ${formatNumber(more)} more; --all lists them`] : []),
  ];
}

export function describeAudit(report: AuditReport, view: AuditView): string[] {
  const { keys, bytes, servers, findings, denied } = report;
  const matching = view.match === '*' ? '' : ` matching ${view.match}`;
  const breaches = findings.reduce((sum, { count }) => sum + count, 0);
  const summary = `${counted(breaches, 'breach', 'breaches')} of ${counted(findings.length, 'rule')}`;
  return [
    ...(keys > 0 ? new Columns([2, 3, 4]).lines(treeRows(report, view)) : []),
    ...(keys > 0 && servers.length > 1
      ? ['', ...new Columns([1, 2]).lines(serverRows(servers, report))]
      : []),
    ...findings.flatMap((finding) => findingLines(finding, view)),
    '',
    ...denied.map(
      (name) => `Not checked where Redis denied ${name}: ${UNCHECKED[name] ?? 'sizes'}.`,
    ),
    `${counted(keys, 'key')}${matching}${bytes ? `, ${byteSize(bytes)}` : ''}: ${breaches ? summary : 'no breaches'}.`,
  ];
}
