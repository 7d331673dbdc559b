// The part of an SVG element inside its axes.
function frame(id, height) {
  const element = byId(id);
  element.setAttribute("height", height);
  return {element, left: 68, right: element.clientWidth - 12, top: 10, bottom: height - 22};
}

// Round numbers from 0 up to `top`.
function ticks(top, count) {
  const power = 10 ** Math.floor(Math.log10(top / count));
  const gap = power * [1, 2, 5, 10].find((factor) => top / (factor * power) <= count);
  return Array.from({length: Math.floor(top / gap) + 1}, (_, i) => i * gap);
}

const levelLines = (box, values, y, textOf) => values.flatMap((value) => [
  svg("line", {class: "grid", x1: box.left, x2: box.right, y1: y(value), y2: y(value)}),
  svg("text", {x: box.left - 6, y: y(value) + 4, "text-anchor": "end"}, textOf(value)),
]);

const tip = (step) => svg("title", {}, `${step.index}: ${step.kernel}, ${timeText(step.ms)}\n${step.name}`);

// Steps along x, and 0 to `top` along y. Returns a function that marks one step.
function drawOverSteps(id, height, top, textOf, shapes) {
  const box = frame(id, height);
  const x = (step) => box.left + (step / steps.length) * (box.right - box.left);
  const y = (value) => box.bottom - (value / top) * (box.bottom - box.top);
  const numbers = ticks(steps.length, 10).filter((i) => Number.isInteger(i) && i < steps.length);
  const cursor = svg("rect", {class: "cursor", y: box.top, height: box.bottom - box.top});
  replace(box.element, levelLines(box, ticks(top, 4), y, textOf),
          numbers.map((i) => svg("text", {x: x(i + 0.5), y: height - 6, "text-anchor": "middle"}, i ? `${i}` : "step 0")),
          shapes(x, y), cursor);
  return (step) => fill(cursor, step ? {x: x(step.index), width: x(1) - x(0)} : {width: 0}, []);
}

function drawTimes() {
  return drawOverSteps("times", 190, largest(steps, (step) => step.ms) || 1, timeText, (x, y) => {
    const slot = x(1) - x(0);
    const width = slot > 4 ? slot - 1 : Math.max(slot, 0.75);
    const bar = (step, ms, opacity) =>
      svg("rect", {x: x(step.index), width, y: y(ms), height: y(0) - y(ms), opacity});
    return steps.map((step) =>
      svg("g", {"data-step": step.index, fill: colourOf(step.kind)}, tip(step),
          bar(step, step.ms, 0.4), bar(step, Math.min(step.ms, step.roof_ms), 1)));
  });
}

function drawArena() {
  const changes = new Array(steps.length + 1).fill(0);
  for (const [, bytes, first, last] of report.arena_blocks) {
    changes[first] += bytes;
    changes[last + 1] -= bytes;
  }
  return drawOverSteps("arena", 170, report.arena_bytes || 1000, bytesText, (x, y) => {
    let total = 0;
    const used = steps.map((_, i) => (total += changes[i]));
    // Where steps are narrower than the line, it follows their peaks.
    const stride = Math.ceil(3 / (x(1) - x(0)));
    let line = "";
    for (let i = 0; i < steps.length; i += stride)
      line += `V${y(Math.max(...used.slice(i, i + stride)))}H${x(Math.min(i + stride, steps.length))}`;
    const gap = x(1) - x(0) > 4 ? 1 : 0;
    const boxes = report.arena_blocks.map(([offset, bytes, first, last]) =>
      svg("rect", {"data-step": first, x: x(first), width: x(last + 1) - x(first) - gap,
                   y: y(offset + bytes), height: Math.max(y(0) - y(bytes) - 1, 1),
                   fill: colourOf(steps[first].kind), opacity: 0.55},
          svg("title", {}, `${bytesText(bytes)}, steps ${first} to ${last}`)));
    return [...boxes, svg("path", {class: "line", d: `M${x(0)} ${y(0)}${line}`})];
  });
}

