// What is around the views: the findings, the tabs, the moment in time, the keys and the theme.

const slider = byId("moment");

function update() {
  for (const [name, view] of Object.entries(views)) {
    view.element.hidden = name !== state.view;
    view.tab.setAttribute("aria-selected", name === state.view);
  }
  views[state.view].update();
  updateDetails();
  const event = eventAt(state.moment);
  const isAfter = state.moment > (steps.at(-1)?.at ?? Infinity);
  const when = isAfter ? "After the last step" : steps.length && `Step ${stepAt(state.moment) + 1}`;
  const what = event && [event.operation, event.line].filter(Boolean).join(" at ");
  const text = [when, event?.phase, what].filter(Boolean).join(" \u00b7 ") || "The start";
  byId("now").textContent = text;
  slider.value = state.moment;
  slider.setAttribute("aria-valuetext", text);
}

/** Scroll past the findings, unless the whole view is in sight. */
function scrollToView() {
  const { top, bottom } = byId("views").getBoundingClientRect();
  if (bottom > innerHeight) scrollBy(0, Math.max(top - byId("controls").offsetHeight, 0));
}

// The findings.

/** For each topic, what the link under a finding says and does. */
const evidence = {
  time: ["Show the line.", (line) => select("line", line, { view: "source" })],
  memory: ["Show the blocks.", showBlocks],
  gradients: ["Show the layers.", showLayer],
};

/** A leak is plainest at the end, but before the program lets go of everything. */
function showBlocks(index, finding) {
  const block = blocks[index];
  const ends = [blocks.at(-1).at, steps.at(-1)?.at, block?.at];
  const moment = finding.is_fault && block ? ends.find((at) => isLive(block, at)) : data.peak;
  select(block ? "block" : null, block, { moment, view: "memory" });
}

function showLayer(name) {
  select(
    "layer",
    layers.find((layer) => layer.name === name),
    { view: "gradients" },
  );
}

function describeFinding(finding) {
  const [text, show] = evidence[finding.topic];
  const onclick = () => {
    show(finding.subject, finding);
    scrollToView();
  };
  return html(
    finding.is_fault ? "article.finding.fault" : "article.finding",
    html(
      "h2",
      finding.is_fault && html("span.mark", { title: "Look at this" }, "!"),
      prose(finding.headline),
    ),
    finding.code && html("pre.quote", finding.code.slice(0, 200)),
    html("p", prose(finding.detail), " ", finding.subject !== null && link(text, onclick)),
  );
}

function describeTopic(topic) {
  const own = data.findings.filter((finding) => finding.topic === topic);
  const title = html("h3", topic[0].toUpperCase() + topic.slice(1));
  return (
    own.length > 0 && html("div.topic", { "data-topic": topic }, title, own.map(describeFinding))
  );
}

// The strip behind the slider: live bytes over time.

function drawStrip() {
  const canvas = byId("strip").querySelector("canvas");
  const context = pen(canvas);
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const changes = new Float64Array(data.end + 2);
  for (const block of blocks) {
    changes[block.at] += block.bytes;
    changes[block.until] -= block.bytes;
  }
  let live = 0;
  const levels = changes.map((change) => (live += change));
  const peak = largest(levels) || 1;
  context.fillStyle = colour("rule");
  context.fillRect(0, 0, width, height);
  context.fillStyle = colour("edge");
  for (let x = 0; x < width; x++) {
    const start = Math.floor((x / width) * (data.end + 1));
    const end = Math.ceil(((x + 1) / width) * (data.end + 1));
    const level = (largest(levels.subarray(start, end)) / peak) * (height - 3);
    context.fillRect(x, height - level, 1, level);
  }
}

function redraw() {
  drawStrip();
  update();
}

// Setting out.

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light" : "Dark";
}

function onKey(event) {
  const isTyping = event.target.matches("input[type=range], select, pre");
  if (event.ctrlKey || event.altKey || event.metaKey) return;
  const view = Object.keys(views)[Number(event.key) - 1];
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (view) select(state.kind, state.item, { view });
  if (by && !isTyping) {
    event.preventDefault();
    views[state.view].step(by);
  }
  if (view || (by && !isTyping)) scrollToView();
}

function start() {
  const totals = [
    counted(steps.length, "step"),
    counted(launches.length, "launch"),
    counted(blocks.length, "block"),
    data.device,
  ];
  const title = data.title || data.files[0]?.name || "";
  document.title = [title, document.title].filter(Boolean).join(" \u00b7 ");
  byId("title").textContent = title;
  byId("totals").textContent = totals.join(" \u00b7 ");
  byId("notes").textContent = data.notes.join(" ");
  byId("notes").hidden = !data.notes.length;
  replace(byId("findings"), Object.keys(evidence).map(describeTopic));
  for (const [name, view] of Object.entries(views)) {
    const onclick = () => (select(state.kind, state.item, { view: name }), scrollToView());
    view.tab = html(
      "button",
      { type: "button", role: "tab", "aria-controls": name, onclick },
      view.title,
    );
    fill(view.element, [], [{ id: name, role: "tabpanel", "aria-label": view.title }]);
    byId("tabs").append(view.tab);
    byId("views").append(view.element);
  }
  slider.max = data.end;
  slider.oninput = () => seek(Number(slider.value));
  byId("theme").onclick = () => {
    setTheme(document.documentElement.dataset.theme !== "dark");
    redraw();
  };
  setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
  addEventListener("keydown", onKey);
  addEventListener("resize", redraw);
  drawStrip();

  // A graph of Values launches nothing, and is there to be stepped through.
  const first = graphs[0];
  const slowest = costs.warm[0]?.line;
  if (first && !launches.length) selectMove(first.moves[0], "graph");
  else select(slowest ? "line" : null, slowest, { moment: first?.moves.at(-1).at ?? data.peak });
}

start();
