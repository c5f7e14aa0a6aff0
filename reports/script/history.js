// Several nights: the timeline, what changed on each, and the flaky cells.

const shortened = value => (value == null ? 'unset' : value.length > 100 ? `${value.slice(0, 100)}…` : value);

const changedFacts = (title, facts) => facts.length > 0 && h('div', { class: 'changed' }, h('b', {}, title),
  h('ul', {}, few(facts, 5, ({ kind, name, before, after }) =>
    h('li', {}, faint(kind), ' ', h('code', {}, name), ' ', h('del', {}, shortened(before)), ' → ', h('ins', {}, shortened(after))))));

const firstCell = failure => runNamed(failure.first_seen).cell(failure.cells[0]);

function fate(failure) {
  const last = runNamed(failure.last_seen).label;
  return { failing: 'still failing', untested: `not tested since ${last}`, gone: `gone after ${last}` }[failure.state];
}

function timelineRow(failure, runs) {
  const first = firstCell(failure);
  const place = (number, night) => {
    const onset = failure.not_in != null && runs[night] === first.run;
    if (!number) return h('td', { title: number === 0 ? 'did not fail so' : 'not tested' }, faint(number === 0 ? '·' : '?'));
    const click = () => {
      const cells = failure.cells.map(id => runs[night].counterpart(first.run.cell(id)));
      state.go(opening(cells.find(cell => cell?.endsLike(first)) ?? first));
    };
    const label = `${failure.outcome} in ${count(number, 'cell')} of ${runs[night].label}${onset ? ', for the first time' : ''}`;
    return h('td', { class: classes({ boundary: onset }) },
      h('button', { type: 'button', tabindex: -1, class: classes({ mark: true, strong: onset }), 'data-outcome': failure.outcome, 'aria-label': label, title: label, click },
        symbol(failure.outcome), number));
  };
  const since = failure.not_in == null ? `there since ${first.run.label}, or earlier` : `first seen in ${first.run.label}`;
  const cells = `${first.probe} on ${first.column.label}${failure.cells.length > 1 ? ` and ${failure.cells.length - 1} more` : ''}`;
  return h('tr', {}, h('th', { scope: 'row' }, failure.summary, h('small', {}, `${cells} · ${since} · ${fate(failure)}`)), failure.counts.map(place));
}

function nightEntry(night, run, previous, failures) {
  const appeared = failures.filter(failure => failure.first_seen === run.name && failure.not_in != null);
  const gone = failures.filter(failure => failure.state === 'gone' && failure.last_seen === previous?.name);
  const card = failure => h('article', { class: 'card', 'data-outcome': failure.outcome },
    h('header', {}, badge(failure.outcome, true), h('h3', {}, cellLink(firstCell(failure), failure.summary)), h('span', { class: 'remark' }, `first seen; ${fate(failure)}`)),
    h('p', { class: 'where' }, few(failure.cells, 3, chip)),
    failure.probe_changed && h('p', {}, 'The probe itself changed.'),
    failure.not_in !== previous.name && changedFacts(`Changed since it was last tested, in ${runNamed(failure.not_in).label}`, failure.facts));
  const totals = [run.when, count(night.cells, 'cell'), `${night.failing} failing`, night.unfinished && `${night.unfinished} not run`, gone.length && `${count(gone.length, 'failure')} gone`];
  return h('li', { class: classes({ eventful: appeared.length }) },
    h('h3', {}, run.label, faint(' · ', totals.filter(Boolean).join(' · '))),
    changedFacts('Changed', night.facts),
    appeared.length > 0 && !night.facts.length && h('p', { class: 'faint' }, 'No recorded fact changed.'),
    few(appeared, 5, card));
}

function flakeTable(flakes, runs) {
  const drawRow = flake => {
    const last = runs.map(run => run.cell(flake.cell)).findLast(Boolean);
    const name = rowName(last.probe, last.column.label, last.target, last.variant);
    name.append(h('p', {}, h('meter', { value: flake.rate, 'aria-hidden': 'true' }), h('b', {}, `${Math.round(flake.rate * 100)}% `),
      faint(`${flake.outcome} in ${flake.failed} of ${flake.attempts} attempts`)));
    return h('tr', {}, name, runs.map(run => run.counterpart(last)).map(cell => h('td', {}, cell && mark(cell))));
  };
  return matrix('Flaky cells', nightHeads('Cell', runs), flakes, runs.length, drawRow);
}

const nightHeads = (corner, runs) => h('tr', {}, h('th', { class: 'corner', scope: 'col' }, corner),
  runs.map(run => h('th', { scope: 'col' }, run.label, h('small', {}, run.when.slice(5, 16)))));

function historyView() {
  const names = report.histories.map(({ nights }) => `up to ${runNamed(nights.at(-1).run).label}`);
  const { nights, failures, flakes, unlisted, mixed } = report.histories[Math.max(0, names.indexOf(state.get('series')))];
  const runs = nights.map(night => runNamed(night.run));
  const rest = number => number > 0 && h('p', { class: 'faint' }, `And ${number} more, which crossprobe history --all prints.`);
  return [
    names.length > 1 && h('div', { class: 'controls' }, menu('series', names)),
    mixed && empty('These runs are not of one matrix on one machine, so what seems a change may be a difference between machines.'),
    h('section', { id: 'timeline' }, heading('Timeline', 'each failure, and how many cells had it each night'),
      failures.length ? matrix('Timeline', nightHeads('Failure', runs), failures, runs.length, failure => timelineRow(failure, runs), 'timeline') : empty('Nothing failed on any night.'),
      rest(unlisted[0])),
    h('section', { id: 'nights' }, heading('Night by night', 'newest first'),
      h('ol', { class: 'nights' }, nights.map((night, index) => nightEntry(night, runs[index], runs[index - 1], failures)).reverse())),
    h('section', { id: 'flakes' }, heading('Flaky cells'), flakes.length ? flakeTable(flakes, runs) : empty('No cell went back and forth.'), rest(unlisted[1])),
  ];
}