// A logarithmic scale that covers the values, with its powers of ten.
function logScale(values, from, to) {
  const logs = values.map(Math.log10);
  const low = logs.reduce((a, b) => Math.min(a, b)) - 0.2;
  const high = logs.reduce((a, b) => Math.max(a, b)) + 0.2;
  const powers = [];
  for (let power = Math.ceil(low); power <= high; ++power) powers.push(10 ** power);
  const place = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  return {place, powers, least: 10 ** low, most: 10 ** high};
}

function drawRoofline() {
  const {operations_per_second: peak, bytes_per_second: bandwidth} = report.roofline;
  const box = frame("roofline", 320);
  box.bottom -= 14;
  const plotted = steps.filter((step) => step.operations > 0 && step.ms > 0 && step.bytes > 0);
  const intensity = (step) => step.operations / step.bytes;
  const rate = (step) => (1000 * step.operations) / step.ms;
  const ridge = peak / bandwidth;
  const x = logScale([ridge / 3, ridge * 3, ...plotted.map(intensity)], box.left, box.right);
  const y = logScale([peak, bandwidth * x.least, ...plotted.map(rate)], box.bottom, box.top);
  const slowest = largest(plotted, (step) => step.ms);
  const centre = (step) => ({cx: x.place(intensity(step)), cy: y.place(rate(step))});
  const cursor = svg("circle", {class: "cursor"});
  replace(
    box.element, levelLines(box, y.powers, y.place, (value) => `${operationsText(value)}/s`),
    x.powers.flatMap((value) => [
      svg("line", {class: "grid", x1: x.place(value), x2: x.place(value), y1: box.top, y2: box.bottom}),
      svg("text", {x: x.place(value), y: box.bottom + 14, "text-anchor": "middle"}, round(value)),
    ]),
    svg("text", {x: (box.left + box.right) / 2, y: box.bottom + 30, "text-anchor": "middle"}, "operations per byte"),
    svg("path", {class: "line", d: `M${box.left} ${y.place(bandwidth * x.least)}L${x.place(ridge)} ${y.place(peak)}H${box.right}`}),
    plotted.map((step) =>
      svg("circle", {"data-step": step.index, ...centre(step), r: 2.5 + 5 * Math.sqrt(step.ms / slowest),
                     fill: colourOf(step.kind), opacity: 0.55}, tip(step))),
    cursor);
  return (step) => fill(cursor, plotted.includes(step) ? {...centre(step), r: 11} : {r: 0}, []);
}

function drawTable(id, headings, rows) {
  replace(byId(id), html("tr", {}, headings.map((heading) => html("th", {}, heading))),
          rows.map(({step, cells}) => html("tr", {"data-step": step.index}, cells.map((cell) => html("td", {}, cell)))));
}

const kernelLabel = (step) =>
  html("span", {class: step.kernel.startsWith("reference") ? "slow" : ""}, step.kernel);

function drawTables() {
  const byKernel = new Map();
  for (const step of steps) {
    if (!byKernel.has(step.kernel)) byKernel.set(step.kernel, []);
    byKernel.get(step.kernel).push(step);
  }
  const kernels = [...byKernel.values()].map((all) => ({all, ms: sum(all, (step) => step.ms)}));
  drawTable("kernels", ["Kernel", "Steps", "Time", "Share", "Of roof"],
    kernels.sort((a, b) => b.ms - a.ms).map(({all, ms}) => ({
      step: all[0],
      cells: [[swatch(all[0].kind), kernelLabel(all[0])], `${all.length}`, timeText(ms),
              percent(ms / totalMs), percent(sum(all, (step) => step.roof_ms) / ms)],
    })));
  const excess = (step) => step.ms - step.roof_ms;
  drawTable("slowest", ["Node", "Step", "Time", "Excess", "Of roof"],
    steps.filter((step) => excess(step) > 0).sort((a, b) => excess(b) - excess(a)).slice(0, 6).map((step) => ({
      step,
      cells: [html("div", {class: "entry"}, swatch(step.kind), nameLabel(step.name)),
              `${step.index}`, timeText(step.ms), timeText(excess(step)), percent(step.roof_ms / step.ms)],
    })));
}

