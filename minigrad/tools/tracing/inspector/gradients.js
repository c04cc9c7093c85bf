// Gradients: the norm of each layer's gradient, over the steps.

views.gradients = (() => {
  const chart = svg("svg", { id: "chart", role: "img", "aria-label": "Gradient norms by step" });
  const heading = html("p.caption");
  const box = html("div.scroll");
  const scale = logScale(layers.flatMap((layer) => layer.norms));

  /** From blue for the first layer to orange for the last. */
  function colourOf(index) {
    const share = (100 * index) / Math.max(layers.length - 1, 1);
    return `color-mix(in oklab, var(--activation) ${share}%, var(--parameter))`;
  }

  const isChosen = (layer) =>
    layer === state.item || layer.weights.some(([name]) => name === state.item?.label);

  function draw() {
    const [left, right, top, bottom] = [52, chart.clientWidth - 110, 12, chart.clientHeight - 24];
    const x = (step) => left + ((step + 0.5) / steps.length) * (right - left);
    const y = (norm) => bottom - scale(norm) * (bottom - top);
    const parts = [];
    const spacing = Math.ceil((scale.high - scale.low) / 8);
    for (let power = scale.high; power >= scale.low; power -= spacing) {
      const level = y(10 ** power);
      parts.push(svg("line.grid", { x1: left, x2: right, y1: level, y2: level }));
      parts.push(svg("text", { x: left - 8, y: level + 4, "text-anchor": "end" }, `1e${power}`));
    }
    const every = Math.ceil((60 * steps.length) / (right - left));
    for (let i = 0; i < steps.length; i += every) {
      parts.push(
        svg("text", { x: x(i), y: bottom + 16, "text-anchor": "middle" }, `step ${i + 1}`),
      );
    }
    const now = x(stepAt(state.moment));
    parts.push(svg("line.cursor", { x1: now, x2: now, y1: top, y2: bottom }));
    const labelled = []; // the heights that are taken
    const chosenFirst = [...layers.entries()].sort(([, a], [, b]) => isChosen(b) - isChosen(a));
    for (const [index, layer] of chosenFirst) {
      const points = layer.norms.flatMap((norm, i) => (norm > 0 ? [[x(i), y(norm)]] : []));
      if (!points.length) continue;
      const d = `M${points[0]} h-3 h6 M${points.join(" L")}`; // one point alone is a dash
      const onclick = () => select("layer", layer);
      const line = svg("path.series", { d, onclick, style: `stroke: ${colourOf(index)}` });
      line.classList.toggle("chosen", isChosen(layer));
      parts.push(fill(line, [], [svg("title", layer.name)]));
      const level = points.at(-1)[1];
      if (labelled.some((other) => Math.abs(other - level) < 12)) continue;
      labelled.push(level);
      const name = layer.name.length > 17 ? `\u2026${layer.name.slice(-16)}` : layer.name;
      parts.push(svg("text.name", { x: right + 4, y: level + 4 }, name));
    }
    replace(chart, parts);
  }

  function describe(layer, norm) {
    if (norm !== null) return inDigits(norm, 3);
    return layer.weights.every(([, , isFrozen]) => isFrozen) ? "frozen" : "no gradient";
  }

  function update() {
    if (!(layers.length && steps.length)) return;
    const step = stepAt(state.moment);
    const hadFocus = box.contains(document.activeElement);
    draw();
    replace(
      heading,
      `The norm of each layer's gradient in step ${step + 1}. The bars are logarithmic too. Zero has no line and no bar.`,
    );
    const rows = layers.map((layer, index) => {
      const norm = layer.norms[step];
      const size = bar([scale(norm), "gradient"]);
      size.classList.add("long");
      const row = choice(
        () => select("layer", layer),
        html(
          "td.text",
          html("span.swatch", { style: `background: ${colourOf(index)}` }),
          layer.name,
        ),
        html("td", describe(layer, norm)),
        html("td.text.wide", size),
      );
      row.classList.toggle("chosen", isChosen(layer));
      return row;
    });
    replace(box, tableOf(["Layer.text", "Norm", ""], rows));
    if (hadFocus) box.querySelector(".chosen")?.focus({ preventScroll: true });
  }

  const nothing = html("p.caption", "No backward reached a parameter or a variable of yours.");
  const element = html("section", layers.length && steps.length ? [chart, heading, box] : nothing);
  const step = (by) =>
    steps.length && seek(steps[clamp(stepAt(state.moment) + by, 0, steps.length - 1)].at);
  return { title: "Gradients", element, update, step };
})();
