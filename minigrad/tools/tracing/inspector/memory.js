// Memory: each block is a rectangle, its addresses against the time that it was live.

const ROLES = ["parameter", "activation", "gradient", "scratch", "data"];
const AXIS = 66; // pixels, for the addresses
const FOOT = 20; // and for the steps
const HOLDERS = 40; // rows in the table

/** Gives each block a `bottom`, leaving out the addresses that none ever used. Returns the top. */
function closeGaps() {
  let unused = 0;
  let highest = 0;
  for (const block of [...blocks].sort((a, b) => a.address - b.address)) {
    unused += Math.max(block.address - highest, 0);
    block.bottom = block.address - unused;
    highest = Math.max(highest, block.address + block.bytes);
  }
  return highest - unused;
}

views.memory = (() => {
  const whole = { time: [0, data.end + 1], address: [0, closeGaps() || 1] };
  const least = { time: 8, address: 256 };
  const range = structuredClone(whole);
  const canvas = html("canvas", {
    id: "map",
    role: "img",
    "aria-label": "Blocks by address and time",
  });
  const heading = html("p.caption");
  const box = html("div.scroll.short");
  let drag = null;
  let followed = null;

  const width = () => canvas.clientWidth - AXIS - 12;
  const height = () => canvas.clientHeight - FOOT - 6;
  const length = (axis) => range[axis][1] - range[axis][0];
  const toX = (moment) => AXIS + ((moment - range.time[0]) / length("time")) * width();
  const toY = (address) => 6 + ((range.address[1] - address) / length("address")) * height();
  const toMoment = (x) => range.time[0] + ((x - AXIS) / width()) * length("time");
  const toAddress = (y) => range.address[1] - ((y - 6) / height()) * length("address");

  function show(axis, start, size) {
    size = clamp(size, Math.min(least[axis], whole[axis][1]), whole[axis][1]);
    start = clamp(start, 0, whole[axis][1] - size);
    range[axis] = [start, start + size];
  }

  /** What is at the place `about` stays where it is. */
  function zoom(axis, factor, about) {
    const kept = clamp(about, ...range[axis]);
    show(axis, kept - (kept - range[axis][0]) / factor, length(axis) / factor);
  }

  function zoomButtons(axis, name) {
    const about = () => {
      if (axis === "time") return state.moment;
      return state.kind === "block" ? state.item.bottom + state.item.bytes / 2 : range.address[0];
    };
    const make = (sign, verb, factor) => {
      const onclick = () => (zoom(axis, factor, about()), draw());
      return html(
        "button",
        { type: "button", "aria-label": `Zoom ${verb} on ${axis}`, onclick },
        sign,
      );
    };
    return html("span", quiet(`${name} `), make("+", "in", 2), " ", make("\u2212", "out", 0.5));
  }

  function showOneStep() {
    const index = stepAt(state.moment);
    const start = steps[index - 1]?.at ?? 0;
    show("time", start, steps[index].at - start + 1);
    draw();
  }

  function rectangleOf(block) {
    const [x, y] = [toX(block.at), toY(block.bottom + block.bytes)];
    return [x, y, Math.max(toX(block.until) - x, 0.7), Math.max(toY(block.bottom) - y, 0.7)];
  }

  function draw() {
    const context = pen(canvas);
    const colours = Object.fromEntries(
      [...ROLES, "remade", "ink", "card"].map((x) => [x, colour(x)]),
    );
    const line = state.kind === "line" && state.item;
    const visible = blocks.filter(
      (block) => block.until > range.time[0] && block.at < range.time[1],
    );
    drawAxes(context);
    context.beginPath();
    context.rect(AXIS, 0, width(), height() + 6);
    context.clip();
    context.strokeStyle = colours.card;
    for (const block of visible) {
      const rectangle = rectangleOf(block);
      context.globalAlpha = line && block.line !== line ? 0.35 : 1;
      context.fillStyle = colours[block.remade ? "remade" : block.role];
      context.fillRect(...rectangle);
      if (rectangle[2] > 4 && rectangle[3] > 3) context.strokeRect(...rectangle);
    }
    context.globalAlpha = 1;
    context.fillStyle = context.strokeStyle = colours.ink;
    context.textAlign = "center";
    for (const block of visible.filter((each) => each.evicted)) {
      context.fillText("\u00d7", toX(block.until), toY(block.bottom + block.bytes / 2));
    }
    context.fillRect(toX(state.moment + 0.5) - 0.75, 0, 1.5, height() + 6);
    context.lineWidth = 2;
    if (state.kind === "block") context.strokeRect(...rectangleOf(state.item));
    canvas.dataset.range = JSON.stringify(range);
  }

  function drawAxes(context) {
    context.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    context.fillStyle = colour("quiet");
    context.textBaseline = "middle";
    context.textAlign = "right";
    const spacing = 2 ** Math.ceil(Math.log2(length("address") / 6));
    const first = Math.ceil(range.address[0] / spacing) * spacing;
    for (let address = first; address <= range.address[1]; address += spacing) {
      context.fillText(inBytes(address), AXIS - 8, toY(address));
    }
    let free = AXIS; // where the next label may begin
    steps.forEach((step, i) => {
      const label = `step ${i + 1}`;
      const x = toX(step.at + 1);
      if (x - context.measureText(label).width - 4 < free || x > AXIS + width() + 1) return;
      context.fillRect(x, height() + 6, 1, FOOT - 4);
      context.fillText(label, x - 4, height() + 6 + FOOT / 2);
      free = x + 16;
    });
  }

  /** The nearest block within a few pixels: small ones are hard to hit. */
  function blockNear(x, y) {
    let best = { distance: 4, block: null };
    for (const block of blocks) {
      const [left, top, across, down] = rectangleOf(block);
      const distance = Math.hypot(x - clamp(x, left, left + across), y - clamp(y, top, top + down));
      if (distance < best.distance) best = { distance, block };
    }
    return best.block;
  }

  canvas.onpointerdown = (event) => {
    drag = { x: event.offsetX, y: event.offsetY, from: structuredClone(range), hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!drag) return;
    const [across, down] = [event.offsetX - drag.x, event.offsetY - drag.y];
    drag.hasMoved ||= Math.hypot(across, down) > 4;
    if (!drag.hasMoved) return;
    show("time", drag.from.time[0] - (across / width()) * length("time"), length("time"));
    show(
      "address",
      drag.from.address[0] + (down / height()) * length("address"),
      length("address"),
    );
    draw();
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerup = (event) => {
    const isClick = drag && !drag.hasMoved;
    drag = null;
    if (!isClick) return;
    const block = blockNear(event.offsetX, event.offsetY);
    const moment = Math.floor(toMoment(event.offsetX));
    if (block) select("block", block, { moment: clamp(moment, block.at, block.until - 1) });
    else seek(moment);
  };
  canvas.onwheel = (event) => {
    if (!(event.ctrlKey || event.metaKey)) return; // a pinch comes as Ctrl and the wheel
    event.preventDefault();
    const factor = 2 ** clamp(-event.deltaY / 100, -1, 1);
    zoom("time", factor, toMoment(event.offsetX));
    zoom("address", factor, toAddress(event.offsetY));
    draw();
  };

  function listLive() {
    const live = blocks.filter((block) => isLive(block, state.moment));
    const keyOf = (block) => [block.role, block.line, block.operation, holderOf(block)].join();
    const kinds = groups(live, keyOf, (block) => block.bytes);
    const total = inBytes(sum(live, (block) => block.bytes));
    const goTo = (text, moment) => [" ", link(text, () => seek(moment))];
    const more = kinds.length > HOLDERS ? ` These are its ${HOLDERS} largest parts.` : "";
    replace(
      heading,
      `Upwards are addresses, so a gap is free memory. ${total} is live at this moment, in ${counted(live.length, "block")}.${more}`,
    );
    fill(
      heading,
      [],
      [goTo("Go to the peak.", data.peak), goTo("Go to the last allocation.", blocks.at(-1).at)],
    );
    const rows = kinds.slice(0, HOLDERS).map((same) => {
      const [block] = same;
      const row = choice(
        () => selectBlock(block),
        html("td", inBytes(sum(same, (each) => each.bytes))),
        html("td", count(same.length)),
        html("td.text", swatch(block.role), block.role),
        html("td.text", prose(holderOf(block))),
        html(
          "td.text.wide",
          block.line ? `${block.operation} at ${block.line}` : "before the trace",
        ),
      );
      row.classList.toggle("chosen", same.includes(state.item));
      return row;
    });
    replace(box, tableOf(["Size", "Blocks", "Role.text", "Held by.text", "Made by.text"], rows));
  }

  function update() {
    if (!blocks.length) return;
    if (state.moment < range.time[0] || state.moment > range.time[1]) {
      show("time", state.moment - length("time") / 2, length("time"));
    }
    if (state.kind === "block" && followed !== state.item) {
      followed = state.item;
      const isOutside =
        followed.bottom > range.address[1] || followed.bottom + followed.bytes < range.address[0];
      if (isOutside) show("address", followed.bottom - length("address") / 2, length("address"));
    }
    draw();
    listLive();
  }

  const key = (name, text) => html("span", swatch(name), text);
  const hasEvictions = blocks.some((block) => block.evicted);
  const toolbar = html(
    "div.toolbar",
    zoomButtons("time", "Time"),
    zoomButtons("address", "Addresses"),
    steps.length > 0 && button("One step", showOneStep),
    button("All", () => (Object.assign(range, structuredClone(whole)), draw())),
    html(
      "span.legend",
      ROLES.map((role) => key(role, role)),
      hasEvictions && [key("remade", "made again"), html("span", "\u00d7 evicted")],
    ),
  );
  const nothing = html("p.caption", "No tensor was made, so there is no memory to show.");
  const element = html("section", blocks.length ? [toolbar, canvas, heading, box] : nothing);
  const step = (by) =>
    stepThrough(blocks, by, (block) => select("block", block, { moment: block.at }));
  return { title: "Memory", element, update, step };
})();
