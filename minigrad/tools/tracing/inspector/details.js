// The panel that tells all about the selection, with links to its line, nodes, kernels and blocks.

const LISTED = 8; // in one list

const lineLink = (line) => line && link(line, () => select("line", line, { view: "source" }));
const launchLink = (launch) => link(launch.kernel, () => selectLaunch(launch, "kernels"));

function blockLink(block) {
  const text = `${inBytes(block.bytes)} of ${block.role}`;
  return [swatch(block.role), link(text, () => selectBlock(block, "memory"))];
}

function quote(line) {
  return sourceLines.has(line) && html("pre.quote", sourceLines.get(line).trim());
}

/** Pairs of a term and what it is. Those that are empty are left out. */
function facts(...pairs) {
  const known = pairs.filter(([, value]) => value);
  return html(
    "dl",
    known.map(([term, value]) => [html("dt", term), html("dd", value)]),
  );
}

function listing(title, items, describe) {
  if (!items.length) return [];
  const shown = items.slice(0, LISTED).map((item) => html("li", describe(item)));
  const more =
    items.length > LISTED && html("li.quiet", `and ${count(items.length - LISTED)} more`);
  return [html("h3", title), html("ul", shown, more)];
}

function kernelListing(title, some) {
  const kinds = groups(
    some,
    (launch) => launch.kernel,
    (launch) => launch.ns,
  );
  return listing(title, kinds, (same) => {
    const seconds = sum(same, (launch) => launch.ns) / 1e9;
    const nearest = same[Math.max(countUntil(same, state.moment) - 1, 0)];
    return [launchLink(nearest), quiet(` ${counted(same.length, "launch")}, ${inTime(seconds)}`)];
  });
}

/** Nested lists, a row to a line, in columns. */
function grid(elements) {
  const width = largest([elements].flat(9).map((x) => inDigits(x).length));
  const write = (x, depth) => {
    if (!Array.isArray(x)) return inDigits(x).padStart(width);
    const gap = Array.isArray(x[0]) ? `,\n${" ".repeat(depth + 1)}` : ", ";
    return `[${x.map((each) => write(each, depth + 1)).join(gap)}]`;
  };
  return write(elements, 0);
}

function describeNumbers(numbers) {
  if (numbers.elements !== null) return html("pre.quote.elements", grid(numbers.elements));
  return facts(
    ["Norm", inDigits(numbers.norm)],
    ["Mean", inDigits(numbers.mean)],
    ["Range", `${inDigits(numbers.low)} to ${inDigits(numbers.high)}`],
    ["Zeros", numbers.zeros && `${count(numbers.zeros)} of ${count(numbers.size)}`],
    ["Not finite", numbers.notFinite && `${count(numbers.notFinite)} of ${count(numbers.size)}`],
  );
}

/** One number is shown as it is, and several by their norm. */
function briefly(numbers, beforeNorm = "") {
  if (!numbers) return "";
  return numbers.size === 1 ? inDigits(numbers.mean) : beforeNorm + inDigits(numbers.norm, 3);
}

/** What was used several times gets a gradient from each use. */
function describeSum(graph, vertex) {
  const senders = [...new Set(graph.users?.get(vertex))];
  if (senders.length < 2) return [];
  const done = senders.filter((visit) => visit.at <= state.moment);
  return listing(`The sum over its ${senders.length} uses`, done, (visit) => {
    const soFar = numbersOf(visit.sums[vertex.index]) || graph.visitOf.get(vertex)?.gradient;
    const go = () => selectMove(visit, "graph");
    return [briefly(soFar, "norm "), quiet(" after "), link(titleOf(visit.vertex), go)];
  });
}

function describeGradient(graph, vertex) {
  const gradient = gradientAt(graph, vertex, state.moment);
  if (gradient?.numbers) {
    const title = gradient.isComplete ? "Gradient" : "Gradient so far: other uses will add to it";
    return [html("h3", title), describeNumbers(gradient.numbers), describeSum(graph, vertex)];
  }
  let why = "Backward has not come here yet.";
  if (vertex.kind === "data") why = "None is wanted: this does not require grad.";
  else if (gradient || !graph.visitOf.has(vertex)) why = "None reaches this node.";
  return [html("h3", "Gradient"), html("p.quiet", why)];
}

const isBroadcast = (vertex) => vertex.sources.some((x) => x.value?.form !== vertex.value?.form);

