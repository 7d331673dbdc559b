// The JavaScript API, on the C API. tiercel.d.ts documents it.
import createRuntime from "./tiercel_runtime.js";

const CODES = [
  "OK", "INVALID_ARGUMENT", "INVALID_MODEL", "UNSUPPORTED", "IO_ERROR", "OUT_OF_MEMORY",
  "DEVICE_ERROR", "INTERNAL_ERROR", "CANCELLED", "TIMED_OUT",
];
// By tiercel_dtype. Each other type takes a byte.
const ARRAYS = {
  1: Float32Array, 3: Int8Array, 4: Uint16Array, 5: Int16Array, 6: Int32Array, 7: BigInt64Array,
  8: Array, 10: Uint16Array, 11: Float64Array, 12: Uint32Array, 13: BigUint64Array, 16: Uint16Array,
};
const STRING = 8;  // An element is an address in 64 bits.
const MAX_BYTES = 2 ** 31 - 1;
const MAX_THREADS = 256;
// Only an isolated page can share memory with a Worker. Node always can.
const CAN_SHARE = globalThis.crossOriginIsolated ?? true;
// Each Worker takes time and memory to start, even if no model uses it.
const USUAL_THREADS = CAN_SHARE ? Math.min(globalThis.navigator?.hardwareConcurrency ?? 1, 8) : 1;

export class TiercelError extends Error {
  constructor(code, message) {
    super(message);
    this.name = "TiercelError";
    this.code = code;
  }
}

let starting;
let runtime;

// Any call may grow the memory, which ends the views on it, so none is kept.
const view = (Type, address, count) => new Type(runtime.wasmMemory.buffer, address, count);
const wordsAt = (address, count) => [...view(Int32Array, address, count)];
const sizesAt = (address, count) => Array.from(view(BigInt64Array, address, count), Number);
const arrayOf = (type) => ARRAYS[type] ?? Uint8Array;
const nameOf = (type) => textAt(runtime._tiercel_dtype_name(type));
const decoder = new TextDecoder("utf-8", {ignoreBOM: true});

function textAt(address) {
  const rest = view(Uint8Array, address);
  return decoder.decode(rest.slice(0, rest.indexOf(0)));  // It refuses shared memory.
}

function check(error) {
  if (!error) return;
  const code = CODES[runtime._tiercel_error_code(error)];
  const message = textAt(runtime._tiercel_error_message(error));
  runtime._tiercel_error_free(error);
  throw new TiercelError(code, message);
}

function copyIn(array) {
  const bytes = array.byteLength;
  const address = bytes < MAX_BYTES ? runtime._malloc(bytes + 1) : 0;
  if (!address) throw new TiercelError("OUT_OF_MEMORY", `out of memory for ${bytes} more bytes`);
  view(Uint8Array, address).set(new Uint8Array(array.buffer, array.byteOffset, bytes));
  return address;
}

// Copies of the arguments of one call, in the runtime's memory.
class Arguments {
  #blocks = [];
  #tensors = [];

  static during(call) {
    const copies = new Arguments();
    try {
      return call(copies);
    } finally {
      copies.#tensors.forEach((tensor) => runtime._tiercel_tensor_free(tensor));
      copies.#blocks.forEach((block) => runtime._free(block));
    }
  }

  array(array) {
    this.#blocks.push(copyIn(array));
    return this.#blocks.at(-1);
  }

  words(words) {
    return this.array(Int32Array.from(words));
  }

  text(text) {
    if (typeof text !== "string" || text.includes("\0")) {
      throw new TypeError("expected a string with no NUL in it");
    }
    return this.array(new TextEncoder().encode(`${text}\0`));
  }

  texts(texts) {
    return this.words(Array.from(texts, (text) => this.text(text)));
  }

  // Calls a function whose last argument receives a handle.
  handle(make) {
    const out = this.words([0]);
    check(make(out));
    return wordsAt(out, 1)[0];
  }

  own(tensor) {
    this.#tensors.push(tensor);
    return tensor;
  }

  tensor(name, tensor, type) {
    const {data, shape} = tensor ?? {};
    const Type = arrayOf(type);
    if (!(data instanceof Type || (Type === Uint8Array && data instanceof Uint8ClampedArray))) {
      throw new TypeError(`input '${name}' is ${nameOf(type)}, so its data must be a ${Type.name}`);
    }
    if (!Array.isArray(shape) || !shape.every((size) => Number.isSafeInteger(size) && size >= 0)) {
      throw new TypeError(`input '${name}': expected its shape as an array of sizes`);
    }
    const count = shape.reduce((product, size) => product * size, 1);
    if (count !== data.length) {
      throw new RangeError(`input '${name}': expected ${count} elements, found ${data.length}`);
    }
    const address = this.array(
      type === STRING ? BigInt64Array.from(data, (text) => BigInt(this.text(text))) : data);
    const sizes = this.array(BigInt64Array.from(shape, BigInt));
    return this.own(this.handle(
      (out) => runtime._tiercel_tensor_wrap(address, type, shape.length, sizes, 0, 0, out)));
  }
}

