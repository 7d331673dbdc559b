// The JavaScript API, in a folder that test_web.py has filled.
import assert from "node:assert/strict";
import {readFileSync} from "node:fs";
import test from "node:test";

import {TiercelError, load} from "./tiercel.js";

const floats = (...values) => ({data: Float32Array.from(values), shape: [values.length]});
const failure = (code, words) => (error) =>
  error instanceof TiercelError && error.code === code && error.message.includes(words);

test("a model describes itself", async () => {
  const model = await load(readFileSync("sum.tier"));
  assert.deepEqual(model.inputs[0], {name: "x", type: "float32", shape: ["n"], mayBeLeftOut: false});
  assert.deepEqual(model.outputs.map(({name}) => name), ["total", "twice"]);
});

test("state is kept between runs", async () => {
  const model = await load(readFileSync("sum.tier"), {state: {before: "total"}});
  assert.deepEqual(Object.keys(model.run({x: floats(1), before: floats(10)})), ["twice"]);
  assert.deepEqual(model.run({x: floats(2)}).twice, {type: "float32", ...floats(26)});
});

test("strings cross whole", async () => {
  const model = await load(readFileSync("twice.tier"));
  const {y} = model.run({x: {data: ["\ufeffä🦅", ""], shape: [2]}});
  assert.deepEqual(y.data, ["\ufeffä🦅\ufeffä🦅", ""]);
  assert.throws(() => model.run({x: {data: ["a\0b"], shape: [1]}}), TypeError);
});

test("wrong arguments leave the model usable", async () => {
  const model = await load(readFileSync("sum.tier"));
  const before = floats(1, 2);
  assert.throws(() => model.run({x: {data: [1, 2], shape: [2]}, before}), /Float32Array/);
  assert.throws(() => model.run({x: {...before, shape: [3]}, before}), RangeError);
  assert.throws(() => model.run({x: {...before, shape: [-2, -1]}, before}), TypeError);
  assert.throws(() => model.run({z: before}), failure("INVALID_ARGUMENT", "x, before"));
  assert.throws(() => model.run({before}), failure("INVALID_ARGUMENT", "'x'"));
  assert.throws(() => model.run({x: before, before}, ["no"]), failure("INVALID_ARGUMENT", "no"));
  assert.deepEqual(model.run({x: before, before}, ["total"]).total.data, floats(2, 4).data);
  model.close();
  model.close();
  assert.throws(() => model.run({x: before, before}), /closed/);
});

test("a damaged file is refused", async () => {
  await assert.rejects(load(readFileSync("sum.tier").subarray(0, 200)), failure("INVALID_MODEL", ""));
  await assert.rejects(load(7), TypeError);
});

test("sizes that 32 bits cannot hold are errors, and memory grows below them", async () => {
  const model = await load(readFileSync("fill.tier"));
  const fill = (...sizes) =>
    model.run({x: floats(3), sizes: {data: BigInt64Array.from(sizes, BigInt), shape: [2]}}).y.data;
  for (const sizes of [[2 ** 15, 2 ** 15], [2 ** 16, 2 ** 16 + 1], [1, 2 ** 32 + 1]]) {
    assert.throws(() => fill(...sizes), TiercelError);
  }
  assert.equal(fill(4096, 4096).at(-1), 3);
});
