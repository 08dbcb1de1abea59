import type { ReactNode } from "react";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5";

/** Each phase has a shape of its own, so that none is told by colour alone. */
const PATHS = {
  Pending: RING,
  Waiting: `${RING}M8 4.75V8l2.25 1.25`,
  Running: "M8 1.75A6.25 6.25 0 1 0 14.25 8",
  Succeeded: `${RING}M5.25 8.25 7.25 10.25 10.75 6`,
  Failed: `${RING}M5.75 5.75l4.5 4.5m0-4.5-4.5 4.5`,
  Aborted: `${RING}M3.75 12.25l8.5-8.5`,
  Skipped: "M3 4l4 4-4 4M9 4l4 4-4 4",
  logo: "M1.75 7.5 14 2l-5.5 12.25L7 9z",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  theme: `${RING}M8 1.75v12.5M8 5l4-1.5M8 8l5.7-2.2M8 11l6-2.3`,
  unplugged: "M8 2 1.5 13.5h13zM8 6.5v3M8 11.5v.01",
  first: "M4 3.5v9M12 3.5 6.5 8l5.5 4.5z",
  back: "M10 3.5 5.5 8l4.5 4.5",
  forward: "M6 3.5 10.5 8 6 12.5",
  down: "M3.5 6 8 10.5 12.5 6",
  last: "M12 3.5v9M4 3.5 9.5 8 4 12.5z",
  play: "M5 3l8 5-8 5z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  download: "M8 2.5v8M4.5 7 8 10.5 11.5 7M3 13.5h10",
  link: "M6.5 9.5l3-3M7 4.5l1-1a3.2 3.2 0 0 1 4.5 4.5l-1 1M9 11.5l-1 1A3.2 3.2 0 0 1 3.5 8l1-1",
  history: "M2.5 8a5.5 5.5 0 1 0 1.7-4L2.5 5.7M2.5 2.7v3h3M8 5.2V8l2 1.3",
  external: "M6 3.5H3.5v9h9V10M9 3h4v4M13 3 7.5 8.5",
};

export type IconName = keyof typeof PATHS;

/** It serves in HTML, and with `x` and `y` within a drawing. */
export function Icon({ name, x, y }: { name: IconName; x?: number; y?: number }): ReactNode {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 16 16" width="16" height="16" x={x} y={y} aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
