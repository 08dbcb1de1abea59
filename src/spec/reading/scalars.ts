import { fromFloat, fromInteger, type Json } from "../json.js";

/** A scalar such as `1.10`, `007` or `yes`, whose meaning depends on the field that it is in. */
export class Unquoted {
  constructor(readonly written: string) {}
}

const NULL = /^(~|null|Null|NULL|)$/;
const TRUE = /^(true|True|TRUE)$/;
const FALSE = /^(false|False|FALSE)$/;
const YES = /^(y|Y|yes|Yes|YES|on|On|ON)$/;
const NO = /^(n|N|no|No|NO|off|Off|OFF)$/;
const INTEGER = /^[-+]?(\d+|0x[\da-fA-F]+|0o[0-7]+|0b[01]+)$/;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/;

/** Past this, digits are beyond any float, and slow to turn into a bigint. */
const LONGEST_INTEGER = 300;

export function isNull(value: unknown): boolean {
  return value === null || (value instanceof Unquoted && NULL.test(value.written));
}

/**
 * For the user's own data: YAML 1.2, in which `no` is text. So is `007`, since neither 7 nor octal is likely to be
 * meant, and so is what no JSON number can hold, such as the hash `12e4567`.
 */
export function readAsData(written: string): Json {
  if (NULL.test(written)) return null;
  if (TRUE.test(written)) return true;
  if (FALSE.test(written)) return false;
  return /^[-+]?0\d/.test(written) ? written : (readNumber(written) ?? written);
}

/** As kubectl reads it: `no` is false, `0400` is octal, and `1_000` is a number. */
export function readAsKubectl(written: string): Json {
  if (YES.test(written)) return true;
  if (NO.test(written)) return false;
  if (!/^[-+.\d]/.test(written)) return readAsData(written);
  return readNumber(written.replaceAll("_", "").replace(/^([-+]?)0(?=[0-7]+$)/, "$10o")) ?? written;
}

function readNumber(written: string): Json | undefined {
  if (INTEGER.test(written)) {
    if (written.length > LONGEST_INTEGER) return undefined;
    const size = BigInt(written.replace(/^[-+]/, ""));
    return fromInteger(written.startsWith("-") ? -size : size);
  }
  return FLOAT.test(written) && Number.isFinite(Number(written)) ? fromFloat(Number(written)) : undefined;
}
