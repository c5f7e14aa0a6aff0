// The views, and what wires them to the address.

const VIEWS = [
  { name: '', title: 'Overview', draw: gridView },
  { name: 'signatures', title: 'Failures', draw: signaturesView },
  { name: 'machines', title: 'Machines', draw: machinesView },
  { name: 'history', title: 'History', draw: historyView, offered: () => report.histories.length > 0 },
  { name: 'cost', title: 'Time & memory', draw: costView },
];

let drawn;

/** Brings the page in line with the address. Opening a cell leaves the view beneath it as it is. */
function draw() {
  const wanted = state.address({ cell: '', in: '' });
  if (wanted !== drawn) drawView();
  drawn = wanted;
  drawCell();
}

function drawView() {
  const views = VIEWS.filter(view => view.offered?.() ?? true);
  const current = views.find(view => view.name === state.get('view')) ?? views[0];
  const [focused, top] = [document.activeElement.id, scrollY];
  const lists = () => [...document.querySelectorAll('.choices')];
  const scrolled = lists().map(list => list.scrollTop);
  replace(byId('tabs'), views.map(view => h('a', {
    id: `tab-${view.name || 'overview'}`, href: state.address({ view: view.name, cell: '', in: '' }), 'aria-current': view === current && 'page',
  }, view.title)));
  byId('summary').hidden = current !== views[0];
  byId('filters').hidden = true;
  replace(byId('view'), current.draw());
  lists().forEach((list, index) => (list.scrollTop = scrolled[index] ?? 0));
  // Where the nights do not all fit, the latest are the ones to see.
  if (current.name === 'history') document.querySelectorAll('.scroll').forEach(box => (box.scrollLeft = box.scrollWidth));
  if (focused) byId(focused)?.focus({ preventScroll: true });
  scrollTo(0, top);
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = dark ? 'light' : 'dark';
}

function listen() {
  const dialog = byId('cell');
  addEventListener('hashchange', draw);
  dialog.addEventListener('close', () => !dialog.open && openCell && state.set({ cell: '', in: '' }));
  dialog.addEventListener('mousedown', event => event.target === dialog && event.offsetX < 0 && dialog.close());
  fill(byId('theme'), { click: switchTheme }, []).hidden = false;
  document.addEventListener('click', event => {
    const [link, button] = [event.target.closest('a[data-cell]'), event.target.closest('[data-copy]')];
    if (button) copy(button);
    // The first screen's links are written before the address's filters are known.
    if (link) link.href = state.address({ cell: link.dataset.cell, in: link.dataset.run });
  });
  document.addEventListener('keydown', event => {
    if (event.key !== '/' || event.target === search || dialog.open || byId('filters').hidden) return;
    event.preventDefault();
    search.focus();
  });
}

loadReport().then(() => {
  listen();
  draw();
  document.documentElement.dataset.ready = Math.round(performance.now());
}).catch(error => replace(byId('view'), empty(`This browser cannot draw the grid (${error.message}). It needs one from 2024 or later.`)));
