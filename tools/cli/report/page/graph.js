// A graph as a list, with each node on a row and its edges in lanes to the left. Only the rows in
// view exist, so its size hardly matters.
class GraphView {
  static ROW = 22;
  static VIEWS = new Set(["Reshape", "Transpose", "Slice", "Broadcast", "ShapeExpr"]);

  constructor(element, nodes, noteOf, onChoice) {
    Object.assign(this, {element, nodes, noteOf, chosen: new Set()});
    this.assignLanes();
    this.sheet = html("div", {style: `height: ${nodes.length * GraphView.ROW}px`});
    element.append(this.sheet);
    element.addEventListener("scroll", () => this.draw());
    element.addEventListener("click", ({target}) => {
      const row = target.closest(".row");
      if (row) onChoice(Number(row.dataset.node));
    });
    element.addEventListener("keydown", (event) => {
      const move = {ArrowDown: 1, ArrowUp: -1}[event.key];
      if (!move) return;
      event.preventDefault();
      const next = (this.focus ?? -1) + move;
      if (nodes[next]) onChoice(next);
    });
  }

  // A value holds a lane from its node to its last reader.
  assignLanes() {
    const lastReader = this.nodes.map((_, index) => index);
    this.edges = this.nodes.flatMap((node, to) => node.producers.map((from) => ({from, to})));
    for (const {from, to} of this.edges) lastReader[from] = to;
    const heldUntil = [];
    this.lanes = [];
    for (const [index, node] of this.nodes.entries()) {
      // A chain keeps to one lane.
      const ending = node.producers.filter((from) => lastReader[from] === index);
      const free = ending.length ? Math.min(...ending.map((from) => this.lanes[from]))
                                 : heldUntil.findIndex((end) => end < index);
      this.lanes[index] = free < 0 ? heldUntil.length : free;
      heldUntil[this.lanes[index]] = lastReader[index];
    }
    this.laneWidth = Math.min(12, 110 / heldUntil.length);
    this.margin = 18 + this.laneWidth * heldUntil.length;
  }

  choose(indices, focus = indices[0]) {
    const {element} = this;
    this.chosen = new Set(indices);
    this.focus = focus;
    const y = focus * GraphView.ROW;
    if (y < element.scrollTop || y + GraphView.ROW > element.scrollTop + element.clientHeight)
      element.scrollTop = y - element.clientHeight / 3;
    this.draw();
  }

  row(index) {
    const node = this.nodes[index];
    const label = node.op === "Map" && node.formula.length ? node.formula.join(" · ")
                                                           : [node.op, ...node.formula].join(" + ");
    const ports = [...node.inputs.map((i) => `from ${report.inputs[i].name}`),
                   ...node.outputs.map((i) => `to ${report.outputs[i].name}`)];
    const inside = node.inside === null ? [] : [`in node ${node.inside}`];
    return html(
      "div",
      {class: this.chosen.has(index) ? "row chosen" : "row", "data-node": index,
       title: node.sources.join("\n"),
       style: `top: ${index * GraphView.ROW}px; padding-left: ${this.margin}px`},
      html("b", {class: GraphView.VIEWS.has(node.op) ? "view" : ""}, label),
      nameLabel([node.sources[0] ?? "", ...ports, ...inside].join(", ")),
      html("span", {}, this.noteOf(index)));
  }

  draw() {
    const {ROW} = GraphView;
    const first = Math.max(0, Math.floor(this.element.scrollTop / ROW) - 8);
    const end = Math.min(this.nodes.length, first + Math.ceil(this.element.clientHeight / ROW) + 16);
    const shown = Array.from({length: end - first}, (_, i) => first + i);
    const x = (index) => 12 + this.laneWidth * this.lanes[index];
    const y = (index) => (index - first + 0.5) * ROW;
    const edges = this.edges.filter(({from, to}) => from < end && to >= first).map(({from, to}) =>
      svg("path", {
        class: this.chosen.has(from) || this.chosen.has(to) ? "chosen" : "",
        d: `M${x(from)} ${y(from)}V${y(to - 1)}C${x(from)} ${y(to - 0.4)} ${x(to)} ${y(to - 0.6)} ${x(to)} ${y(to)}`,
      }));
    const dots = shown.map((index) => {
      const {op} = this.nodes[index];
      return svg("circle", {cx: x(index), cy: y(index), r: GraphView.VIEWS.has(op) ? 2.5 : 4.5, fill: colourOf(op)});
    });
    const size = {width: this.margin, height: shown.length * ROW, style: `top: ${first * ROW}px`};
    replace(this.sheet, shown.map((index) => this.row(index)), svg("svg", size, edges, dots));
  }
}

