import { spansOf, type Line, type Span } from "./output.js";

/** Pads every column but the last to its widest cell. A cell stays on one line. */
export function table(rows: Span[][]): Line[] {
  const cells = rows.map(spansOf);
  const widths: number[] = [];
  for (const row of cells)
    row.forEach(([, text], column) => (widths[column] = Math.max(widths[column] ?? 0, text.length)));
  return cells.map((row) => {
    const last = row.findLastIndex(([, text]) => text !== "");
    return row
      .slice(0, last + 1)
      .map(([style, text], column): Span => [
        style,
        text.replace(/[\n\t]/g, " ").padEnd(column < last ? widths[column]! + 2 : 0),
      ]);
  });
}

export function heading(...titles: string[]): Span[] {
  return titles.map((title) => ["dim", title]);
}
