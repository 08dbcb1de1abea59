const BINARY_SUFFIXES = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

export const QUANTITY_PATTERN = /^\+?(\d+(?:\.\d*)?|\.\d+)(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?\d{1,2}))?$/;

/** The amount that a Kubernetes quantity such as `500m` or `2Gi` stands for. No resource can be negative. */
export function parseQuantity(quantity: string | number): number | undefined {
  if (typeof quantity === "number") return Number.isFinite(quantity) && quantity >= 0 ? quantity : undefined;
  const [, digits, binary, decimal, exponent] = QUANTITY_PATTERN.exec(quantity) ?? [];
  if (digits === undefined) return undefined;
  const amount = binary
    ? Number(digits) * 1024 ** BINARY_SUFFIXES.indexOf(binary)
    : Number(`${digits}e${decimal ? DECIMAL_EXPONENTS[decimal] : (exponent ?? 0)}`);
  return Number.isFinite(amount) ? amount : undefined;
}

/** As a Kubernetes quantity, in the largest unit that is exact: `512Mi`, `2G`, `1500`. A fraction is rounded up. */
export function formatBytes(bytes: number): string {
  const whole = Math.ceil(bytes);
  const unit = BYTE_UNITS.find(({ size }) => whole >= size && whole % size === 0);
  return unit ? `${whole / unit.size}${unit.suffix}` : String(whole);
}

const BYTE_UNITS = ["Ei", "E", "Pi", "P", "Ti", "T", "Gi", "G", "Mi", "M", "Ki", "k"].map((suffix) => ({
  suffix,
  size: parseQuantity(`1${suffix}`)!,
}));
