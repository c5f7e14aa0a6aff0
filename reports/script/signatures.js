// Failures by signature: one card for each distinct bug.

function signatureCard(cells) {
  const first = mostUrgent(cells);
  const { signature, summary, weak } = first.finding;
  const values = axis => unique(cells.map(cell => cell[axis])).filter(Boolean);
  const chips = names => names.length > 0 && few(names, 16, chip);
  const columns = values('column').sort((one, other) => one.order - other.order);
  const probes = [...Map.groupBy(cells, cell => cell.probe).values()].map(mostUrgent).sort((one, other) => one.urgency - other.urgency);
  const verdicts = [...Map.groupBy(cells, cell => (cell.news === 'new' ? 'new' : cell.verdict))];
  return h('article', { class: 'card signature', 'data-outcome': first.outcome },
    h('header', {}, badge(first.outcome, first.urgency <= URGENCY.flaky), h('h3', {}, cellLink(first, summary)),
      h('span', { class: 'remark' }, verdicts.map(([verdict, own]) => `${own.length} ${verdict}`).join(', '))),
    pairs([
      ['Probes', few(probes, 6, cell => cellLink(cell, h('code', { class: 'probe' }, cell.probe)))],
      ['Versions', chips(columns.map(column => column.label))],
      ['Targets', chips(values('target').sort(naturally))],
      ['Variants', chips(values('variant'))],
      ['Runs', chosenRuns().length > 1 && chips(values('run').map(run => run.label))],
      ['Signature', [h('a', { href: state.address({ view: '', q: signature }), title: 'Show its cells in the grid' }, h('code', {}, signature)),
        weak && faint(' weak: the output says too little to tell it from another')]],
    ]));
}

function signaturesView() {
  const [runs, matches] = [chosenRuns(), matcher()];
  drawFilters(runs, true);
  const failing = cellsOf(runs).filter(cell => cell.finding && cell.verdict !== 'skipped' && matches(cell));
  const groups = [...Map.groupBy(failing, cell => cell.finding).values()]
    .map(cells => ({ cells, urgency: mostUrgent(cells).urgency }))
    .sort((one, other) => one.urgency - other.urgency || other.cells.length - one.cells.length);
  const section = (title, own) => {
    const list = h('div');
    return own.length > 0 && [heading(title, count(own.length, 'signature')), list, paged(list, own, 50, 'signature', group => signatureCard(group.cells))];
  };
  if (!groups.length) return empty('No failure matches.');
  return [
    section('Needing attention', groups.filter(group => group.urgency < URGENCY.fixed)),
    section('Known', groups.filter(group => group.urgency === URGENCY.known)),
    section('Expected by their probes', groups.filter(group => group.urgency >= URGENCY.fixed && group.urgency !== URGENCY.known)),
  ];
}
