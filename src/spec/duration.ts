/** Seconds, or text such as `500ms`, `90s` or `1h30m`. */
export type Duration = string | number;

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export const DURATION_PATTERN = /^(\d+(\.\d+)?(ms|s|m|h|d))+$/;

export function durationMs(duration: Duration): number {
  if (typeof duration === "number") return Math.round(duration * 1000);
  let total = 0;
  for (const [, amount, unit] of duration.matchAll(/([\d.]+)(ms|s|m|h|d)/g)) total += Number(amount) * UNIT_MS[unit!]!;
  return Math.round(total);
}

export function optionalMs(duration: Duration | undefined): number | undefined {
  return duration === undefined ? undefined : durationMs(duration);
}

/** The two largest units: `1h30m`, `2m5s`, `1.5s`, `250ms`. */
export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  if (ms < 60_000) return `${Number((ms / 1000).toFixed(1))}s`;
  const [large, small] = ms < UNIT_MS.h! ? ["m", "s"] : ms < UNIT_MS.d! ? ["h", "m"] : ["d", "h"];
  const rest = Math.floor((ms % UNIT_MS[large]!) / UNIT_MS[small]!);
  return `${Math.floor(ms / UNIT_MS[large]!)}${large}${rest ? `${rest}${small}` : ""}`;
}
