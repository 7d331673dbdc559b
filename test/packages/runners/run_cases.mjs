// Runs the cases that ../cases.py describes, in Node or in a browser.

const TYPES = [
  [1, "float32", Float32Array], [2, "uint8", Uint8Array], [3, "int8", Int8Array],
  [4, "uint16", Uint16Array], [5, "int16", Int16Array], [6, "int32", Int32Array],
  [7, "int64", BigInt64Array], [9, "bool", Uint8Array], [10, "float16", Uint16Array],
  [11, "float64", Float64Array], [12, "uint32", Uint32Array], [13, "uint64", BigUint64Array],
];

// `read` gives a file's bytes as an ArrayBuffer. The results are a Blob.
export async function runCases(load, read) {
  const cases = await read("cases");
  let position = 0;
  const take = (size) => cases.slice(position, position += size);
  const number = () => Number(new BigInt64Array(take(8))[0]);
  const text = () => new TextDecoder().decode(take(number()));
  const numbers = (...values) => BigInt64Array.from(values, BigInt);
  const results = [];
  while (position < cases.byteLength) {
    const model = await load(await read(text()));
    const inputs = {};
    for (let left = number(); left > 0; --left) {
      const [name, code] = [text(), number()];
      const shape = Array.from({length: number()}, number);
      inputs[name] = {shape, data: new (TYPES.find((type) => type[0] === code)[2])(take(number()))};
    }
    const outputs = model.run(inputs);
    results.push(numbers(model.outputs.length));
    for (const {type, shape, data} of model.outputs.map(({name}) => outputs[name])) {
      const [code] = TYPES.find((each) => each[1] === type);
      results.push(numbers(code, shape.length, ...shape, data.byteLength), data);
    }
    model.close();
  }
  return new Blob(results);
}
