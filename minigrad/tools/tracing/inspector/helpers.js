// Making elements, and writing numbers. A string always becomes a text node, and never markup.

const byId = (id) => document.getElementById(id);

/** `html("td.text", "abc")`, or with attributes: `html("button", {onclick}, "abc")`. */
function html(tag, ...parts) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), classes, parts);
}

function svg(tag, ...parts) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), classes, parts);
}

function fill(element, classes, parts) {
  element.classList.add(...classes);
  for (const part of parts.flat(3)) {
    if (typeof part === "string" || part instanceof Node) {
      element.append(part);
      continue;
    }
    for (const [name, value] of Object.entries(part || {})) {
      if (name.startsWith("on")) element[name] = value;
      else element.setAttribute(name, value);
    }
  }
  return element;
}

function replace(element, ...parts) {
  element.replaceChildren();
  return fill(element, [], parts);
}

const button = (text, onclick) => html("button", { type: "button", onclick }, text);
const link = (text, onclick) => html("button.link", { type: "button", onclick }, text);
const quiet = (text) => html("span.quiet", text);
const swatch = (role) => html("span.swatch", { style: `background: var(--${role})` });

/** What stands between backticks is set as code. */
const prose = (text) => text.split("`").map((part, i) => (i % 2 ? html("code", part) : part));

/** Each share is [a fraction, a colour's name]. */
function bar(...shares) {
  const style = ([share, colour]) => `width: ${100 * share}%; background: var(--${colour})`;
  return html(
    "span.bar",
    shares.map((share) => html("span", { style: style(share) })),
  );
}

/** A row of a table that a click or the Enter key chooses. */
function choice(choose, ...cells) {
  const onkeydown = (event) => event.key === "Enter" && choose();
  return html("tr.choice", { tabindex: 0, onclick: choose, onkeydown }, cells);
}

/** Each heading is a title, with the classes of its column after a dot. */
function tableOf(headings, rows) {
  const cells = headings.map((heading) => {
    const [title, ...classes] = heading.split(".");
    return html(["th", ...classes].join("."), title);
  });
  return html("table", html("thead", html("tr", cells)), html("tbody", rows));
}

/** Scroll the box around an element, but not the page, until the element shows. */
function reveal(element) {
  const box = element?.closest(".scroll");
  if (!box) return;
  const top = element.getBoundingClientRect().top - box.getBoundingClientRect().top;
  const margin = 2 * element.offsetHeight;
  if (top < margin || top > box.clientHeight - margin) box.scrollTop += top - box.clientHeight / 2;
}

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** A cleared drawing context, as sharp as the screen, that counts in CSS pixels. */
function pen(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

// Lists.

const sum = (items, size) => items.reduce((total, item) => total + size(item), 0);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

/** The items that have the same key, as lists. The largest list by `size` comes first. */
function groups(items, keyOf, size) {
  const found = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!found.has(key)) found.set(key, []);
    found.get(key).push(item);
  }
  const sized = [...found.values()].map((members) => [sum(members, size), members]);
  return sized.sort((a, b) => b[0] - a[0]).map(([, members]) => members);
}

/** How many of these items, which are in order of time, have come by that moment. */
function countUntil(items, moment) {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].at <= moment) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Numbers.

const count = (n) => n.toLocaleString("en-US", { maximumFractionDigits: 1 });
const percent = (share) => `${Math.round(100 * share)}%`;

function counted(n, noun) {
  const ending = noun.endsWith("ch") ? "es" : "s";
  return `${count(n)} ${noun}${n === 1 ? "" : ending}`;
}

function inBytes(size) {
  const units = [
    ["GiB", 2 ** 30],
    ["MiB", 2 ** 20],
    ["KiB", 2 ** 10],
  ];
  const unit = units.find(([, bytes]) => size >= bytes);
  return unit ? `${(size / unit[1]).toFixed(1)} ${unit[0]}` : `${Math.round(size)} B`;
}

function inTime(seconds) {
  if (seconds >= 1) return `${seconds.toFixed(2)} s`;
  if (seconds >= 1e-4) return `${(seconds * 1e3).toFixed(2)} ms`;
  return `${(seconds * 1e6).toFixed(seconds < 1e-5 ? 1 : 0)} \u00b5s`;
}

/** A NaN or an infinity is text already. */
function inDigits(x, digits = 4) {
  if (typeof x !== "number") return String(x);
  const isPlain = x === 0 || (Math.abs(x) >= 1e-3 && Math.abs(x) < 1e5);
  const rounded = Number(x.toPrecision(digits));
  return isPlain ? String(rounded) : rounded.toExponential();
}

/** Places a norm between 0 and 1, on a scale of whole powers of ten that spans these norms. */
function logScale(norms) {
  const logs = norms.filter((norm) => typeof norm === "number" && norm > 0).map(Math.log10);
  const low = logs.length ? Math.floor(smallest(logs) - 0.1) : -1;
  const high = logs.length ? Math.ceil(largest(logs)) : 0;
  const place = (norm) => (norm > 0 ? clamp((Math.log10(norm) - low) / (high - low), 0, 1) : 0);
  return Object.assign(place, { low, high });
}
