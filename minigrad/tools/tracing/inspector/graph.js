// Graph: one step, a node to a row, in the order of forward. Backward goes up again.
// Edges run in lanes beside the rows, as branches do in a picture of a repository's history.

const ROW = 28; // pixels, as in style.css
const LANE = 14;
const WIDEST = 140; // for all lanes together
const ALL_OPEN = 40; // a graph with more nodes begins with its innermost modules folded
const MOSTLY_OPEN = 150; // and with more than this, all but the outermost

/** Every node of a graph with the modules around it. An input stands before its first user. */
function placeNodes(graph) {
  const placed = new Map();
  for (const vertex of graph.operations) {
    const around = callsAround(vertex.call);
    for (const source of vertex.sources) {
      if (source.kind !== "operation" && !placed.has(source)) placed.set(source, around);
    }
    placed.set(vertex, around);
  }
  for (const vertex of graph.visitOf.keys()) {
    if (!placed.has(vertex)) placed.set(vertex, []);
  }
  return placed;
}

/** A row is one node, the heading of an open module, or all the nodes of a folded one. */
function foldIntoRows(placed, isOpen) {
  const rows = [];
  const rowOfCall = new Map();
  const rowOfVertex = new Map();
  for (const [vertex, around] of placed) {
    let row = null;
    for (const [depth, call] of around.entries()) {
      if (!rowOfCall.has(call)) {
        rowOfCall.set(call, { call, depth, isOpen: isOpen(call, depth), members: [] });
        rows.push(rowOfCall.get(call));
      }
      if (!rowOfCall.get(call).isOpen) {
        row = rowOfCall.get(call);
        break;
      }
    }
    if (!row) {
      row = { depth: around.length, around: around.at(-1), members: [] };
      rows.push(row);
    }
    row.members.push(vertex);
    row.vertex = vertex; // the last, which is a module's result
    rowOfVertex.set(vertex, row);
  }
  rows.forEach((row, y) => (row.y = y));
  return { rows, rowOfVertex };
}

/** A row keeps its lane down to its last user, which may then take that lane over. */
function assignLanes(rows, rowOfVertex) {
  const edges = [];
  for (const row of rows) {
    row.lastUser = row.y;
    row.from = [];
    for (const user of row.members) {
      for (const source of user.sources) {
        const from = rowOfVertex.get(source);
        if (!from || from.y >= row.y) continue;
        from.lastUser = row.y;
        row.from.push(from);
        edges.push({ from, to: row, source, user });
      }
    }
  }
  const busyUntil = [];
  for (const row of rows.filter((each) => each.vertex)) {
    const ending = row.from.filter((from) => from.lastUser === row.y).map((from) => from.lane);
    const free = busyUntil.findIndex((y) => y < row.y);
    row.lane = smallest([...ending, free < 0 ? busyUntil.length : free]);
    busyUntil[row.lane] = row.lastUser;
  }
  return { edges, lanes: busyUntil.length };
}

/** A narrow screen leaves out the part of a name that the module's row has shown already. */
function withinModule(name, call) {
  const prefix = call?.name && name.startsWith(`${call.name}.`) ? `${call.name}.` : "";
  return [html("span.optional", prefix), name.slice(prefix.length)];
}

