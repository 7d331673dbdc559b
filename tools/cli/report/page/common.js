"use strict";

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);
const steps = report.steps;

// The only way that anything enters the page. A string among the children becomes text.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
function replace(parent, ...children) {
  parent.replaceChildren();
  fill(parent, {}, children);
}

const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const largest = (items, valueOf) => items.reduce((top, item) => Math.max(top, valueOf(item)), 0);

const round = (value) => Number(value.toPrecision(3)).toLocaleString("en", {maximumFractionDigits: 6});
function scaled(value, units) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log10(value * 1.0005) / 3)));
  return `${round(value / 1000 ** power)} ${units[power]}`;
}
const bytesText = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB", "TB"]);
const operationsText = (count) => scaled(count, ["op", "kop", "Mop", "Gop", "Top", "Pop"]);
const timeText = (ms) => scaled(1000 * ms, ["µs", "ms", "s"]);
const percent = (share) => (Number.isFinite(share) ? `${Math.round(100 * share)}%` : "");
const tensorText = ({type, shape}) =>
  shape ? `${type} ${shape.map((size) => size ?? "?").join("×") || "scalar"}` : type;

const COLOURS = {
  Conv: "#3b7dd8", MatMul: "#7a5bd6", BlockMatMul: "#b04fc4", LocalConv: "#2aa6c9",
  Attention: "#e0762b", Map: "#2fa36b", Norm: "#d6a21e", Softmax: "#d9527d", Pool: "#1fa3a0",
  Reduce: "#a5734a", Gather: "#8a9a2b", Copy: "#8892a0",
};
const colourOf = (op) => COLOURS[op] ?? "#8892a0";
const swatch = (op) => html("span", {class: "swatch", style: `background: ${colourOf(op)}`});
const nameLabel = (name) => html("span", {class: "name"}, html("bdi", {dir: "ltr"}, name));

const stepsOfNode = report.graph.nodes.map(() => []);
for (const [index, step] of steps.entries()) {
  step.index = index;
  step.kind = step.auxiliary && step.op === "Map" ? "Copy" : step.op;
  step.roof_ms = 1000 * Math.max(step.operations / report.roofline.operations_per_second,
                                 step.bytes / report.roofline.bytes_per_second);
  step.nodes = Array.from({length: step.node_count}, (_, i) => step.first_node + i);
  for (const node of step.nodes) stepsOfNode[node].push(step);
}
const totalMs = sum(steps, (step) => step.ms);