function copyOut(name, tensor) {
  if (runtime._tiercel_tensor_kind(tensor) !== 0) {
    throw new TiercelError("UNSUPPORTED", `output '${name}' is a container, not a tensor`);
  }
  const type = runtime._tiercel_tensor_type(tensor);
  const address = runtime._tiercel_tensor_data(tensor);
  const count = runtime._tiercel_tensor_element_count(tensor);
  return {
    type: nameOf(type),
    shape: sizesAt(runtime._tiercel_tensor_shape(tensor), runtime._tiercel_tensor_rank(tensor)),
    data: type === STRING ?
      sizesAt(address, count).map(textAt) : view(arrayOf(type), address, count).slice(),
  };
}

// Reads each tiercel_value_info that `find` gives. All of its members are 32 bits wide.
function readValues(find) {
  const values = [];
  for (let info; (info = find(values.length));) {
    const [name, code, rank, sizes, names, , , , , optional] = wordsAt(info, 10);
    const shape = rank < 0 ? null : sizesAt(sizes, rank).map(
      (size, axis) => size >= 0 ? size : textAt(wordsAt(names, rank)[axis]));
    const described = {name: textAt(name), type: nameOf(code), shape, mayBeLeftOut: optional !== 0};
    values.push({code, described});
  }
  return values;
}

// The C API's structs begin with their size, and may end early.
const sized = (...members) => [4 * (1 + members.length), ...members];

class Model {
  #file = 0;
  #session = 0;
  #inputTypes;
  #usualOutputs;

  constructor(bytes, state, threads) {
    const hasThreads = CAN_SHARE && !(runtime.wasmMemory.buffer instanceof ArrayBuffer);
    this.threads = hasThreads ? threads : 1;
    let model = 0;
    try {
      this.#file = copyIn(bytes);
      Arguments.during((copies) => {
        const options = copies.words(sized(0, copies.text("fp32"), this.threads));
        model = copies.handle((out) =>
          runtime._tiercel_model_load_memory(this.#file, bytes.byteLength, 0, 0, options, out));
        const [to, from] = [Object.keys(state), Object.values(state)];
        const more = copies.words(sized(0, 0, 0, copies.texts(to), copies.texts(from), to.length));
        this.#session = copies.handle((out) => runtime._tiercel_session_create(model, more, out));
      });
      const inputs = readValues((index) => runtime._tiercel_model_input(model, index));
      const outputs = readValues((index) => runtime._tiercel_model_output(model, index));
      this.inputs = inputs.map(({described}) => described);
      this.outputs = outputs.map(({described}) => described);
      this.#inputTypes = new Map(inputs.map(({code, described}) => [described.name, code]));
      this.#usualOutputs =
        this.outputs.map(({name}) => name).filter((name) => !Object.values(state).includes(name));
    } catch (error) {
      runtime._tiercel_model_free(model);
      this.close();
      throw error;
    }
    runtime._tiercel_model_free(model);  // The Session keeps it alive.
  }

  run(inputs, outputs = this.#usualOutputs) {
    if (!this.#session) throw new Error("the model is closed");
    if (!Array.isArray(outputs)) throw new TypeError("expected an array of the outputs' names");
    return Arguments.during((copies) => {
      const names = Object.keys(inputs);
      const tensors = names.map((name) => {
        const type = this.#inputTypes.get(name);
        if (type !== undefined) return copies.tensor(name, inputs[name], type);
        const known = [...this.#inputTypes.keys()].join(", ");
        throw new TiercelError("INVALID_ARGUMENT", `no input is named '${name}'; there are ${known}`);
      });
      const slots = copies.words(outputs.map(() => 0));
      check(runtime._tiercel_session_run(this.#session, copies.texts(names), copies.words(tensors),
                                         names.length, copies.texts(outputs), slots, outputs.length));
      const results = wordsAt(slots, outputs.length).map((tensor) => copies.own(tensor));
      return Object.fromEntries(outputs.map((name, i) => [name, copyOut(name, results[i])]));
    });
  }

  close() {
    runtime._tiercel_session_free(this.#session);
    runtime._free(this.#file);
    this.#session = this.#file = 0;
  }
}

async function bytesOf(source) {
  if (ArrayBuffer.isView(source)) return source;
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  if (typeof source !== "string" && !(source instanceof URL)) {
    throw new TypeError("expected a .tier file's bytes, or its URL");
  }
  const response = await fetch(source);
  if (!response.ok) throw new TiercelError("IO_ERROR", `${source}: HTTP status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

export async function load(source, {state = {}, threads = USUAL_THREADS} = {}) {
  if (!Number.isInteger(threads) || threads < 1 || threads > MAX_THREADS) {
    throw new RangeError(`expected from 1 to ${MAX_THREADS} threads, found ${threads}`);
  }
  const workers = USUAL_THREADS - 1;
  starting ??= createRuntime({workers}).then((started) => { runtime = started; }, (error) => {
    starting = undefined;  // The network may be back by the next call.
    throw error;
  });
  const [bytes] = await Promise.all([bytesOf(source), starting]);
  return new Model(bytes, state, threads);
}
