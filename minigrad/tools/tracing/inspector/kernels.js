// Kernels: each launch, and the source that the driver compiled for it.

const NEARBY = 100; // launches are listed on either side of the moment

views.kernels = (() => {
  const box = html("div.scroll.short");
  const caption = html("p.caption");
  const heading = html("h2");
  const program = html("pre", { id: "program", tabindex: 0 });
  const isWhole = html("input", { type: "checkbox", onchange: update });
  const options = [
    "Each launch, in order",
    "The launches of the selected line",
    "Totals by kernel",
  ];
  const menu = html("select", { "aria-label": "What to list", onchange: update });
  fill(
    menu,
    [],
    options.map((option) => html("option", option)),
  );

  const slowestOf = (some) => some.reduce((a, b) => (b.ns > a.ns ? b : a));
  const isSameKernel = (a, b) => a.kernel === b.kernel && a.program === b.program;
  const listed = () =>
    launches.filter((x) => menu.selectedIndex !== 1 || x.line === selectedLine());

  function launchRows(current) {
    const some = listed();
    const middle = countUntil(some, current.at);
    const near = some.slice(Math.max(middle - NEARBY, 0), middle + NEARBY);
    const rest =
      near.length < some.length ? ` These ${near.length} are those around the marked one.` : "";
    replace(caption, `${counted(some.length, "launch")}.${rest}`);
    const rows = near.map((launch) => {
      const row = choice(
        () => selectLaunch(launch),
        html("td.quiet", count(launch.index + 1)),
        html("td.text", html("code", launch.kernel)),
        html("td", inTime(launch.ns / 1e9)),
        html(
          "td.text",
          launch.operation,
          launch.phase === "backward" && html("span.backward", " backward"),
        ),
        html("td.text", launch.line),
        html("td.text.wide.quiet", launch.sizes),
      );
      row.classList.toggle("chosen", launch === current);
      row.classList.toggle("related", launch.line === selectedLine());
      return row;
    });
    return tableOf(["", "Kernel.text", "Device", "For.text", "Line.text", "Arrays.text"], rows);
  }

  function totalRows(current) {
    const kinds = groups(
      launches,
      (x) => `${x.kernel} ${x.program}`,
      (x) => x.ns,
    );
    const total = sum(launches, (launch) => launch.ns) || 1;
    replace(caption, `${counted(kinds.length, "kernel")}, the slowest first.`);
    const rows = kinds.map((same) => {
      const ns = sum(same, (launch) => launch.ns);
      const row = choice(
        () => selectLaunch(slowestOf(same)),
        html("td", percent(ns / total), bar([ns / total, "activation"])),
        html("td", inTime(ns / 1e9)),
        html("td", count(same.length)),
        html("td.text", html("code", same[0].kernel)),
        html("td.text.wide.quiet", `${slowestOf(same).operation} at ${slowestOf(same).line}`),
      );
      row.classList.toggle("chosen", isSameKernel(same[0], current));
      return row;
    });
    return tableOf(["Share", "Device", "Launches", "Kernel.text", "Its slowest launch.text"], rows);
  }

  function showSource(launch) {
    const source = data.programs[launch.program];
    replace(heading, source ? `The source of ${launch.kernel}` : launch.kernel);
    if (!source)
      return replace(program, "This ran no OpenCL C: it is a transfer, or NumPy's work.");
    const spans = isWhole.checked ? [[0, source.code.length]] : source.kernels[launch.kernel];
    const write = (code, i) => {
      const comment = data.strings[source.comments[i]];
      const gap = comment && data.strings[code] ? "  " : "";
      return [data.strings[code], gap, comment && html("span.comment", comment), "\n"];
    };
    const pieces = spans.map(([start, end]) => {
      return [...source.code.slice(start, end).flatMap((code, i) => write(code, start + i)), "\n"];
    });
    replace(program, pieces);
  }

  /** The selected launch; else the selected line's slowest; else the latest. */
  function currentLaunch() {
    if (state.kind === "launch") return state.item;
    const own = launches.filter((launch) => launch.line === selectedLine());
    if (state.kind === "line" && own.length) return slowestOf(own);
    const some = own.length ? own : launches;
    return some[Math.max(countUntil(some, state.moment) - 1, 0)];
  }

  function update() {
    const current = currentLaunch();
    if (!current) return;
    const hadFocus = box.contains(document.activeElement);
    replace(box, menu.selectedIndex === 2 ? totalRows(current) : launchRows(current));
    const row = box.querySelector(".chosen");
    reveal(row);
    if (hadFocus) row?.focus({ preventScroll: true });
    showSource(current);
  }

  const parts = [
    html("div.toolbar", menu, caption),
    box,
    html("div.toolbar", heading, html("label.legend", isWhole, "The whole program")),
    program,
    html("p.caption", "This is what the driver compiled, with the comments put back in italics."),
  ];
  const element = html("section", launches.length ? parts : html("p.caption", "No kernel ran."));
  const step = (by) => stepThrough(listed(), by, selectLaunch);
  return { title: "Kernels", element, update, step };
})();
