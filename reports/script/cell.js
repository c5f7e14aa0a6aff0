// One cell, in a panel over the page.

const quoted = word => (/^[\w+=@%:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const command = text => h('div', { class: 'command' }, h('pre', {}, text), h('button', { type: 'button', 'data-copy': true }, 'Copy'));

async function copy(button) {
  const source = button.previousElementSibling;
  getSelection().selectAllChildren(source);
  // A page served over plain HTTP has no clipboard; there the command stays selected for the keyboard.
  const copied = await navigator.clipboard?.writeText(source.textContent).then(() => true, () => false);
  button.textContent = copied ? 'Copied' : 'Selected';
  setTimeout(() => (button.textContent = 'Copy'), 1500);
}

/** Numbered lines, from stretches of `[first line's number, text]`. */
function listing(label, stretches, keyLines = []) {
  const lines = stretches.flatMap(([first, text]) => text.replace(/\n$/, '').split('\n').map((line, index) =>
    h(keyLines.includes(first + index) ? 'mark' : 'span', { 'data-line': first + index }, `${line}\n`)));
  return h('pre', { class: 'listing', tabindex: 0, role: 'region', 'aria-label': label }, lines);
}

function cellFacts(cell, detail) {
  const { finding, findings = [], attempts = [] } = detail;
  const lines = texts => texts?.length > 0 && texts.map(text => h('div', {}, h('code', {}, text)));
  const others = report.runs.map(run => run.counterpart(cell)).filter(Boolean);
  return pairs([
    ['Expects', detail.expects],
    ['Ended', [detail.status, detail.step && `at step ${detail.step}`, detail.reused && 'reused from an earlier run'].filter(Boolean).join(', ')],
    ['Attempts', attempts.length > 1 && [...Map.groupBy(attempts, String)].map(([outcome, own]) => [badge(outcome), ` ${own.length} of ${attempts.length} `])],
    ['Time', cell.verdict && [seconds(cell.seconds), detail.cpu != null && faint(`, ${seconds(detail.cpu)} of CPU`)]],
    ['Memory', cell.verdict && `${bytes(cell.memory)} at peak`],
    ['Machine', cell.verdict && cell.run.hosts[cell.machine]],
    ['Findings', (findings.length > 1 || Boolean(finding?.test)) && findings.map(({ outcome, verdict, test, summary }) =>
      h('div', {}, badge(outcome), faint(` ${verdict} `), test && [h('code', {}, test), ' '], summary))],
    ['Fixed', lines(detail.fixed)],
    ['Stage', finding?.stage],
    ['Details', lines(finding?.details)],
    ['Frames', lines(finding?.frames?.slice(0, 5))],
    ['Signature', cell.finding && [h('code', {}, cell.finding.signature), cell.finding.weak && faint(' (weak)')]],
    ['Notes', lines(detail.notes)],
    ['Runs', others.length > 1 && h('p', { class: 'where' }, others.slice(-12).map(other =>
      h('a', { href: state.address(opening(other)), class: classes({ badge: true, strong: other === cell }), 'data-outcome': other.outcome, 'aria-label': `${other.run.label}: ${other.outcome}` },
        symbol(other.outcome), other.run.label)))],
  ]);
}

function cellBody(cell, { chunk, detail }) {
  const said = detail?.finding?.summary ?? cell.finding?.summary;
  const show = command(`crossprobe show ${quoted(cell.run.name)} --cell ${quoted(cell.id)}`);
  const leftOut = what => [h('p', { class: 'faint' }, `${what} left out to keep this file small. The run has it all:`), show];
  const drawn = plots(cell);
  const rest = detail ? [
    h('h3', {}, 'Repeat it'), command(detail.repeat),
    detail.command?.length > 0 && h('details', {}, h('summary', {}, 'Or by hand, in an empty folder'), command(detail.command)),
    detail.output && [
      h('h3', {}, 'Output'),
      detail.output.length > 0 && listing('Output', detail.output.map(([first, text]) => [first, chunk.texts[text]]), detail.finding?.key_lines),
      chunk.whole ? !detail.output.length && h('p', { class: 'faint' }, 'It printed nothing.') : leftOut('All but the key lines were'),
    ],
    detail.sources.map(([path, text]) => [h('h3', {}, 'Source ', faint(path)), listing(path, [[1, chunk.texts[text]]])]),
  ] : leftOut('Its output and source were');
  return h('div', { class: 'body' },
    said && h('p', { class: 'said' }, said), detail?.about && h('p', { class: 'faint' }, detail.about),
    cellFacts(cell, detail ?? {}), rest, drawn && [h('h3', {}, 'Time and memory'), drawn]);
}

/** A saved explanation names a cell and no run: the run where it failed is the one to show. */
function chosenCell() {
  const [id, run] = [state.get('cell'), runLabelled(state.get('in'))];
  if (!id || run) return id && run.cell(id);
  const found = report.runs.map(other => other.cell(id)).filter(Boolean);
  return found.findLast(cell => cell.finding) ?? found.at(-1);
}

let openCell;

async function drawCell() {
  const [dialog, cell] = [byId('cell'), chosenCell() || undefined];
  if (cell === openCell) return;
  openCell = cell;
  if (!cell) return dialog.close();
  const loaded = await loadDetail(cell);
  if (cell !== openCell) return;
  const close = h('button', { type: 'button', click: () => dialog.close() }, 'Close');
  const words = unique([cell.verdict, cell.news].filter(Boolean)).join(', ');
  replace(dialog,
    h('header', {}, h('div', {}, h('h2', { id: 'cell-title' }, cell.probe),
      h('p', { class: 'where' }, badge(cell.outcome, cell.urgency <= URGENCY.flaky), faint(words),
        [cell.column.label, cell.tool, cell.target, cell.variant].filter(Boolean).map(chip), faint(`in ${cell.run.label}`))), close),
    cellBody(cell, loaded));
  if (!dialog.open) dialog.showModal();
  close.focus();
  const key = dialog.querySelector('.listing mark');
  if (key) key.parentNode.scrollTop = key.offsetTop - 60;
}
