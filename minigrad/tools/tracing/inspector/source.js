// Source: the user's lines, each with its time, launches and bytes.

views.source = (() => {
  const box = html("div.scroll");
  const rows = new Map();
  let isWarm = true;
  let isRanked = false;
  let shownLine = null;

  function menu(label, options, choose) {
    const onchange = (event) => {
      choose(event.target.selectedIndex);
      build();
      update();
    };
    return html(
      "select",
      { "aria-label": label, onchange },
      options.map((x) => html("option", x)),
    );
  }

  function rowOf(line, label, cost, total, most) {
    const code = html("td.text.wide.code", sourceLines.get(line) ?? "");
    if (!cost) return html("tr", html("td"), noFigures(), html("td.quiet", label), code);
    const time = bar([cost.host / most, "parameter"], [cost.device / most, "activation"]);
    const row = choice(
      () => select("line", line),
      html("td", percent((cost.host + cost.device) / total), time),
      html("td.optional", inTime(cost.host)),
      html("td.optional", cost.launches ? inTime(cost.device) : ""),
      html("td.optional", cost.launches ? count(cost.launches) : ""),
      html("td.optional", cost.bytes ? inBytes(cost.bytes) : ""),
      html("td.quiet", label),
      code,
    );
    row.dataset.line = line;
    rows.set(line, row);
    return row;
  }

  const noFigures = () => html("td.optional", { colspan: 4 });

  function build() {
    const chosen = isWarm ? costs.warm : costs.whole;
    const costOf = new Map(chosen.map((cost) => [cost.line, cost]));
    const total = sum(chosen, (cost) => cost.host + cost.device) || 1;
    const most = largest(chosen.map((cost) => cost.host + cost.device)) || 1;
    const row = (line, label) => rowOf(line, label, costOf.get(line), total, most);
    rows.clear();
    shownLine = null;
    const inOrder = () =>
      data.files.flatMap((file) => [
        html("tr.file", html("td.text", { colspan: 7 }, file.name)),
        ...file.lines.map(([number]) => row(`${file.name}:${number}`, String(number))),
      ]);
    const ranked = () => chosen.map((cost) => row(cost.line, cost.line));
    const headings = ["Time", "Host.optional", "Device.optional", "Launches.optional"];
    headings.push("Allocated.optional", "Line", ".text");
    replace(box, tableOf(headings, isRanked || !sourceLines.size ? ranked() : inOrder()));
  }

  function update() {
    const current = eventAt(state.moment)?.line;
    for (const [line, row] of rows) {
      row.classList.toggle("chosen", line === selectedLine());
      row.classList.toggle("current", line === current);
    }
    if (shownLine !== selectedLine()) reveal(rows.get(selectedLine()));
    shownLine = selectedLine();
  }

  function step(by) {
    const lines = [...rows.keys()];
    const next = lines[clamp(lines.indexOf(selectedLine()) + by, 0, lines.length - 1)];
    if (next) select("line", next);
  }

  const mean = `One warm step, the mean of ${count(data.warmSteps)}`;
  const spans = [data.warmSteps ? mean : "From the first operation on", "The whole record"];
  const element = html(
    "section",
    html(
      "div.toolbar",
      menu("Which steps", spans, (i) => (isWarm = i === 0)),
      menu(
        "Order",
        ["In the order of the source", "The slowest first"],
        (i) => (isRanked = i === 1),
      ),
      html(
        "span.legend",
        html("span", swatch("parameter"), "host"),
        html("span", swatch("activation"), "device"),
      ),
    ),
    box,
    html(
      "p.caption",
      "A line's backward counts as its own. Host time is Python's, and device time the kernels'. ",
      data.compiling > 0.05 &&
        `Compiling kernels took ${inTime(data.compiling)}, which is left out.`,
    ),
  );
  build();
  return { title: "Source", element, update, step };
})();
