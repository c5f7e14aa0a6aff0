// The data that the page carries: harness/report/html/ writes it.

let report;

async function load(name) {
  const block = byId(`data-${name}`);
  const text = block.textContent;
  if (block.type === 'application/json') return JSON.parse(text);
  const digit = at => (text.charCodeAt(at) & 15) + 9 * (text.charCodeAt(at) >> 6);
  const packed = new Uint8Array(text.length / 2);
  for (let at = 0; at < packed.length; at++) packed[at] = 16 * digit(2 * at) + digit(2 * at + 1);
  return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream('gzip'))).json();
}

const URGENCY = { new: 0, infrastructure: 1, flaky: 2, fixed: 3, changed: 4, known: 5 };
/** What an earlier run's verdicts amount to: only the latest runs have news. */
const AS_NEWS = { unexpected: 'new', flaky: 'flaky', fixed: 'fixed', known: 'known' };

class Cell {
  constructor(run, [place, outcome, verdict, news, finding, cost, links]) {
    const word = index => report.words[place[index]] ?? '';
    this.run = run;
    this.column = report.columns[place[0]];
    this.probe = word(1);
    this.tool = word(2);
    this.vendor = word(3);
    this.target = word(4);
    this.variant = word(5);
    this.outcome = outcome ?? 'not-run';
    this.verdict = verdict ?? '';
    this.news = news ?? '';
    this.urgency = URGENCY[run.latest ? news : AS_NEWS[verdict]] ?? 6;
    this.finding = report.findings[finding];
    this.seconds = cost[0] / 1000;
    this.memory = cost[1] * 1024;
    [this.machine, this.track, this.detail, this.source] = links;
  }

  get id() {
    return [this.probe, this.column.label, this.tool, this.target, this.variant].filter(Boolean).join('::');
  }

  get tested() {
    return !['unsupported', 'broken', 'not-run'].includes(this.outcome);
  }

  /** Signatures count: one crash is not another. */
  endsLike(other) {
    return this.outcome === other.outcome && (this.finding === other.finding || !this.tested);
  }
}

class Run {
  #ids;
  #tracks;

  constructor(described, number) {
    Object.assign(this, described, { number });
    this.cells = report.cells[number].map(row => new Cell(this, row));
  }

  cell(id) {
    return (this.#ids ??= new Map(this.cells.map(cell => [cell.id, cell]))).get(id);
  }

  /** This run's counterpart of another run's cell. */
  counterpart(other) {
    return (this.#tracks ??= new Map(this.cells.map(cell => [cell.track, cell]))).get(other.track);
  }
}

async function loadReport() {
  report = await load('index');
  report.symbols['not-run'] = '?';
  report.columns = report.columns.map(([label, family], order) => ({ label, family, order }));
  report.findings = report.findings.map(([signature, summary, weak]) => ({ signature, summary, weak }));
  report.runs = report.runs.map((run, number) => new Run(run, number));
  report.latest = report.runs.filter(run => run.latest);
}

const runNamed = name => report.runs.find(run => run.name === name);
const runLabelled = label => report.runs.find(run => run.label === label);

/** The run in the address, else the latest of every machine. */
function chosenRuns() {
  const named = runLabelled(state.get('run'));
  return named ? [named] : report.latest;
}

const cellsOf = runs => [].concat(...runs.map(run => run.cells));
const mostUrgent = cells => cells.reduce((most, cell) => (cell.urgency < most.urgency ? cell : most));

/** A cell's details and the chunk that holds their texts, or nothing if they were left out. */
async function loadDetail(cell) {
  const ends = await load('chunks');
  const number = ends.findIndex(end => cell.detail < end);
  if (number < 0) return {};
  const chunk = await load(`chunk-${number}`);
  return { chunk, detail: chunk.cells[cell.detail - (ends[number - 1] ?? 0)] };
}
