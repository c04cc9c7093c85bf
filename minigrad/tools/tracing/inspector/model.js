// The record, as data.py wrote it, and what all views share: one selection and one moment.

const data = JSON.parse(byId("data").textContent);

function rowsOf(table) {
  const { columns = [], rows = [] } = table || {};
  const isText = columns.map((name) => data.texts.includes(name));
  return rows.map((row, index) => {
    const item = { index };
    columns.forEach((name, i) => (item[name] = isText[i] ? data.strings[row[i]] : row[i]));
    return item;
  });
}

function numbersOf(packed) {
  if (!packed) return null;
  const [form, size, norm, low, mean, high, zeros, notFinite, elements] = packed;
  return { form, size, norm, low, mean, high, zeros, notFinite, elements };
}

const launches = rowsOf(data.launches);
const blocks = rowsOf(data.blocks);
const vertices = rowsOf(data.vertices);
const calls = data.calls.map(([name, kind, parent]) => ({ name, kind, parent }));
const steps = data.steps;
const layers = data.layers;
const costs = { warm: rowsOf(data.costs.warm), whole: rowsOf(data.costs.whole) };

const sourceLines = new Map();
for (const file of data.files) {
  for (const [number, text] of file.lines) sourceLines.set(`${file.name}:${number}`, text);
}
for (const vertex of vertices) {
  vertex.value = numbersOf(vertex.value);
  vertex.sources = vertex.inputs
    .map(([, x]) => x)
    .filter(Number.isInteger)
    .map((i) => vertices[i]);
}
for (const block of blocks) {
  block.until ||= data.end + 1;
  if (block.reused >= 0) blocks[block.reused].heir ??= block;
}

const isLive = (block, moment) => block.at <= moment && moment < block.until;

// A move is one node's turn. Forward it computes a value, and backward it passes on a gradient.

const launchesOf = (move) => (move?.launches.length ? launches.slice(...move.launches) : []);

function blocksOf(move) {
  return move?.blocks.length ? blocks.slice(...move.blocks.map((i) => i + data.existing)) : [];
}

/** The graph of one step: the operations that it made, and all that its backward reached. */
function graphOf(step, title) {
  const visits = rowsOf(step.visits);
  const made = step.vertices.length ? vertices.slice(...step.vertices) : [];
  const operations = new Set(made.filter((vertex) => vertex.kind === "operation"));
  const forward = [...operations].map((vertex) => ({ ...vertex, vertex, phase: "forward" }));
  const visitOf = new Map();
  for (const visit of visits) {
    visit.vertex = vertices[visit.vertex];
    visit.gradient = numbersOf(visit.gradient);
    visit.phase = "backward";
    visitOf.set(visit.vertex, visit);
    if (visit.vertex.kind === "operation") operations.add(visit.vertex);
  }
  const moves = [...forward, ...visits].filter((move) => move.at <= data.end);
  const inOrder = [...operations].sort((a, b) => a.index - b.index);
  return { title, moves, visitOf, operations: inOrder, isWhole: step.isWhole, at: moves[0]?.at };
}

const graphs = steps.flatMap((step, i) => (step.visits ? graphOf(step, `Step ${i + 1}`) : []));
const lastVertex = largest([0, ...steps.map((step) => step.vertices[1] || 0)]);
if (lastVertex < vertices.length && graphs.length === steps.length) {
  const rest = { vertices: [lastVertex, vertices.length], isWhole: true };
  graphs.push(graphOf(rest, steps.length ? "After the last step" : "Forward only"));
}
graphs.splice(0, graphs.length, ...graphs.filter((graph) => graph.moves.length));

const moves = graphs.flatMap((graph) => graph.moves).sort((a, b) => a.at - b.at);
const graphAt = (moment) => graphs[Math.max(countUntil(graphs, moment) - 1, 0)];
const stepAt = (moment) => Math.min(countUntil(steps, moment - 1), steps.length - 1);

/** The node whose turn a launch or a block was part of. */
function moveBehind(event, eventsOf) {
  const move = moves[countUntil(moves, event.at)];
  return eventsOf(move).includes(event) ? move : null;
}

/** What happened last, by that moment. */
function eventAt(moment) {
  const lasts = [launches, blocks, moves].map((items) => items[countUntil(items, moment) - 1]);
  const last = lasts.filter((item) => item?.at).sort((a, b) => b.at - a.at)[0];
  if (!last?.vertex) return last;
  return { phase: last.phase, operation: titleOf(last.vertex), line: last.vertex.line };
}

/** A vertex's gradient at a moment: none yet, the sum so far, or all of it. */
function gradientAt(graph, vertex, moment) {
  graph.users ??= usersIn(graph);
  const own = graph.visitOf.get(vertex);
  if (own?.at <= moment) return { numbers: own.gradient, isComplete: true };
  const senders = (graph.users.get(vertex) || []).filter((visit) => visit.at <= moment);
  if (!senders.length) return null;
  const soFar = senders.at(-1).sums[vertex.index];
  return soFar ? { numbers: numbersOf(soFar) } : { numbers: own?.gradient, isComplete: true };
}

function usersIn(graph) {
  const users = new Map();
  for (const visit of graph.visitOf.values()) {
    for (const source of visit.vertex.sources.filter((each) => each.kind !== "data")) {
      if (!users.has(source)) users.set(source, []);
      users.get(source).push(visit);
    }
  }
  return users;
}

/** An operation on Values is written out, as in "a * b". */
function formulaOf(vertex) {
  if (vertex.value?.form !== "") return vertex.name;
  const [a, b] = vertex.sources.map((source) => source.label || inDigits(source.value?.mean));
  if (b) return `${a} ${vertex.name} ${b}`;
  return vertex.name.startsWith("**") ? a + vertex.name : `${vertex.name}(${a})`;
}

function titleOf(vertex) {
  const isOperation = vertex.kind === "operation";
  if (isOperation) return [vertex.label, formulaOf(vertex)].filter(Boolean).join(" = ");
  if (vertex.label) return vertex.label;
  if (vertex.value?.form === "") return inDigits(vertex.value.mean);
  return vertex.kind === "leaf" ? "a leaf" : "data";
}

/** The modules that were running, outermost first. */
function callsAround(index) {
  return index === null ? [] : [...callsAround(calls[index].parent), calls[index]];
}

// What the views share.

const state = { moment: 0, kind: null, item: null, view: "source" };
const views = {}; // each has a title, an element, `update()`, and `step(by)` for the arrow keys

/** `kind` is "line", "node", "launch", "block" or "layer". */
function select(kind, item, { moment = state.moment, view = state.view } = {}) {
  Object.assign(state, { kind, item, moment: clamp(moment, 0, data.end), view });
  update();
}

const seek = (moment) => select(state.kind, state.item, { moment });
const selectMove = (move, view) => select("node", move.vertex, { moment: move.at, view });
const selectLaunch = (launch, view) => select("launch", launch, { moment: launch.at, view });

function selectBlock(block, view) {
  select("block", block, { moment: isLive(block, state.moment) ? state.moment : block.at, view });
}

/** Every view marks what belongs to this line. */
const selectedLine = () => (state.kind === "line" ? state.item : state.item?.line);

/** Choose the item after this moment, or the one before. */
function stepThrough(items, by, choose) {
  const index = by > 0 ? countUntil(items, state.moment) : countUntil(items, state.moment - 1) - 1;
  if (items[index]) choose(items[index]);
}
