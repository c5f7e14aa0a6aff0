// Compile time and memory, by version and by night.

const MEASURES = { seconds: ['Time', seconds], memory: ['Peak memory', bytes] };
const factor = jump => `${(jump.to / jump.from).toFixed(1)}×`;

function jumpOf(cell, measure, byVersion) {
  report.jumpsByCell ??= Map.groupBy(report.jumps, jump => jump.cell);
  return report.jumpsByCell.get(cell.id)?.find(jump =>
    jump.run === cell.run.name && jump.measure === measure && (jump.version_before != null) === byVersion);
}

/** One line from zero up. Each point is its outcome's symbol, since an early abort is cheap. */
function plot(cells, measure, byVersion) {
  const [name, show] = MEASURES[measure];
  const [left, right, top, bottom] = [54, 330, 24, 124];
  const most = Math.max(...cells.map(cell => cell[measure])) || 1;
  const x = index => left + ((index + 0.5) * (right - left)) / cells.length;
  const y = value => bottom - (value / most) * (bottom - top);
  const label = cell => (byVersion ? cell.column.label.replace(/^[^@]*@/, '') : cell.run.label);
  const every = Math.ceil(cells.length / 5);
  const point = (cell, index) => {
    const [at, height, jump] = [x(index), y(cell[measure]), jumpOf(cell, measure, byVersion)];
    return [
      svg('text', { class: 'point', x: at, y: height + 4.5, 'text-anchor': 'middle', 'data-outcome': cell.outcome },
        report.symbols[cell.outcome], svg('title', {}, `${label(cell)}: ${show(cell[measure])}, ${cell.outcome}`)),
      jump && [svg('circle', { cx: at, cy: height, r: 9 }), svg('text', { class: 'jump', x: at, y: height - 13, 'text-anchor': 'middle' }, factor(jump))],
      (cells.length - 1 - index) % every === 0 && svg('text', { x: at, y: bottom + 18, 'text-anchor': 'middle' }, label(cell).slice(-10)),
    ];
  };
  const title = `${name} by ${byVersion ? 'version' : 'night'}`;
  return h('figure', { class: 'panel' }, h('figcaption', {}, title),
    svg('svg', { viewBox: '0 0 340 150', role: 'img', 'aria-label': `${title}: ${cells.map(cell => `${label(cell)} ${show(cell[measure])}`).join(', ')}` },
      [0, most / 2, most].map(value => [
        svg('line', { x1: left, x2: right, y1: y(value), y2: y(value) }),
        svg('text', { x: left - 6, y: y(value) + 3, 'text-anchor': 'end' }, value ? show(value) : '0')]),
      svg('polyline', { points: cells.map((cell, index) => `${x(index)},${y(cell[measure])}`).join(' ') }),
      cells.map(point)));
}

/** The plots that a cell has: its row of the grid, and itself over its machine's nights. */
function plots(cell) {
  const companions = other => other.column.label.split('+').slice(1).join();
  const versions = cell.run.cells
    .filter(other => ['probe', 'tool', 'target', 'variant'].every(axis => other[axis] === cell[axis]))
    .filter(other => other.column.family === cell.column.family && companions(other) === companions(cell))
    .sort((one, other) => one.column.order - other.column.order);
  const nights = report.histories.find(({ nights }) => nights.some(night => night.run === cell.run.name))?.nights ?? [];
  const lines = [[versions, true], [nights.map(night => runNamed(night.run).counterpart(cell)), false]]
    .map(([cells, byVersion]) => [cells.filter(other => other?.tested), byVersion])
    .filter(([cells]) => cells.length > 1);
  return lines.length > 0 &&
    h('div', { class: 'plots' }, lines.map(([cells, byVersion]) => Object.keys(MEASURES).map(measure => plot(cells, measure, byVersion))));
}

function costView() {
  const [runs, matches] = [chosenRuns(), matcher()];
  drawFilters(runs, true);
  const jumps = report.jumps.map(jump => ({ jump, cell: runNamed(jump.run).cell(jump.cell) })).filter(({ cell }) => matches(cell));
  const slowest = cellsOf(runs).filter(cell => cell.tested && matches(cell)).sort((one, other) => other.seconds - one.seconds);
  const chosen = runLabelled(state.get('of'))?.cell(state.get('plot')) ?? jumps[0]?.cell ?? slowest[0];
  if (!chosen) return empty('No tested cell matches the filters.');
  const choice = (id, cell, ...words) => h('button', {
    type: 'button', id, 'aria-pressed': String(cell === chosen), click: () => state.set({ plot: cell.id, of: cell.run.label }),
  }, words, h('code', {}, cell.id));
  const jumped = ({ jump, cell }, index) => {
    const show = MEASURES[jump.measure][1];
    return choice(`jump-${index}`, cell, h('b', {}, `${factor(jump)} `), `${show(jump.from)} → ${show(jump.to)} `,
      faint(jump.version_before ? `against ${jump.version_before}` : `in ${cell.run.label}`));
  };
  const list = (items, draw) => [
    h('div', { class: 'panel choices' }, items.slice(0, 100).map(draw)),
    items.length > 100 && h('p', { class: 'faint' }, `The first 100 of ${items.length}; search for others.`),
  ];
  return h('div', { class: 'split' },
    h('section', {},
      heading('Jumps', 'at least twice the version or the nights before'), jumps.length ? list(jumps, jumped) : h('p', { class: 'faint' }, 'None.'),
      heading('Slowest cells', runs.map(run => run.label).join(', ')),
      list(slowest, (cell, index) => choice(`slow-${index}`, cell, h('b', {}, seconds(cell.seconds)), ' ', faint(bytes(cell.memory))))),
    h('section', {}, h('h2', {}, cellLink(chosen, h('code', {}, chosen.id))),
      plots(chosen) || empty('A plot needs this cell on two versions or two nights.')));
}
