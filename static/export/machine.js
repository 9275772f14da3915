// Runs the kernels of a memory image, which qcore/kernels/image.py describes.

import { decodeBase64 } from "gridq/export/data.js";

/** @type {Record<string, any>} by numpy's name */
const ARRAY_TYPES = { bool: Uint8Array, uint8: Uint8Array, int32: Int32Array, uint32: Uint32Array, int64: BigInt64Array, uint64: BigUint64Array, float64: Float64Array };
const PAGE_BYTES = 65536;
// The functions of C's math library that LLVM may call.
const MATH_IMPORTS = {
  ...Object.fromEntries(Object.getOwnPropertyNames(Math).map((name) => [name, Reflect.get(Math, name)])),
  exp2: (/** @type {number} */ exponent) => 2 ** exponent,
  exp10: (/** @type {number} */ exponent) => 10 ** exponent,
  ldexp: (/** @type {number} */ value, /** @type {number} */ exponent) => value * 2 ** exponent,
};

export class Machine {
  /** @param {any} image */
  static async load(image) {
    const machine = new Machine(image);
    const __stack_pointer = new WebAssembly.Global({ value: "i32", mutable: true }, image.stack);
    for (const [name, { code, base }] of Object.entries(image.kernels)) {
      const env = { ...MATH_IMPORTS, memory: machine.memory, __memory_base: base, __stack_pointer };
      machine.entries[name] = (await WebAssembly.instantiate(decodeBase64(code), { env })).instance.exports.entry;
    }
    machine.initialBytes = new Uint8Array(machine.memory.buffer).slice(); // now with the kernels' constants
    return machine;
  }

  /** @param {any} image */
  constructor(image) {
    this.image = image;
    this.initialBytes = decodeBase64(image.data);
    this.memory = new WebAssembly.Memory({ initial: Math.ceil(this.initialBytes.length / PAGE_BYTES) });
    /** @type {Record<string, any>} */
    this.entries = {};
    this.resetMemory();
  }

  resetMemory() {
    new Uint8Array(this.memory.buffer).set(this.initialBytes);
  }

  /** Calls the kernel `name`, assigns its results to the variables of their names, and returns them.
   * @param {string} name @param {Record<string, number>} [variables] assigned before the call */
  callKernel(name, variables = {}) {
    const { entry, results } = this.image.kernels[name];
    this.setVariables(variables);
    if (this.entries[name](...entry)) throw new Error(`The kernel ${name} raised an exception.`);
    const values = Object.fromEntries(Object.entries(results).map(([key, slot]) => [key, Number(this.#getView(slot)[0])]));
    this.setVariables(values);
    return values;
  }

  /** @param {Record<string, number>} variables */
  setVariables(variables) {
    for (const [name, value] of Object.entries(variables)) {
      for (const slot of this.image.slots[name] ?? []) this.#getView(slot)[0] = slot[1] === "int64" ? BigInt(value) : value;
    }
  }

  /** @param {string} name */
  getVariable(name) {
    return Number(this.#getView(this.image.slots[name][0])[0]);
  }

  /** Returns a flat view of the array `name`. @param {string} name */
  getArray(name) {
    return this.#getView(this.image.arrays[name]);
  }

  /** @param {any[]} location */
  #getView([address, dtype, size = 1]) {
    return new ARRAY_TYPES[dtype](this.memory.buffer, address, size);
  }
}
