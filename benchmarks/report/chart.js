import { distinct } from './tables.js';
import { ratioText } from './targets.js';

const [WIDTH, LEFT, RIGHT, TOP, BOTTOM] = [760, 120, 110, 84, 52];
const [BAR, GAP] = [16, 14];
const COLOURS = ['#1f6feb', '#d97706'];
const INK = '#1f2328';

const escaped = (words) => words.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const text = (x, y, words, more = '') => `<text x="${x}" y="${y}" ${more}>${escaped(words)}</text>`;
const box = (x, y, width, height, fill) =>
  `<rect x="${x}" y="${y}" width="${width}" height="${height}" fill="${fill}"/>`;

/** Draws ratios as bars: a group for each `subject`, a colour for each `goal`, a tick at a bound. */
export function renderChart({ title, bars }, footer) {
  const subjects = distinct(bars.map(({ subject }) => subject));
  const goals = distinct(bars.map(({ goal }) => goal));
  const groupHeight = goals.length * BAR + GAP;
  const floor = TOP + subjects.length * groupHeight;
  const longest = Math.ceil(Math.max(...bars.flatMap(({ ratio, atLeast }) => [ratio, atLeast])));
  const xOf = (ratio) => LEFT + Math.round((ratio / longest) * (WIDTH - LEFT - RIGHT));

  const step = Math.ceil(longest / 10);
  const grid = Array.from({ length: Math.floor(longest / step) + 1 }, (_, n) => [
    box(xOf(n * step), TOP - 8, 1, floor - TOP + 2, '#d8dee4'),
    text(xOf(n * step), floor + 10, `${n * step}×`, 'text-anchor="middle"'),
  ]);
  const legend = goals.map((goal, n) => [
    box(LEFT + n * 180, 46, 12, 12, COLOURS[n]),
    text(LEFT + n * 180 + 18, 57, goal),
  ]);
  const labels = subjects.map((subject, n) =>
    text(
      LEFT - 10,
      TOP + n * groupHeight + (goals.length * BAR) / 2 + 4,
      subject,
      'text-anchor="end"',
    ),
  );
  const marks = bars.map((bar) => {
    const series = goals.indexOf(bar.goal);
    const y = TOP + subjects.indexOf(bar.subject) * groupHeight + series * BAR;
    const ticked = bar.atLeast > 0;
    return [
      box(LEFT, y, xOf(bar.ratio) - LEFT, BAR - 2, COLOURS[series]),
      ticked ? box(xOf(bar.atLeast) - 1, y - 1, 3, BAR, INK) : [],
      text(
        xOf(Math.max(bar.ratio, bar.atLeast)) + 7,
        y + 12,
        ratioText(bar) + (bar.met ? '' : ' missed'),
      ),
    ];
  });

  const height = floor + BOTTOM;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${INK}">`,
    `<title>${escaped(title)}</title>`,
    box(0, 0, WIDTH, height, '#ffffff'),
    text(16, 28, title, 'font-size="16" font-weight="bold"'),
    legend,
    box(LEFT + goals.length * 180, 44, 3, BAR, INK),
    text(LEFT + goals.length * 180 + 10, 57, 'target'),
    grid,
    labels,
    marks,
    text(16, height - 14, footer, 'font-size="11" fill="#59636e"'),
    '</svg>\n',
  ]
    .flat(2)
    .join('\n');
}
