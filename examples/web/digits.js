// Classifies the digit on the canvas. `./dev build --target wasm` puts this beside tiercel.js.
import {load} from "./tiercel.js";

const SIDE = 8;  // Of the model's images.
const canvas = document.querySelector("canvas");
const answer = document.querySelector("#answer");
const meters = Array.from({length: 10}, (_, digit) => {
  const label = document.querySelector("#chances").appendChild(document.createElement("label"));
  label.append(digit, document.createElement("meter"));
  return label.lastChild;
});
let strokes = [];

function draw(context, width, place = (point) => point) {
  context.clearRect(0, 0, context.canvas.width, context.canvas.height);
  Object.assign(context, {lineWidth: width, lineCap: "round", lineJoin: "round"});
  for (const stroke of strokes) {
    context.beginPath();
    for (const point of [stroke[0], ...stroke]) context.lineTo(...place(point));
    context.stroke();
  }
}

// The model learned from digits that fill the image's height, in dark ink on white.
function image() {
  const [zoom, side, pen] = [8, 8 * SIDE, 11];
  const ranges = [0, 1].map((axis) => strokes.flat().map((point) => point[axis]))
                       .map((values) => [Math.min(...values), Math.max(...values)]);
  const [width, height] = ranges.map(([low, high]) => Math.max(high - low, 1));
  const scaleY = (side - pen) / Math.max(width / 1.5, height);
  const scales = [Math.min(scaleY, (0.7 * side - pen) / width), scaleY];
  const context = new OffscreenCanvas(side, side).getContext("2d");
  draw(context, pen, (point) => point.map(
    (value, axis) => side / 2 + (value - (ranges[axis][0] + ranges[axis][1]) / 2) * scales[axis]));

  const pixels = context.getImageData(0, 0, side, side).data;
  const data = new Float32Array(SIDE * SIDE).fill(1);
  for (let i = 0; i < side * side; ++i) {
    const cell = Math.floor(i / side / zoom) * SIDE + Math.floor(i % side / zoom);
    data[cell] -= pixels[4 * i + 3] / 255 / zoom ** 2;
  }
  return {data, shape: [1, 1, SIDE, SIDE]};
}

function update(model) {
  draw(canvas.getContext("2d"), 18);
  if (strokes.length === 0) {
    meters.forEach((meter) => { meter.value = 0; });
    answer.value = "Draw a digit";
    return;
  }
  const logits = model.run({input: image()}).logits.data;
  const best = Math.max(...logits);
  const weights = logits.map((logit) => Math.exp(logit - best));
  const total = weights.reduce((sum, weight) => sum + weight);
  meters.forEach((meter, digit) => { meter.value = weights[digit] / total; });
  answer.value = `It reads ${logits.indexOf(best)}`;
}

try {
  const model = await load("digits.tier");
  const extend = (event) => {
    const box = canvas.getBoundingClientRect();
    strokes.at(-1).push([event.clientX - box.left, event.clientY - box.top]);
    update(model);
  };
  canvas.onpointerdown = (event) => {
    strokes.push([]);
    extend(event);
    canvas.onpointermove = extend;
  };
  window.onpointerup = window.onpointercancel = () => { canvas.onpointermove = null; };
  document.querySelector("button").onclick = () => {
    strokes = [];
    update(model);
  };
  update(model);
} catch (error) {
  answer.value = `The model did not load: ${error.message}`;
}
