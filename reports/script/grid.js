// Probes against versions, one table for each vendor.

const MARKS = { unexpected: '!', known: '*', fixed: '+', flaky: '~' };
const SHORT = {
  'verifier-abort': 'verifier', 'fatal-error': 'fatal', 'out-of-memory': 'memory', 'device-fault': 'fault',
  'wrong-result': 'wrong', unsupported: 'n/a', 'not-run': 'not run',
};
/** About how many cells one table draws at a time. */
const PAGE = 600;
/** With more columns than this, a cell is only its symbol. */
const ROOMY = 10;

const opening = cell => ({ cell: cell.id, in: report.runs.length > 1 ? cell.run.label : '' });
const cellLink = (cell, ...words) => h('a', { href: state.address(opening(cell)) }, words);

/** A cell as a button. */
function mark(cell, { dim, remark } = {}) {
  const verdict = cell.news === 'fixed' ? 'fixed' : cell.verdict;
  const label = [cell.id, cell.outcome, verdict, cell.news === 'new' && 'new', remark].filter(Boolean).join(', ');
  return h('button', {
    type: 'button', tabindex: -1, class: classes({ mark: true, strong: cell.urgency <= URGENCY.flaky, fixed: verdict === 'fixed', dim }),
    'data-outcome': cell.outcome, 'data-verdict': verdict, 'aria-label': label, title: [label, cell.finding?.summary].filter(Boolean).join('\n'),
    click: () => state.go(opening(cell)),
  }, symbol(cell.outcome), h('span', {}, SHORT[cell.outcome] ?? cell.outcome), MARKS[verdict]);
}

/** A probe's name with its folder faint, then what tells its row from its neighbours. */
function rowName(probe, ...rest) {
  const at = probe.lastIndexOf('/') + 1;
  return h('th', { scope: 'row' }, h('span', { class: 'faint folder' }, probe.slice(0, at)), probe.slice(at), ' ',
    h('small', {}, rest.filter(Boolean).join(' · ')));
}

/** A table of marks whose headers stay in view. Tab enters it once, and the arrows move within it. */
function matrix(label, head, rows, columns, drawRow, kind = '') {
  const body = h('tbody');
  const more = paged(body, rows, Math.max(10, Math.min(200, Math.ceil(PAGE / columns))), 'row', drawRow);
  let stop = body.querySelector('.mark');
  if (stop) stop.tabIndex = 0;
  const focusin = ({ target }) => {
    if (!target.matches('.mark')) return;
    stop.tabIndex = -1;
    (stop = target).tabIndex = 0;
  };
  const table = h('table', { class: `matrix ${kind} ${columns > ROOMY ? 'compact' : ''}`, 'aria-label': label, focusin, keydown: moveInMatrix }, h('thead', {}, head), body);
  return [h('div', { class: 'panel scroll' }, table), more];
}

function moveInMatrix(event) {
  const here = event.target.closest('td');
  if (!here || event.altKey || event.metaKey) return;
  const across = [...here.parentNode.cells];
  const down = [...here.closest('tbody').rows].map(row => row.cells[here.cellIndex]);
  const after = line => line.slice(line.indexOf(here) + 1);
  const way = {
    ArrowRight: after(across), ArrowLeft: after(across.toReversed()), Home: across, End: across.toReversed(),
    ArrowDown: after(down), ArrowUp: after(down.toReversed()),
  }[event.key];
  if (!way) return;
  event.preventDefault();
  way.find(place => place.querySelector('.mark'))?.querySelector('.mark').focus();
}

/** A row is a probe, a target and a variant. Runs and tools part it only where they would share a place. */
function gridRows(cells) {
  const part = (rows, place, name) => rows.flatMap(row => {
    if (row.cells.length < 2 || new Set(row.cells.map(place)).size === row.cells.length) return [row];
    return [...Map.groupBy(row.cells, name)].map(([own, cells]) => ({ cells, names: [own, ...row.names] }));
  });
  const whole = [...Map.groupBy(cells, cell => `${cell.probe}\0${cell.target}\0${cell.variant}`).values()].map(cells => ({ cells, names: [] }));
  const byRun = chosenRuns().length > 1 ? part(whole, cell => `${cell.column.order} ${cell.tool}`, cell => cell.run.label) : whole;
  return part(byRun, cell => cell.column, cell => cell.tool).map(row => ({ ...row, urgency: mostUrgent(row.cells).urgency }));
}

function vendorGrid(vendor, cells, matches) {
  const attention = row => Math.min(row.urgency, URGENCY.changed);
  const rows = gridRows(cells).filter(row => row.cells.some(matches));
  if (!rows.length) return null;
  // A short table keeps the matrix's order; in a long one, what needs attention must not be far down.
  if (rows.length > 15) rows.sort((one, other) => attention(one) - attention(other));
  const columns = unique(rows.flatMap(row => row.cells.map(cell => cell.column))).sort((one, other) => one.order - other.order);
  const first = index => columns[index - 1]?.family !== columns[index].family;
  const targets = unique(rows.map(row => row.cells[0].target));
  const head = [
    h('tr', {}, h('th', { class: 'corner', rowspan: 2, scope: 'col' }, 'Probe'),
      [...Map.groupBy(columns, column => column.family)].map(([family, own]) =>
        h('th', { class: 'family first', colspan: own.length, scope: 'colgroup' }, family))),
    h('tr', {}, columns.map(({ label, family }, index) =>
      h('th', { class: classes({ first: first(index) }), scope: 'col' }, label.startsWith(`${family}@`) ? label.slice(family.length + 1) : label))),
  ];
  const drawRow = row => {
    const own = new Map(row.cells.map(cell => [cell.column, cell]));
    const { probe, target, variant } = row.cells[0];
    let last;
    return h('tr', {}, rowName(probe, targets.length > 1 && target, variant, ...row.names), columns.map((column, index) => {
      const cell = own.get(column);
      const boundary = cell?.tested && last?.column.family === column.family && last.outcome !== cell.outcome;
      const remark = boundary && `${last.outcome} on ${last.column.label}`;
      if (cell?.tested) last = cell;
      return h('td', { class: classes({ first: first(index), boundary }) }, cell && mark(cell, { dim: !matches(cell), remark }));
    }));
  };
  const remark = [targets.length === 1 && targets[0], count(cells.filter(matches).length, 'cell')].filter(Boolean).join(', ');
  return h('section', { 'data-vendor': vendor }, heading(vendor, remark), matrix(vendor, head, rows, columns.length, drawRow));
}

function gridView() {
  const [runs, matches] = [chosenRuns(), matcher()];
  drawFilters(runs, true);
  const vendors = [...Map.groupBy(cellsOf(runs), cell => cell.vendor)].sort(([one], [other]) => (one < other ? -1 : 1));
  const grids = vendors.map(([vendor, cells]) => vendorGrid(vendor, cells, matches)).filter(Boolean);
  return grids.length ? grids : empty('No cell matches the filters.');
}
