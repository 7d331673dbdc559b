// Threads, in a folder that test_web.py has filled. The argument names the build.
import assert from "node:assert/strict";
import {readFileSync} from "node:fs";
import test from "node:test";

import {load} from "./tiercel.js";

const HAS_THREADS = process.argv[2] === "wasm-threads";
const FILE = readFileSync("product.tier");
const rows = (count) =>
  ({data: Float32Array.from({length: count * 512}, (_, i) => Math.sin(i)), shape: [count, 512]});

test("any number of threads gives the same bits, and the pool starts again", async () => {
  const x = rows(4096);  // The memory has to grow for it.
  let expected;
  for (const threads of [1, 2, 11, 3]) {
    const model = await load(FILE, {threads});
    assert.equal(model.threads, HAS_THREADS ? threads : 1);
    const {y} = model.run({x});
    assert.ok(y.data.buffer instanceof ArrayBuffer);
    assert.deepEqual(y, expected ??= y);
    model.close();
  }
});

test("other threads take a share of the work", {skip: !HAS_THREADS}, async () => {
  const x = rows(4096);
  const model = await load(FILE, {threads: 4});
  model.run({x});
  const spent = () => [process.cpuUsage().user, process.threadCpuUsage().user];
  const before = spent();
  for (let i = 0; i < 10; ++i) model.run({x});
  const [all, own] = spent().map((time, i) => time - before[i]);
  assert.ok(own < 0.8 * all, `the caller spent ${own} of ${all} microseconds`);
  // The model stays open, and its workers must not keep Node from ending.
});

test("a wrong number of threads is refused", async () => {
  for (const threads of [0, -1, 1.5, "2", 257]) {
    await assert.rejects(load(FILE, {threads}), RangeError);
  }
});
