// Builds the report from the JSON in the page. Names from the model only ever become text nodes.
'use strict';

const FIRST_ROWS = 10;
const FIRST_SETS = 40;
const COLOURS = ['#3b7ddd', '#e8862e', '#2fa37a', '#c8508f', '#8a6bd1', '#c9a81f', '#4fb3c9', '#8b95a3'];
const SVG_TAGS = new Set(['svg', 'rect', 'circle', 'line', 'polyline', 'text', 'title']);

const byId = id => document.getElementById(id);
const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const rounded = number => number.toLocaleString('en', {maximumSignificantDigits: 3});
const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
const percent = share => `${(100 * share).toFixed(1)}%`;
const timeText = ms => ms >= 0.1 ? `${rounded(ms)} ms` : `${rounded(Math.round(ms * 1e4) / 10)} µs`;
const tensorText = tensor => `${tensor.name}: ${tensor.type}[${tensor.shape}]`;

function bytesText(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${rounded(bytes / 1000 ** power)} ${['B', 'kB', 'MB', 'GB'][power]}`;
}

/** Strings among the children become text nodes. */
function element(tag, {onclick, ...attributes}, ...children) {
  const made = SVG_TAGS.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) :
                                   document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (onclick) made.onclick = onclick;
  for (const child of children.flat()) made.append(child);
  return made;
}

/** Gathers the items that have the same key, and sorts the groups by their totals, the largest first. */
function ranked(items, keyOf, measure) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, {key, items: [], total: 0});
    groups.get(key).items.push(item);
    groups.get(key).total += measure(item);
  }
  return [...groups.values()].sort((a, b) => b.total - a.total);
}

const data = JSON.parse(byId('data').textContent);
const {bench} = data;
const steps =
    data.dump.kernels.map((step, index) => ({...step, ...bench.kernels[index], reads: [], writes: []}));
const parts = steps.flatMap(
    step => data.shares[step.step].map(([node, share]) => ({node, step, ms: share * step.median_ms})));
for (const boundary of data.explain.boundaries) {
  steps[boundary.from.step].writes.push(boundary);
  steps[boundary.to.step].reads.push(boundary);
}
const totalMs = sum(steps, step => step.median_ms) || 1;
const kinds = ranked(steps, step => step.kind, step => step.median_ms);
const colours = new Map(kinds.map(({key}, index) => [key, COLOURS[Math.min(index, COLOURS.length - 1)]]));
/** The shapes that stand for each step in the two charts. */
const marks = [];

function row(tag, attributes, label, share, colour, ...figures) {
  const bar = element('i', {class: 'bar', style: `width: ${100 * share}%; background: ${colour}`});
  return element(
      tag, {...attributes, class: `row ${attributes.onclick ? 'link' : ''}`},
      element('span', {title: label}, element('bdi', {}, label)), element('span', {}, bar),
      figures.map(figure => element('span', {}, figure)));
}

const timeRow = (tag, attributes, label, ms, mostMs, step) => row(
    tag, attributes, label, ms / (mostMs || 1), colours.get(step.kind), timeText(ms), percent(ms / totalMs));

/** Only the first rows are built until the reader asks for the rest, which keeps a large model quick. */
function list(id, items, first, render) {
  const showAll = () => byId(id).replaceChildren(element('div', {}, items.map(render)));
  byId(id).replaceChildren(element('div', {}, items.slice(0, first).map(render)));
  if (items.length > first)
    byId(id).append(element('button', {onclick: showAll}, `Show all ${items.length.toLocaleString('en')}`));
}

function boundaryItem(boundary, direction) {
  const other = boundary[direction];
  const link = element('a', {onclick: () => reveal(other.step)}, `step ${other.step} (${other.kernel})`);
  return element(
      'li', {}, `${tensorText(boundary.value)}, ${bytesText(boundary.bytes)}, ${direction} `, link, '. ',
      element('b', {}, boundary.code), `: ${boundary.reason}`);
}

const ratesText = step =>
    step.gflop_per_s ? `, at ${rounded(step.gflop_per_s)} GFLOP/s and ${rounded(step.gb_per_s)} GB/s` : '';
const stepText = step => `step ${step.step} (${step.name}): ${timeText(step.median_ms)}${ratesText(step)}`;

function setDetails(step) {
  const section = (title, items) => items.length ? [element('h3', {}, title), element('ul', {}, items)] : [];
  const item = text => element('li', {}, text);
  const commands = ranked(step.commands, name => name, () => 1).map(({key, total}) => `${total} × ${key}`);
  return element(
      'div', {},
      element(
          'p', {class: 'note'},
          `${stepText(step)}, in ${counted(step.calls, 'call')}. Commands: ${
              commands.join(', ') || 'none'}.`),
      section('Source nodes', step.nodes.map(item)),
      section('Results', step.outputs.map(tensorText).map(item)),
      section('Read from other kernels', step.reads.map(boundary => boundaryItem(boundary, 'from'))),
      section('Written for other kernels', step.writes.map(boundary => boundaryItem(boundary, 'to'))));
}

function openSet(set, step) {
  if (set.children.length === 1) set.append(setDetails(step));
}

function showSets(shown, first) {
  const mostMs = shown.reduce((most, step) => Math.max(most, step.median_ms), 0);
  list('sets', shown, first, step => {
    const label = `${step.step}. ${step.name}: ${step.nodes.slice(0, 8).join(', ')}`;
    const summary =
        timeRow('summary', {onclick: () => openSet(set, step)}, label, step.median_ms, mostMs, step);
    const set = element('details', {id: `step-${step.step}`}, summary);
    if (shown.length <= 3) {
      set.open = true;
      openSet(set, step);
    }
    return set;
  });
}

/** Scrolls to a step and opens it, whether or not the search lists it. */
function reveal(index) {
  if (!byId(`step-${index}`)) {
    search('');
    showSets(steps, steps.length);
  }
  const set = byId(`step-${index}`);
  set.open = true;
  openSet(set, steps[index]);
  set.scrollIntoView();
}

function mark(tag, step, attributes) {
  const shape = element(
      tag, {...attributes, class: 'mark', fill: colours.get(step.kind), onclick: () => reveal(step.step)},
      element('title', {}, [stepText(step), ...step.nodes.slice(0, 8)].join('\n')));
  marks.push({shape, step});
  return shape;
}

function drawTimeline() {
  let x = 0;
  for (const step of steps) {
    const width = 1000 * step.median_ms / totalMs;
    byId('timeline').append(mark('rect', step, {x, width: width - Math.min(0.8, width / 4), height: 36}));
    x += width;
  }
  for (const {key, total} of kinds) {
    const swatch = element('i', {class: 'key', style: `background: ${colours.get(key)}`});
    byId('legend').append(element('span', {}, swatch, `${key} ${percent(total / totalMs)}`));
  }
}

/** A logarithmic axis over whole decades that cover the values. */
function axis(values, start, end) {
  const low = Math.floor(Math.log10(values.reduce((a, b) => Math.min(a, b))));
  const high = Math.floor(Math.log10(values.reduce((a, b) => Math.max(a, b)))) + 1;
  const ticks = Array.from({length: high - low + 1}, (_, index) => 10 ** (low + index));
  return {ticks, at: value => start + (end - start) * (Math.log10(value) - low) / (high - low)};
}

function drawRoofline() {
  const points = steps.filter(step => step.gflop_per_s > 0 && step.bytes > 0);
  const note = text => element('p', {class: 'note'}, text);
  if (!points.length) {
    const cause = steps.some(step => 'gflop_per_s' in step) ?
        'No kernel does any arithmetic.' :
        'Arithmetic is counted only at fixed sizes. Make the report from the ONNX model, with all of its sizes given.';
    return byId('roofline').append(note(cause));
  }
  const [peak, bandwidth] = [bench.peak_gflop_per_s, bench.peak_gb_per_s];
  const [left, right, top, bottom] = [56, 584, 8, 226];
  const ridge = peak / bandwidth;
  const x = axis([ridge, ...points.map(step => step.flops / step.bytes)], left, right);
  const y = axis([peak, bandwidth, ...points.map(step => step.gflop_per_s)], bottom, top);
  const label = (text, attributes) => element('text', {'text-anchor': 'middle', ...attributes}, text);
  const foot = Math.max(x.ticks[0], y.ticks[0] / bandwidth);
  const roof = `${x.at(foot)},${y.at(foot * bandwidth)} ${x.at(ridge)},${y.at(peak)} ${right},${y.at(peak)}`;
  const chart = element(
      'svg', {viewBox: '0 0 600 262', role: 'img', 'aria-label': 'Roofline'},
      x.ticks.flatMap(
          tick =>
              [element('line', {class: 'grid', x1: x.at(tick), x2: x.at(tick), y1: top, y2: bottom}),
               label(rounded(tick), {x: x.at(tick), y: bottom + 15})]),
      y.ticks.flatMap(
          tick =>
              [element('line', {class: 'grid', x1: left, x2: right, y1: y.at(tick), y2: y.at(tick)}),
               label(rounded(tick), {x: left - 6, y: y.at(tick) + 4, 'text-anchor': 'end'})]),
      label('FLOP per byte', {x: (left + right) / 2, y: 258}),
      label('GFLOP/s', {transform: `translate(12, ${(top + bottom) / 2}) rotate(-90)`}),
      points.map(step => mark('circle', step, {
                   cx: x.at(step.flops / step.bytes),
                   cy: y.at(step.gflop_per_s),
                   r: Math.min(14, 2.5 + 24 * Math.sqrt(step.share))
                 })),
      element('polyline', {class: 'roof', points: roof}));
  byId('roofline')
      .append(
          note(`The roof is ${rounded(bandwidth)} GB/s through memory and ${
              rounded(
                  peak)} GFLOP/s in float32 multiply-adds. Data in cache, narrower types and paired products can pass it. A larger dot took longer.`),
          chart);
}

function showReasons(shown) {
  const boundaries = [...new Set(shown.flatMap(step => [...step.reads, ...step.writes]))];
  const reasons = ranked(boundaries, boundary => boundary.code, boundary => boundary.bytes);
  list('reasons', reasons, FIRST_ROWS, ({key, items, total}) => {
    const largest = items.reduce((a, b) => b.bytes > a.bytes ? b : a);
    return element(
        'div', {},
        row('div', {onclick: () => reveal(largest.from.step)}, key, total / (reasons[0].total || 1),
            COLOURS.at(-1), bytesText(total), `× ${items.length}`),
        element('p', {class: 'note'}, `The largest: ${largest.reason}`));
  });
}

/** Keeps to the nodes whose names hold the text, in any letter case, or to the kernel of just that name. */
function search(text) {
  byId('search').value = text;
  const wanted = text.trim().toLowerCase();
  const found = parts.filter(({node, step}) => step.name === wanted || node.toLowerCase().includes(wanted));
  const holders = new Set(found.map(part => part.step));
  const shown = new Set(steps.filter(step => !wanted || step.name === wanted || holders.has(step)));

  const kernels = ranked([...shown], step => step.name, step => step.median_ms);
  list('kernels', kernels, FIRST_ROWS, ({key, items, total}) => {
    const label = `${key}, in ${counted(items.length, 'step')}: ${
        items[0].outputs.map(({type, shape}) => `${type}[${shape}]`).join(', ')}`;
    return timeRow('div', {onclick: () => search(key)}, label, total, kernels[0].total, items[0]);
  });
  const nodes = ranked(found, part => part.node, part => part.ms);
  list(
      'nodes', nodes, FIRST_ROWS,
      ({key, items, total}) =>
          timeRow('div', {onclick: () => search(key)}, key, total, nodes[0].total, items[0].step));
  showReasons([...shown]);
  showSets([...shown], FIRST_SETS);
  for (const {shape, step} of marks) shape.classList.toggle('dimmed', !shown.has(step));
  const share = percent(sum(kernels, kernel => kernel.total) / totalMs);
  byId('found').textContent = wanted &&
      `${counted(nodes.length, 'node')} in ${counted(shown.size, 'step')}, with ${share} of the time`;
}

function showHeader() {
  document.title = `${data.model}: fuse-graph report`;
  byId('model').textContent = data.model;
  const place = bench.device ?? `${counted(bench.threads, 'thread')} of ${data.cpu}`;
  byId('conditions').textContent = `${counted(bench.runs, 'run')} on ${place}, with ${data.sizes}`;
  const figures = [
    [timeText(bench.median_ms), 'median run'],
    [new Set(parts.map(part => part.node)).size.toLocaleString('en'), 'source nodes'],
    [steps.length.toLocaleString('en'), 'fusion sets'],
    [bytesText(data.dump.arena_bytes), 'arena'],
  ];
  for (const [value, name] of figures)
    byId('figures').append(
        element('div', {}, element('b', {}, value), element('span', {class: 'note'}, name)));
}

showHeader();
drawTimeline();
drawRoofline();
byId('search').oninput = event => search(event.target.value);
// A link such as report.html#search=attention opens the page on that search.
search(new URLSearchParams(location.hash.slice(1)).get('search') ?? '');