views.graph = (() => {
  const box = html("div.scroll");
  const slider = html("input", {
    type: "range",
    min: 1,
    "aria-label": "The node, forward and back",
  });
  const menu = html(
    "select",
    { "aria-label": "Step" },
    graphs.map((x) => html("option", x.title)),
  );
  const status = html("p.caption", { id: "turn" });
  const opened = new Map(); // what the reader has folded or unfolded, by a module's name
  const parents = new Set(calls.map((call) => calls[call.parent]));
  let everyModule = null; // true or false, after "Unfold all" or "Fold all"
  let peeked = []; // the modules around the selected node, which are open for as long as it is
  let peekedAt = null;
  let shown = null;

  const nameOf = (call) => call.name || call.kind;

  function layOut(graph) {
    const placed = (graph.placed ??= placeNodes(graph));
    const isOpen = (call, depth) => {
      const isSmall = placed.size <= ALL_OPEN;
      const isOuter = parents.has(call) && (placed.size <= MOSTLY_OPEN || depth === 0);
      return (
        peeked.includes(call) || (opened.get(nameOf(call)) ?? everyModule ?? (isSmall || isOuter))
      );
    };
    const { rows, rowOfVertex } = foldIntoRows(placed, isOpen);
    const { edges, lanes } = assignLanes(rows, rowOfVertex);
    const lane = Math.min(LANE, WIDEST / lanes);
    const gutter = 24 + lane * lanes;
    const x = (row) => 16 + lane * row.lane;
    const y = (row) => ROW * (row.y + 1.5);
    for (const edge of edges) {
      const [x0, y0, x1, y1] = [x(edge.from), y(edge.from), x(edge.to), y(edge.to)];
      const bend = `C${x0},${y1 - ROW / 4} ${x1},${y1 - ROW / 2} ${x1},${y1}`;
      edge.element = svg("path", { d: `M${x0},${y0} V${y1 - ROW} ${bend}` });
    }
    const withDots = rows.filter((row) => row.vertex);
    for (const row of withDots) {
      const kind = row.call ? "operation" : row.vertex.kind;
      const size = row.call ? 13 : 11;
      const place = { x: x(row) - size / 2, y: y(row) - size / 2, width: size, height: size };
      row.dot = svg(`rect.dot.${kind}`, place, { rx: kind === "operation" ? size : 1.5 });
    }
    const picture = svg("svg", {
      width: gutter,
      height: ROW * (rows.length + 1),
      "aria-hidden": true,
    });
    fill(picture, [], [edges.map((edge) => edge.element), withDots.map((row) => row.dot)]);
    const titles = ["Node", "Shape", "Value", "Gradient"].map((title) => html("span", title));
    const heading = html("div.row.heading", { style: `padding-left: ${gutter}px` }, titles);
    const elements = rows.map((row) => rowElement(graph, row, gutter));
    replace(box, html("div", { id: "rows" }, heading, elements, picture));
    const scale = logScale([...graph.visitOf.values()].map((visit) => visit.gradient?.norm));
    shown = { graph, rows: withDots, rowOfVertex, edges, scale };
  }

  function rowElement(graph, row, gutter) {
    const { call, vertex } = row;
    const title = html("span", { style: `padding-left: ${14 * row.depth}px` });
    let onclick = () => chooseNode(graph, vertex);
    if (call) {
      onclick = () => toggle(row);
      const fold = html(
        "button.fold",
        { type: "button", "aria-expanded": row.isOpen },
        withinModule(nameOf(call), calls[call.parent]),
      );
      fill(title, [], [fold, call.name && quiet(` ${call.kind}`)]);
    } else {
      fill(
        title,
        [],
        [withinModule(titleOf(vertex), row.around), quiet(vertex.line && `  ${vertex.line}`)],
      );
    }
    row.valueCell = html("span");
    row.gradientCell = html("span.backward");
    const cells = [title, quiet(vertex?.value?.form || ""), row.valueCell, row.gradientCell];
    row.element = html("div.row", { onclick, style: `padding-left: ${gutter}px` }, cells);
    return row.element;
  }

  /** In backward, go to the node's turn there. */
  function chooseNode(graph, vertex) {
    const own = graph.moves.filter((move) => move.vertex === vertex);
    const phase = graph.moves[countUntil(graph.moves, state.moment) - 1]?.phase;
    const move = own.find((each) => each.phase === phase);
    if (move) selectMove(move);
    else select("node", vertex);
  }

  function toggle(row) {
    opened.set(nameOf(row.call), !row.isOpen);
    peeked = [];
    rebuild();
    box
      .querySelectorAll(".row")
      [row.y + 1]?.querySelector("button")
      ?.focus({ preventScroll: true });
  }

  function foldAll(isOpen) {
    opened.clear();
    everyModule = isOpen;
    peeked = [];
    rebuild();
  }

  function rebuild() {
    const top = box.scrollTop;
    layOut(shown.graph);
    paint();
    box.scrollTop = top;
  }

  function paint() {
    const { graph, rows, edges, scale } = shown;
    const done = countUntil(graph.moves, state.moment);
    const move = graph.moves[done - 1];
    const line = selectedLine();
    for (const row of rows) {
      const isFuture = row.vertex.at > state.moment;
      const gradient = gradientAt(graph, row.vertex, state.moment)?.numbers;
      const isChosen = state.kind === "node" && row.members.includes(state.item);
      row.element.classList.toggle("future", isFuture);
      row.element.classList.toggle("chosen", isChosen);
      row.element.classList.toggle(
        "related",
        state.kind !== "node" && !!line && row.vertex.line === line,
      );
      row.dot.classList.toggle("future", isFuture);
      const text = [isFuture ? "" : briefly(row.vertex.value), briefly(gradient)];
      if (String(text) === row.text) continue;
      row.text = String(text);
      replace(row.valueCell, text[0]);
      replace(row.gradientCell, text[1], gradient && bar([scale(gradient.norm), "gradient"]));
    }
    for (const { element, source, user } of edges) {
      const visit = source.kind !== "data" && graph.visitOf.get(user);
      element.classList.toggle("unused", !visit && graph.visitOf.size > 0);
      element.classList.toggle("passed", !!visit && visit.at <= state.moment);
      element.classList.toggle("active", move?.vertex === user);
    }
    slider.max = graph.moves.length;
    slider.value = done;
    menu.selectedIndex = graphs.indexOf(graph);
    replace(status, describeTurn(graph, move, done));
  }

  function describeTurn(graph, move, done) {
    if (!move) return "Forward has not begun.";
    const title = titleOf(move.vertex);
    let deed = `Forward: ${title} computes its value.`;
    if (move.phase === "backward" && move.vertex.kind === "leaf")
      deed = `Backward: ${title} has its gradient.`;
    else if (move.phase === "backward")
      deed = `Backward: ${title} passes its gradient on to its inputs.`;
    const isLater = stepAt(state.moment) >= graphs.length;
    return [
      `${count(done)} of ${count(graph.moves.length)}. `,
      html(move.phase === "backward" ? "b.backward" : "b", deed),
      " A tensor is shown by its norm. No gradient goes along a dashed edge.",
      !graph.isWhole && ` Only the first ${count(vertices.length)} nodes were recorded.`,
      isLater && ` Graphs were recorded for the first ${counted(graphs.length, "step")}.`,
    ];
  }

  function update() {
    const graph = graphAt(state.moment);
    if (!graph) return;
    const isNew = state.kind === "node" && peekedAt !== state.item;
    const before = peeked;
    if (isNew) {
      peekedAt = state.item;
      peeked = (graph.placed ??= placeNodes(graph)).get(state.item) || [];
    }
    if (shown?.graph !== graph || before.at(-1) !== peeked.at(-1)) layOut(graph);
    paint();
    if (isNew) reveal(shown.rowOfVertex.get(state.item)?.element);
  }

  const firstVisit = () =>
    shown.graph.moves.find((move) => move.phase === "backward") ?? shown.graph.moves.at(-1);
  const step = (by) => stepThrough(moves, by, selectMove);
  slider.oninput = () => selectMove(shown.graph.moves[slider.value - 1]);
  menu.onchange = () => selectMove(graphs[menu.selectedIndex].moves[0]);

  const toolbar = html(
    "div.toolbar",
    graphs.length > 1 && menu,
    button("Start", () => selectMove(shown.graph.moves[0])),
    button("To backward", () => selectMove(firstVisit())),
    button("Back", () => step(-1)),
    slider,
    button("Next", () => step(1)),
    calls.length > 0 && [
      button("Fold all", () => foldAll(false)),
      button("Unfold all", () => foldAll(true)),
    ],
  );
  const nothing = html("p.caption", "There is no graph: nothing here required a gradient.");
  const element = html("section", graphs.length ? [toolbar, status, box] : nothing);
  return { title: "Graph", element, update, step };
})();