const describers = {
  line(line) {
    const warm = costs.warm.find((each) => each.line === line);
    const cost = warm || costs.whole.find((each) => each.line === line);
    const own = (items) => items.filter((item) => item.line === line);
    const graph = graphAt(state.moment);
    const forward = (graph?.moves || []).filter((move) => move.phase === "forward");
    const kinds = groups(
      own(blocks),
      (x) => x.operation + x.role,
      (x) => x.bytes,
    );
    return [
      html("h2", line),
      quote(line),
      cost && html("h3", warm && data.warmSteps ? "In a warm step" : "In all"),
      cost &&
        facts(
          ["Host", inTime(cost.host)],
          ["Device", inTime(cost.device)],
          ["Launches", count(cost.launches)],
          ["Allocated", inBytes(cost.bytes)],
        ),
      kernelListing("Its kernels, in all", own(launches)),
      listing("Its nodes", own(forward), (move) => {
        const gradient = briefly(graph.visitOf.get(move.vertex)?.gradient, "norm ");
        const go = () => selectMove(graph.visitOf.get(move.vertex) || move, "graph");
        return [
          link(titleOf(move.vertex), go),
          quiet(gradient && ` gets a gradient of ${gradient}`),
        ];
      }),
      listing("Its blocks, in all", kinds, (same) => [
        blockLink(same.find((block) => isLive(block, state.moment)) || same[0]),
        quiet(` from ${same[0].operation}, ${counted(same.length, "time")}`),
      ]),
    ];
  },

  node(vertex) {
    const here = graphAt(state.moment);
    const has = (graph) => graph.visitOf.has(vertex) || graph.operations.includes(vertex);
    const graph = has(here) ? here : graphs.find(has) || here;
    const visit = graph.visitOf.get(vertex);
    const module = callsAround(vertex.call).at(-1);
    const describeInput = ([name, source]) => {
      if (!Number.isInteger(source)) return [html("code", name), `: ${source}`];
      const input = vertices[source];
      const gradient = briefly(gradientAt(graph, input, state.moment)?.numbers, "norm ");
      const note = [briefly(input.value, "norm "), gradient && `gradient ${gradient}`].filter(
        Boolean,
      );
      const go = () => select("node", input, { view: "graph" });
      return [html("code", name), ": ", link(titleOf(input), go), quiet(` (${note.join(", ")})`)];
    };
    const describeSaved = ([name, what, block]) => [
      html("code", name),
      `: ${what}`,
      blocks[block] && [", in ", blockLink(blocks[block])],
    ];
    const isOperation = vertex.kind === "operation";
    const savedNothing = isOperation && !vertex.saved.length;
    return [
      html("h2", titleOf(vertex)),
      quote(vertex.line),
      facts(
        ["Line", lineLink(vertex.line)],
        ["Module", module && `${module.name} ${module.kind}`],
        ["Shape", vertex.value?.form],
        ["Memory", blocks[vertex.block] && blockLink(blocks[vertex.block])],
      ),
      html("h3", "Value"),
      vertex.value ? describeNumbers(vertex.value) : html("p.quiet", "It was not recorded."),
      describeGradient(graph, vertex),
      vertex.rule && [html("h3", "Gradient rule, given g"), html("pre.quote.rule", vertex.rule)],
      isBroadcast(vertex) &&
        html("p.quiet", "If an input was broadcast, its gradient is then summed."),
      listing("Inputs", vertex.inputs, describeInput),
      listing("Saved for backward", vertex.saved, describeSaved),
      savedNothing && [html("h3", "Saved for backward"), html("p.quiet", "Nothing.")],
      kernelListing("Kernels in forward", launchesOf(vertex)),
      kernelListing("Kernels in backward", launchesOf(visit)),
      listing("Blocks taken in backward", blocksOf(visit), blockLink),
    ];
  },

  launch(launch) {
    const move = moveBehind(launch, launchesOf);
    const group = launch.group ? `, in groups of ${count(launch.group)}` : "";
    return [
      html("h2", launch.kernel),
      quote(launch.line),
      facts(
        ["Line", lineLink(launch.line)],
        ["For", `${launch.operation}, ${launch.phase}`],
        ["Node", move && link(titleOf(move.vertex), () => selectMove(move, "graph"))],
        ["Device time", inTime(launch.ns / 1e9)],
        ["Arrays", launch.sizes],
        ["Work-items", launch.items && count(launch.items) + group],
      ),
    ];
  },

  block(block) {
    const move = block.at && moveBehind(block, blocksOf);
    const origin = (other) => quiet(other.line ? ` from ${other.operation} at ${other.line}` : "");
    const earlier = blocks[block.reused];
    let fate = "not by the end of the record";
    if (block.freed) fate = block.freed;
    if (block.evicted) fate = `evicted to meet the memory limit, ${block.freed}`;
    return [
      html("h2", `${inBytes(block.bytes)}: ${block.contents}`),
      quote(block.line),
      facts(
        ["Line", lineLink(block.line) || "before the trace"],
        ["Made by", block.operation && `${block.operation}, ${block.phase}`],
        ["Node", move && link(titleOf(move.vertex), () => selectMove(move, "graph"))],
        [
          "Role",
          [swatch(block.role), block.role, block.remade && ", made again after an eviction"],
        ],
        ["Held by", prose(holderOf(block))],
        ["Saved by", block.savers],
        ["Address", count(block.address)],
        ["Reuses", earlier ? [blockLink(earlier), origin(earlier)] : block.at && "no freed block"],
        ["Freed", fate],
        ["Reused by", block.heir && [blockLink(block.heir), origin(block.heir)]],
      ),
    ];
  },

  layer(layer) {
    const step = stepAt(state.moment);
    const graph = graphAt(state.moment);
    const describeWeight = ([name, form, isFrozen]) => {
      const visit = graph?.moves.find((move) => move.vertex.label === name);
      const title = visit ? link(name, () => selectMove(visit, "graph")) : name;
      return [title, quiet(` ${form}${isFrozen ? ", frozen" : ""}`)];
    };
    const norm = (i) => (layer.norms[i] === null ? "no gradient" : inDigits(layer.norms[i]));
    const shown = [...new Set([0, step, steps.length - 1])];
    return [
      html("h2", layer.name),
      html("h3", "The norm of its gradient"),
      facts(...shown.map((i) => [`Step ${i + 1}`, norm(i)])),
      listing("Its parameters", layer.weights, describeWeight),
    ];
  },
};

function holderOf(block) {
  if (block.holder) return block.holder;
  if (block.savers) return `the graph: saved by ${block.savers}`;
  return block.role === "gradient" ? "backward, or a `.grad`" : "a temporary";
}

function updateDetails() {
  const hint = html("p.quiet", "Choose a line, a node, a block, a launch or a layer.");
  replace(byId("details"), state.kind ? describers[state.kind](state.item) : hint);
}
