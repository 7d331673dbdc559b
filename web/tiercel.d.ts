/** NumPy's names. Types that JavaScript lacks travel as their bits, in an unsigned array. */
export type ElementType =
  | "float32" | "float64" | "float16" | "bfloat16" | "bool" | "string"
  | "int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32" | "uint64"
  | (string & {});

export type Elements =
  | Float32Array | Float64Array | Int8Array | Int16Array | Int32Array | BigInt64Array
  | Uint8Array | Uint8ClampedArray | Uint16Array | Uint32Array | BigUint64Array | string[];

export interface Tensor {
  /** In row-major order. */
  data: Elements;
  shape: readonly number[];
}

export interface Output extends Tensor {
  type: ElementType;
}

export interface ValueInfo {
  name: string;
  type: ElementType;
  /** Has a name, or "", for a dimension that is not fixed. Null if the rank is not fixed. */
  shape: (number | string)[] | null;
  /** Whether it is an input that has a default. */
  mayBeLeftOut: boolean;
}

export interface Options {
  /**
   * Maps inputs to outputs, such as a decoder's keys. The model keeps each such output, and feeds
   * it to that input of each later run that leaves the input out.
   */
  state?: Record<string, string>;
  /**
   * The threads that a run may use, the caller's included. The default is one for each core, up to
   * 8, and a browser gives no more than that.
   */
  threads?: number;
}

/** A failure that the runtime reported. It leaves the model usable. */
export class TiercelError extends Error {
  readonly code:
    | "INVALID_ARGUMENT" | "INVALID_MODEL" | "UNSUPPORTED" | "IO_ERROR" | "OUT_OF_MEMORY"
    | "DEVICE_ERROR" | "INTERNAL_ERROR" | "CANCELLED" | "TIMED_OUT";
}

export interface Model {
  readonly inputs: readonly ValueInfo[];
  readonly outputs: readonly ValueInfo[];
  /** The most that a run uses: 1 in a build without threads, or on a page that is not isolated. */
  readonly threads: number;
  /**
   * Computes the named outputs, or else all that are not state. It blocks the thread, so run a
   * large model in a Worker. The results are copies, which the garbage collector owns.
   */
  run(inputs: Record<string, Tensor>, outputs?: readonly string[]): Record<string, Output>;
  /** Frees the model's memory for other models. Closing again does nothing. */
  close(): void;
}

/** Loads a .tier file from its bytes, or fetches it from a URL. It always computes in float32. */
export function load(
  source: ArrayBuffer | ArrayBufferView | URL | string,
  options?: Options,
): Promise<Model>;
