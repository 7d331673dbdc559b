const fused = report.graph.nodes;
const imported = report.imported_graph?.nodes ?? [];

// Lets a long name wrap after its slashes.
const breakable = (line) =>
  typeof line === "string" ? line.split(/(?<=.\/)/).flatMap((part) => [part, html("wbr", {})]) : line;

// Each fact is a term and its lines. Those with none are left out.
const facts = (list) => list.filter(([, ...lines]) => lines.flat().length).map(([term, ...lines]) =>
  html("div", {}, html("dt", {}, term), lines.flat().map((line) => html("dd", {}, breakable(line)))));

function showDetails(title, list) {
  replace(byId("details"), html("h2", {}, title), html("dl", {}, facts(list)));
}

function showModel() {
  const ports = (list) => list.map((port) => `${port.name}: ${tensorText(port)}`);
  showDetails("Model", [
    ["Inputs", ports(report.inputs)],
    ["Outputs", ports(report.outputs)],
    ["Metadata", Object.entries(report.metadata).map(([key, value]) => `${key}: ${value.slice(0, 200)}`)],
  ]);
  byId("details").append(html("p", {style: "margin-top: 12px"}, "Click a step or a node for its details."));
}

function nodeFacts(graph, indices) {
  const nodes = indices.map((index) => graph.nodes[index]);
  return [
    ["Computes", nodes.map((node) => [node.op, ...node.formula].join(" + ") + (node.keep_fp32 ? ", always in fp32" : ""))],
    ["Weights", nodes.flatMap((node) => node.weights).map((i) => tensorText(graph.weights[i]))],
    ["Source nodes", [...new Set(nodes.flatMap((node) => node.sources))]],
  ];
}

function sharingSources(nodes, others) {
  const names = new Set(others.flatMap((node) => node.sources));
  return [...nodes.keys()].filter((index) => nodes[index].sources.some((name) => names.has(name)));
}

let markers = [];
let chosenStep = null;
function mark(step) {
  chosenStep = step;
  for (const marker of markers) marker(step);
  history.replaceState(null, "", step ? `#step=${step.index}` : "#");
}

function chooseFused(indices, focus) {
  after.choose(indices, focus);
  before.choose(sharingSources(imported, indices.map((index) => fused[index])));
}

function chooseStep(step, focus) {
  mark(step);
  chooseFused(step.nodes, focus);
  const perSecond = 1000 / step.ms;
  showDetails(`Step ${step.index}: ${step.kind}`, [
    ["Kernel", [kernelLabel(step), `on ${step.device}`]],
    ["Output", tensorText(step)],
    ["Time", `${timeText(step.ms)}, ${percent(step.ms / totalMs)} of the run`,
     `The roofline needs ${timeText(step.roof_ms)}`],
    ["Work", `${operationsText(step.operations)} at ${operationsText(step.operations * perSecond)}/s`,
     `${bytesText(step.bytes)} at ${bytesText(step.bytes * perSecond)}/s`],
    ...nodeFacts(report.graph, step.nodes),
  ]);
}

const mainStepOf = (index) => stepsOfNode[index].find((step) => !step.auxiliary) ?? stepsOfNode[index][0];

function chooseNode(index) {
  if (mainStepOf(index)) return chooseStep(mainStepOf(index), index);
  mark(null);
  chooseFused([index]);
  showDetails(`Node ${index}: ${fused[index].op}`,
              [["Kernel", steps.length ? ["None ran for it"] : []], ...nodeFacts(report.graph, [index])]);
}

function chooseImported(index) {
  const heirs = sharingSources(fused, [imported[index]]);
  const heir = heirs.find(mainStepOf) ?? heirs[0];
  if (heir !== undefined) {
    chooseNode(heir);
  } else {
    mark(null);
    after.choose([]);
    showDetails(`${imported[index].op}, optimized away`, nodeFacts(report.imported_graph, [index]));
  }
  before.choose(heir !== undefined ? [...before.chosen, index] : [index], index);
}

function timeOfNode(index) {
  const own = stepsOfNode[index].filter((step) => step.first_node === index);
  if (own.length) return timeText(sum(own, (step) => step.ms));
  return stepsOfNode[index].length ? "with the above" : "";
}

const before = new GraphView(byId("before"), imported, () => "", chooseImported);
const after = new GraphView(byId("after"), fused, timeOfNode, chooseNode);

// Looks in the graph as imported if there is one, since that has every name.
let matchNumber = 0;
function find() {
  const text = byId("find").value.toLowerCase();
  const [nodes, choose] = imported.length ? [imported, chooseImported] : [fused, chooseNode];
  const matches = [...nodes.keys()].filter((index) => {
    const {op, formula, sources} = nodes[index];
    return text && [op, ...formula, ...sources].some((word) => word.toLowerCase().includes(text));
  });
  matchNumber %= matches.length || 1;
  replace(byId("found"), matches.length ? `${matchNumber + 1} of ${matches.length}` : text && "Not found");
  if (matches.length) choose(matches[matchNumber]);
}

function showHeader() {
  document.title = `${report.model} - Tiercel`;
  replace(byId("model"), report.model);
  const fed = report.planned_for.map((input) => `${input.name}: ${tensorText(input)}`);
  replace(byId("setting"), [`${report.device}, ${report.precision}`, ...fed].join(" · "));
  const timed = (text) => (steps.length ? [text] : []);
  replace(byId("totals"), facts([
    ["Time of the steps", timed(timeText(totalMs))],
    ["Of the roofline", timed(percent(sum(steps, (step) => step.roof_ms) / totalMs))],
    ["Nodes", imported.length ? `${imported.length} → ${fused.length}` : `${fused.length}`],
    ["Steps", timed(`${steps.length}`)],
    ["Arithmetic", timed(operationsText(sum(steps, (step) => step.operations)))],
    ["Weights", bytesText(sum(report.graph.weights, (weight) => weight.bytes))],
    ["Arena", timed(bytesText(report.arena_bytes))],
  ]));
  replace(byId("before-title"), `As imported: ${imported.length} nodes`);
  replace(byId("after-title"), `After fusion: ${fused.length} nodes`);
  byId("before").parentElement.hidden = !report.imported_graph;
  byId("unplanned").hidden = !report.unplanned;
  replace(byId("unplanned"), `No plan could be made: ${report.unplanned}`);
  for (const section of document.querySelectorAll(".timed")) section.hidden = !steps.length;
  if (!steps.length) return;
  replace(byId("legend"), [...new Set(steps.map((step) => step.kind))].map((op) => html("li", {}, swatch(op), op)));
  const {operations_per_second: peak, bytes_per_second: bandwidth} = report.roofline;
  replace(byId("roof"),
          `Measured here: ${operationsText(peak)}/s on a matrix multiplication, ${bytesText(bandwidth)}/s from memory. ` +
          "A step beats it by staying in cache or by saving arithmetic.");
  drawTables();
}

function draw() {
  if (steps.length) markers = [drawTimes(), drawArena(), drawRoofline()];
  for (const marker of markers) marker(chosenStep);
  before.draw();
  after.draw();
}

showHeader();
draw();
const linked = steps[new URLSearchParams(location.hash.slice(1)).get("step")];
linked?.nodes ? chooseStep(linked) : showModel();

addEventListener("resize", draw);
document.addEventListener("click", ({target}) => {
  const element = target.closest("[data-step]");
  if (element) chooseStep(steps[element.dataset.step]);
});
byId("find").addEventListener("input", () => {
  matchNumber = 0;
  find();
});
byId("find").addEventListener("keydown", ({key}) => {
  if (key !== "Enter") return;
  ++matchNumber;
  find();
});
