// Runs side by side: the cells that ended differently, and the facts that differ.

/** The runs in the address, else each machine's latest, else the latest and what it is compared with. */
function comparedRuns() {
  const chosen = state.list('runs').map(number => report.runs[number]).filter(Boolean);
  if (chosen.length) return chosen;
  if (report.latest.length > 1) return report.latest;
  return report.runs.length <= 3 ? report.runs : [report.runs[report.latest[0].before], report.latest[0]].filter(Boolean);
}

const runHead = run => h('th', { scope: 'col' }, run.label, h('small', {}, unique(run.hosts).slice(0, 2).join(', ')));

function factValue(value) {
  if (value == null) return faint('unset');
  return value.length <= 160 ? value : h('details', {}, h('summary', {}, `${value.slice(0, 60)}…`), value);
}

function factTable(heads, facts) {
  const body = h('tbody');
  const row = ({ kind, name, values }) => h('tr', {}, h('th', { scope: 'row' }, faint(kind, ' '), name),
    values.map(value => h('td', { class: classes({ odd: value !== values[0] }) }, factValue(value))));
  const table = h('table', { class: 'facts' }, h('thead', {}, h('tr', {}, h('th', { scope: 'col' }, 'Fact'), heads)), body);
  return [h('div', { class: 'panel scroll', tabindex: 0 }, table), paged(body, facts, 100, 'fact', row)];
}

/** The telling facts, then those that differ between any two jobs, folded. */
function factTables(heads, facts) {
  const [telling, noise] = [facts.filter(fact => !fact.noise), facts.filter(fact => fact.noise)];
  return [
    telling.length ? factTable(heads(), telling) : empty('No telling fact differs.'),
    noise.length > 0 && h('details', { class: 'noise' }, h('summary', {}, `Noise: ${count(noise.length, 'fact')} that any two jobs differ in`), factTable(heads(), noise)),
  ];
}

function sideBySide(runs) {
  const matches = matcher();
  const all = [...Map.groupBy(cellsOf(runs), cell => cell.track).values()].filter(cells => cells.some(matches));
  const differing = all.filter(cells => cells.some(cell => !cell.endsLike(cells[0])));
  const lone = all.filter(cells => cells.length < runs.length).length;
  const rows = state.get('same') ? unique([...differing, ...all]) : differing;
  const drawRow = cells => {
    const across = axis => unique(cells.map(axis)).join(' / ');
    const name = rowName(cells[0].probe, ...[cell => cell.column.label, cell => cell.tool, cell => cell.target, cell => cell.variant].map(across));
    if (cells.some(cell => cell.source !== cells[0].source)) name.append(' ', h('span', { class: 'badge' }, 'the probe differs'));
    return h('tr', {}, name, runs.map(run => h('td', {}, cells.filter(cell => cell.run === run).map(cell => mark(cell)))));
  };
  const head = h('tr', {}, h('th', { class: 'corner', scope: 'col' }, 'Cell'), runs.map(runHead));
  return h('section', { id: 'side-by-side' },
    heading('Cells side by side', `${differing.length} of ${count(all.length, 'cell')} ended differently${lone ? `; ${lone} not in every run` : ''}`),
    rows.length ? matrix('Cells side by side', head, rows, runs.length, drawRow) : empty('No cell that these runs share ended differently.'));
}

function comparison(runs) {
  const box = (id, checked, change, label) => h('label', {}, h('input', { type: 'checkbox', id, checked, change }), label);
  const toggle = run => () => state.set({ runs: report.runs.filter(other => runs.includes(other) !== (other === run)).map(other => other.number).join(',') });
  const facts = report.facts.map(fact => ({ ...fact, values: runs.map(run => fact.values[run.number]) }));
  drawFilters(runs, false);
  return [
    h('div', { class: 'controls' },
      report.runs.map(run => box(`compare-${run.number}`, runs.includes(run), toggle(run), run.label)),
      box('compare-same', Boolean(state.get('same')), event => state.set({ same: event.target.checked && '1' }), faint('also the cells that agree'))),
    runs.length < 2 ? empty('Choose at least two runs.') : [
      sideBySide(runs),
      h('section', { id: 'differing-facts' }, heading('Facts that differ', 'likeliest cause first; crossprobe explain proves which'),
        factTables(() => runs.map(runHead), facts.filter(fact => unique(fact.values).length > 1))),
    ],
  ];
}

function ownMachines(run) {
  const cells = Map.groupBy(run.cells, cell => cell.machine);
  const heads = () => run.hosts.map((host, number) =>
    h('th', { scope: 'col' }, host ?? `machine ${number + 1}`, h('small', {}, count(cells.get(number)?.length ?? 0, 'cell'))));
  const title = run.hosts.length > 1 ? `The ${run.hosts.length} machines of ${run.label}` : `The machine of ${run.label}`;
  return [heading(title, run.hosts.length > 1 && 'the facts that differ'), factTables(heads, run.facts)];
}

function machinesView() {
  if (report.runs.length === 1) return ownMachines(report.runs[0]);
  const runs = comparedRuns();
  return [comparison(runs), runs.filter(run => run.hosts.length > 1).map(ownMachines)];
}
