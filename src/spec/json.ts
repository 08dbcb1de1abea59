import { parse, stringify } from "lossless-json";

/** A number written as `3.0`. JavaScript would forget the fraction, and CEL and Python would then see an int. */
export class WholeFloat {
  constructor(readonly value: number) {}

  toJSON(): never {
    throw new TypeError("A whole float needs stringifyJson");
  }
}

/** Integers are numbers up to 2^53 and bigints beyond. */
export type Json = null | boolean | number | bigint | WholeFloat | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof WholeFloat);
}

export function parseJson(text: string): Json {
  return parse(text, null, (digits) => {
    const value = Number(digits);
    if (/^-?\d+$/.test(digits)) return Number.isSafeInteger(value) ? value : BigInt(digits);
    return Number.isInteger(value) ? new WholeFloat(value) : value;
  }) as Json;
}

export function stringifyJson(value: unknown, indent?: number): string {
  const wholeFloat = {
    test: (each: unknown) => each instanceof WholeFloat,
    stringify: (each: unknown) => (each as WholeFloat).value.toFixed(1),
  };
  return stringify(value, null, indent, [wholeFloat]) ?? "null";
}

/** With sorted keys, so that equal values have equal text. */
export function canonicalJson(value: unknown): string {
  return stringifyJson(value);
}
