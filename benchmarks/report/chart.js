import { distinct } from './tables.js';
import { formatRatio } from './targets.js';

const [WIDTH, LEFT, RIGHT, TOP, BOTTOM] = [760, 120, 110, 84, 52];
const [BAR_HEIGHT, GROUP_GAP] = [16, 14];
const COLOURS = ['#1f6feb', '#d97706'];
const TEXT_COLOUR = '#1f2328';

const escapeXml = (content) => content.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const text = (x, y, content, attributes = '') =>
  `<text x="${x}" y="${y}" ${attributes}>${escapeXml(content)}</text>`;
const rect = (x, y, width, height, fill) =>
  `<rect x="${x}" y="${y}" width="${width}" height="${height}" fill="${fill}"/>`;

/** Draws ratios as an SVG bar chart, with a group of bars for each `row` and a colour for each `column`. */
export function renderChart({ title, bars }, footer) {
  const rows = distinct(bars.map(({ row }) => row));
  const columns = distinct(bars.map(({ column }) => column));
  const groupHeight = columns.length * BAR_HEIGHT + GROUP_GAP;
  const plotBottom = TOP + rows.length * groupHeight;
  const axisMax = Math.ceil(Math.max(...bars.map(({ ratio }) => ratio)));
  const xOf = (ratio) => LEFT + Math.round((ratio / axisMax) * (WIDTH - LEFT - RIGHT));

  const step = Math.ceil(axisMax / 10);
  const grid = Array.from({ length: Math.floor(axisMax / step) + 1 }, (_, n) => [
    rect(xOf(n * step), TOP - 8, 1, plotBottom - TOP + 2, '#d8dee4'),
    text(xOf(n * step), plotBottom + 10, `${n * step}×`, 'text-anchor="middle"'),
  ]);
  const legend = columns.map((column, n) => [
    rect(LEFT + n * 180, 46, 12, 12, COLOURS[n]),
    text(LEFT + n * 180 + 18, 57, column),
  ]);
  const labels = rows.map((row, n) =>
    text(
      LEFT - 10,
      TOP + n * groupHeight + (columns.length * BAR_HEIGHT) / 2 + 4,
      row,
      'text-anchor="end"',
    ),
  );
  const barShapes = bars.map((bar) => {
    const series = columns.indexOf(bar.column);
    const y = TOP + rows.indexOf(bar.row) * groupHeight + series * BAR_HEIGHT;
    return [
      rect(LEFT, y, xOf(bar.ratio) - LEFT, BAR_HEIGHT - 2, COLOURS[series]),
      text(xOf(bar.ratio) + 7, y + 12, formatRatio(bar)),
    ];
  });

  const height = plotBottom + BOTTOM;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${TEXT_COLOUR}">`,
    `<title>${escapeXml(title)}</title>`,
    rect(0, 0, WIDTH, height, '#ffffff'),
    text(16, 28, title, 'font-size="16" font-weight="bold"'),
    legend,
    grid,
    labels,
    barShapes,
    text(16, height - 14, footer, 'font-size="11" fill="#59636e"'),
    '</svg>\n',
  ]
    .flat(2)
    .join('\n');
}
