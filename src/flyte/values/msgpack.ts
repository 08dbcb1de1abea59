import { fromFloat, fromInteger, WholeFloat } from "../../spec/json.js";
import { LIMITS } from "../../spec/limits.js";
import { Problem } from "../../spec/problem.js";

/*
 * The MessagePack libraries turn 3.0 into 3, and most of them reorder a map's keys. This one gives back the bytes that
 * Python's msgpack wrote.
 */

/** An extension value, whole, with its header. */
export class Extension {
  constructor(readonly bytes: Uint8Array) {}
}

export type Packable =
  | null
  | boolean
  | number
  | bigint
  | WholeFloat
  | string
  | Uint8Array
  | Extension
  | Packable[]
  | Map<Packable, Packable>;

export function unpack(packed: Uint8Array): Packable {
  const bytes = Buffer.from(packed.buffer, packed.byteOffset, packed.length);
  let at = 0;

  function take(length: number): Buffer {
    if (at + length > bytes.length) throw new Problem("its MessagePack is cut short");
    return bytes.subarray(at, (at += length));
  }
  const unsigned = (width: number): number => take(width).readUIntBE(0, width);

  function list(length: number, depth: number): Packable[] {
    if (depth >= LIMITS.documentDepth) throw new Problem(`it is nested more than ${LIMITS.documentDepth} levels deep`);
    const items: Packable[] = [];
    while (items.length < length) items.push(next(depth + 1));
    return items;
  }

  function map(length: number, depth: number): Packable {
    const items = list(2 * length, depth);
    return new Map(Array.from({ length }, (_, entry) => [items[2 * entry]!, items[2 * entry + 1]!]));
  }

  function next(depth: number): Packable {
    const start = at;
    const code = unsigned(1);
    if (code <= 0x7f) return code;
    if (code <= 0x8f) return map(code - 0x80, depth);
    if (code <= 0x9f) return list(code - 0x90, depth);
    if (code <= 0xbf) return take(code - 0xa0).toString();
    if (code === 0xc1) throw new Problem("it is not MessagePack");
    if (code <= 0xc3) return code === 0xc0 ? null : code === 0xc3;
    if (code <= 0xc6) return take(unsigned(2 ** (code - 0xc4)));
    if (code <= 0xc9 || (code >= 0xd4 && code <= 0xd8)) {
      take(1 + (code <= 0xc9 ? unsigned(2 ** (code - 0xc7)) : 2 ** (code - 0xd4)));
      return new Extension(bytes.subarray(start, at));
    }
    if (code <= 0xcb) return fromFloat(code === 0xca ? take(4).readFloatBE() : take(8).readDoubleBE());
    if (code <= 0xce) return unsigned(2 ** (code - 0xcc));
    if (code === 0xcf) return fromInteger(take(8).readBigUInt64BE());
    if (code <= 0xd2) return take(2 ** (code - 0xd0)).readIntBE(0, 2 ** (code - 0xd0));
    if (code === 0xd3) return fromInteger(take(8).readBigInt64BE());
    if (code <= 0xdb) return take(unsigned(2 ** (code - 0xd9))).toString();
    if (code <= 0xdd) return list(unsigned(2 ** (code - 0xdb)), depth);
    return code <= 0xdf ? map(unsigned(2 ** (code - 0xdd)), depth) : code - 0x100;
  }

  return next(0);
}

export function pack(root: Packable): Buffer {
  const parts: Uint8Array[] = [];

  function head(code: number, width = 0, value: number | bigint = 0): void {
    const bytes = Buffer.alloc(9);
    if (width > 0) bytes.writeBigUInt64BE(BigInt.asUintN(64, BigInt(value)), 1);
    bytes[8 - width] = code;
    parts.push(bytes.subarray(8 - width));
  }

  /** The shortest of the forms whose codes follow `code`, each twice as wide as the last. */
  function shortest(code: number, width: number, value: number | bigint): void {
    const limit = 2n ** BigInt(8 * width);
    if (value < 0 ? value >= -limit / 2n : value < limit) head(code, width, value);
    else if (width < 8) shortest(code + 1, 2 * width, value);
    else throw new Problem(`${value} does not fit in 64 bits`);
  }

  function write(value: Packable): void {
    if (value === null || typeof value === "boolean") head(value === null ? 0xc0 : value ? 0xc3 : 0xc2);
    else if (typeof value === "bigint" || (typeof value === "number" && Number.isSafeInteger(value))) {
      if (value >= -32 && value < 128) head(Number(value) & 0xff);
      else shortest(value < 0 ? 0xd0 : 0xcc, 1, value);
    } else if (typeof value === "number" || value instanceof WholeFloat) {
      const bytes = Buffer.alloc(9, 0xcb);
      bytes.writeDoubleBE(typeof value === "number" ? value : value.value, 1);
      parts.push(bytes);
    } else if (typeof value === "string") {
      const bytes = Buffer.from(value);
      if (bytes.length < 32) head(0xa0 + bytes.length);
      else shortest(0xd9, 1, bytes.length);
      parts.push(bytes);
    } else if (value instanceof Uint8Array) {
      shortest(0xc4, 1, value.length);
      parts.push(value);
    } else if (value instanceof Extension) {
      parts.push(value.bytes);
    } else if (Array.isArray(value)) {
      if (value.length < 16) head(0x90 + value.length);
      else shortest(0xdc, 2, value.length);
      for (const each of value) write(each);
    } else {
      if (value.size < 16) head(0x80 + value.size);
      else shortest(0xde, 2, value.size);
      for (const entry of value) entry.forEach(write);
    }
  }

  write(root);
  return Buffer.concat(parts);
}
