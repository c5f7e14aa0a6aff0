// The filters that the grid, the failures, the comparison and the plots share.

const AXES = ['vendor', 'target', 'variant'];
const FILTERS = ['q', 'outcome', 'verdict', ...AXES];
const VERDICTS = ['new', 'unexpected', 'flaky', 'fixed', 'known', 'expected', 'skipped'];
const OUTCOMES = [
  'pass', 'rejected', 'verifier-abort', 'fatal-error', 'crash', 'timeout', 'out-of-memory', 'device-fault',
  'wrong-result', 'unsupported', 'broken', 'not-run',
];

/** Whether a cell passes the filters in the address. Every word of the text must be found. */
function matcher() {
  const [outcomes, verdict] = [state.list('outcome'), state.get('verdict')];
  const axes = AXES.map(axis => [axis, state.get(axis)]).filter(([, value]) => value);
  const words = state.get('q').toLowerCase().split(/\s+/).filter(Boolean);
  const holdsWords = ({ id, finding }) => {
    const text = `${id} ${finding?.signature ?? ''} ${finding?.summary ?? ''}`.toLowerCase();
    return words.every(word => text.includes(word));
  };
  return cell =>
    (!outcomes.length || outcomes.includes(cell.outcome)) &&
    (!verdict || cell.verdict === verdict || cell.news === verdict) &&
    axes.every(([axis, value]) => cell[axis] === value) &&
    (!words.length || holdsWords(cell));
}

/** A menu for one name of the state. It always offers the address's value, so no filter acts unseen. */
function menu(name, values, all, chosen = state.get(name)) {
  const options = unique([...values, chosen]).filter(Boolean);
  if (options.length < 2 && !state.get(name)) return null;
  return h('select', { id: `filter-${name}`, 'aria-label': name, change: event => state.set({ [name]: event.target.value }) },
    all && h('option', { value: '' }, all),
    options.slice(0, 1000).concat(options.indexOf(chosen) >= 1000 ? [chosen] : [])
      .map(value => h('option', { value, selected: value === chosen }, value)));
}

function outcomeSwitch(outcome, number) {
  const chosen = state.list('outcome');
  const pressed = chosen.includes(outcome);
  const click = () => state.set({ outcome: (pressed ? chosen.filter(other => other !== outcome) : [...chosen, outcome]).join(',') });
  return h('button', { type: 'button', id: `filter-${outcome}`, class: 'badge', 'data-outcome': outcome, 'aria-pressed': String(pressed), click },
    symbol(outcome), outcome.replace('not-run', 'not run'), h('b', {}, number.toLocaleString('en')));
}

// It outlives each redraw, or typing would lose its place.
const search = h('input', {
  type: 'search', id: 'filter-q', placeholder: 'Search probes, versions, messages', 'aria-label': 'Search',
  input: () => state.set({ q: search.value }),
});
const menus = h('div', { class: 'controls' }, search);
const switches = h('div', { class: 'controls' });

function drawFilters(runs, offerRuns) {
  const cells = cellsOf(runs);
  const values = axis => unique(cells.map(cell => cell[axis]));
  const verdicts = [...values('verdict'), ...values('news')];
  const outcomes = Map.groupBy(cells, cell => cell.outcome);
  if (!menus.isConnected) byId('filters').append(menus, switches);
  byId('filters').hidden = false;
  if (search.value !== state.get('q')) search.value = state.get('q');
  while (search.nextSibling) search.nextSibling.remove();
  fill(menus, {}, [
    offerRuns && menu('run', report.runs.map(run => run.label), report.latest.length > 1 && 'All machines', runs.length > 1 ? '' : runs[0].label),
    menu('verdict', VERDICTS.filter(verdict => verdicts.includes(verdict)), 'All verdicts'),
    AXES.map(axis => menu(axis, values(axis).sort(naturally), `All ${axis}s`)),
    FILTERS.some(state.get) &&
      h('button', { type: 'button', click: () => { search.focus(); state.set(Object.fromEntries(FILTERS.map(name => [name, '']))); } }, 'Clear'),
  ]);
  replace(switches,
    unique([...OUTCOMES.filter(outcome => outcomes.has(outcome)), ...state.list('outcome')])
      .map(outcome => outcomeSwitch(outcome, outcomes.get(outcome)?.length ?? 0)),
    h('p', { class: 'legend' }, Object.entries(MARKS).map(([verdict, mark]) => [h('b', {}, mark), `\u00a0${verdict} `]), h('b', {}, '┃'), '\u00a0boundary'));
}
