// Elements, words, and the state that the address holds.
// Text only ever becomes a text node or an attribute's value: nothing here parses markup.

const byId = id => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : value);
  }
  for (const child of children.flat(Infinity)) if (child !== false && child != null && child !== '') element.append(child);
  return element;
}

/** An element. A function among the attributes is a listener; false and null are left out everywhere. */
const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

function replace(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

const classes = flags => Object.keys(flags).filter(name => flags[name]).join(' ') || null;
const unique = values => [...new Set(values)];
const count = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;
const naturally = new Intl.Collator('en', { numeric: true }).compare;
const seconds = value => `${value.toFixed(value < 10 ? 2 : 0)} s`;
const bytes = value => (value < 2 ** 30 ? `${(value / 2 ** 20).toFixed(0)} MiB` : `${(value / 2 ** 30).toFixed(1)} GiB`);
const faint = (...words) => h('span', { class: 'faint' }, words);
const heading = (title, remark) => h('h2', {}, title, ' ', remark && h('small', {}, remark));
const empty = words => h('p', { class: 'empty' }, words);
const pairs = entries =>
  h('dl', { class: 'pairs' }, entries.filter(([, value]) => value).map(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]));

const badge = (outcome, strong) =>
  h('span', { class: classes({ badge: true, strong }), 'data-outcome': outcome }, symbol(outcome), outcome.replace('not-run', 'not run'));
const symbol = outcome => h('i', { 'aria-hidden': 'true' }, report.symbols[outcome]);

/** The first few of some things, each drawn, and how many more there are. */
const few = (items, limit, draw) =>
  [items.slice(0, limit).map(item => [draw(item), ' ']), items.length > limit && faint(`and ${items.length - limit} more`)];
const chip = name => h('code', { class: 'chip' }, name);

/** Draws `step` items into the container, and returns a button for the next. That keeps a large run quick. */
function paged(container, items, step, noun, draw) {
  let shown = 0;
  const more = () => {
    fill(container, {}, items.slice(shown, (shown += step)).map(draw));
    button.textContent = `Show more (${count(items.length - shown, noun)} left)`;
    button.hidden = shown >= items.length;
  };
  const button = h('button', { type: 'button', class: 'again', click: more });
  more();
  return button;
}

/** The view, its filters and the open cell all live in the address, so that a link shows what its sender saw. */
const state = {
  get: name => new URLSearchParams(location.hash.slice(1)).get(name) ?? '',
  list: name => state.get(name).split(',').filter(Boolean),

  address(changes) {
    const all = new URLSearchParams(location.hash.slice(1));
    for (const [name, value] of Object.entries(changes)) value ? all.set(name, value) : all.delete(name);
    return `#${all}`;
  },

  set(changes) {
    history.replaceState(null, '', state.address(changes));
    draw();
  },

  /** As `set`, but Back undoes it. */
  go(changes) {
    history.pushState(null, '', state.address(changes));
    draw();
  },
};
