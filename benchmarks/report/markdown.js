import { markdownTable } from 'markdown-table';
import { targetTables } from './targets.js';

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

/** A suite's report as Markdown, padded so that it also reads well in a terminal. */
export function renderSuite({ notes = [], targets = [], tables }) {
  const summary = [...notes, ...(targets.length > 0 ? [renderTally(targets)] : [])];
  const filled = [...targetTables(targets), ...tables].filter(({ rows }) => rows.length > 0);
  return [summary.join(' '), ...filled.map(renderTable)].filter(Boolean).join('\n\n');
}
