/**
 * A set of indexes as text, six to a character. A million fit in one log record whatever their pattern,
 * which ranges would not, and a look-up needs no decoding.
 */
export type IndexSet = string;

const BITS = 6;
/** The 64 characters from here on are printable; JSON escapes only the backslash among them. */
const ZERO = "0".charCodeAt(0);

export function indexSetOf(size: number, includes: (index: number) => boolean): IndexSet {
  const characters: string[] = [];
  for (let first = 0; first < size; first += BITS) {
    let bits = 0;
    for (let bit = 0; bit < BITS && first + bit < size; bit++) if (includes(first + bit)) bits |= 1 << bit;
    characters.push(String.fromCharCode(ZERO + bits));
  }
  return characters.join("");
}

export function hasIndex(set: IndexSet | undefined, index: number): boolean {
  const position = Math.floor(index / BITS);
  return (
    set !== undefined && position < set.length && ((set.charCodeAt(position) - ZERO) & (1 << (index % BITS))) !== 0
  );
}

/** The first `limit` inclusive ranges of indexes that come in ascending order. */
export function rangesOf(indexes: Iterable<number>, limit: number): [number, number][] {
  const ranges: [number, number][] = [];
  for (const index of indexes) {
    const last = ranges.at(-1);
    if (last?.[1] === index - 1) last[1] = index;
    else if (ranges.length === limit) break;
    else ranges.push([index, index]);
  }
  return ranges;
}
