import { markdownTable } from 'markdown-table';
import { formatRatio, formatVerdict, targetTables } from './targets.js';

function renderTable({ title, head, rows }) {
  const align = head.map((_, column) => (column === 0 ? 'l' : 'r'));
  return `**${title}**\n\n${markdownTable([head, ...rows], { align })}`;
}

export const renderTally = (targets) =>
  `Targets met: ${targets.filter(({ met }) => met).length} of ${targets.length}.`;

export function renderMachine({ hardware, versions }) {
  const programs = Object.entries(versions).map((entry) => entry.join(' '));
  return `${hardware}; ${programs.join(', ')}.`;
}

/**
 * A suite's report as Markdown, padded so that it also reads well in a terminal. The target tables
 * named in `summaryTables` show only verdicts, because `renderSummary` shows their ratios.
 */
export function renderSuite({ notes = [], targets = [], tables }, summaryTables = []) {
  const intro = [...notes, ...(targets.length > 0 ? [renderTally(targets)] : [])];
  const cell = (target) =>
    summaryTables.includes(target.table)
      ? formatVerdict(target)
      : `${formatRatio(target)} ${formatVerdict(target)}`;
  const verdicts = targetTables(targets, cell).map((table) => ({
    ...table,
    title: `Targets. ${table.title}`,
  }));
  const filled = [...verdicts, ...tables].filter(({ rows }) => rows.length > 0);
  return [intro.join(' '), ...filled.map(renderTable)].filter(Boolean).join('\n\n');
}

/** The target tables named in `summaryTables`, as plain ratios without bounds or verdicts. */
export function renderSummary({ targets }, summaryTables) {
  const shown = targets.filter(({ table }) => summaryTables.includes(table));
  return targetTables(shown, formatRatio).map(renderTable).join('\n\n');
}
