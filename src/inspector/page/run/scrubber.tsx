import { useEffect, useEffectEvent, useState, type ReactNode } from "react";
import type { Travel } from "../../../spec/scene.js";
import { count } from "../format.js";
import { adjust } from "../router.js";
import { useSession } from "../session.js";
import { Icon, type IconName } from "../ui/icons.js";
import type { Stage } from "./stage.js";

/** Play takes about this long, but no step is quicker or slower than these. */
const PLAY = { wholeMs: 20_000, leastMs: 120, mostMs: 700 };

export function Scrubber({ view, at, readHistory }: Stage & { readHistory: () => void }): ReactNode {
  const { travel, reading, records, faults, run } = view;
  const { file } = useSession();
  return (
    <footer className={at === undefined ? "scrubber" : "scrubber past"} aria-label="Time travel">
      {travel ? (
        <Controls
          travel={travel}
          at={at}
          isReading={reading !== undefined}
          present={run.settled || file ? "End" : "Live"}
        />
      ) : (
        <>
          <Icon name="history" />
          {reading !== undefined ? (
            <span role="status">
              Reading the log for time travel: {count(reading)}
              {records !== undefined && ` of ${count(records)}`} events
            </span>
          ) : faults?.length ? (
            "This log cannot be replayed, so there is no time travel."
          ) : (
            <>
              <span>This run is large and still going, so its log is read only if you ask.</span>
              <button onClick={readHistory}>Start time travel</button>
            </>
          )}
        </>
      )}
    </footer>
  );
}

function Controls({
  travel,
  at,
  isReading,
  present,
}: {
  travel: Travel;
  at?: number;
  isReading: boolean;
  present: string;
}): ReactNode {
  const { stops, steps, marks, last } = travel;
  const [isPlaying, setPlaying] = useState(false);
  const n = Math.min(at ?? last, last);
  const positionOf = (record: number): number =>
    Math.max(
      stops.findLastIndex((stop) => stop <= record),
      0,
    );
  const shareOf = (record: number): string => `${(positionOf(record) / Math.max(stops.length - 1, 1)) * 100}%`;

  const go = (record: number | undefined): void => {
    setPlaying(false);
    adjust({ at: record });
  };
  // While a key is held, the steps at hand may lag behind, and the stops then fill in.
  const known = [...steps.map((step) => step.n), ...stops];
  const previous = Math.max(...known.filter((record) => record < n), stops[0]!);
  const next = Math.min(...known.filter((record) => record > n));
  const moves = {
    Home: () => go(stops[0]),
    ArrowLeft: () => go(at === undefined ? stops.at(-1) : previous),
    ArrowRight: () => go(next === Infinity ? undefined : next),
    End: () => go(undefined),
    "[": () => go(marks.findLast((mark) => at === undefined || mark.n < n)?.n ?? at),
    "]": () => go(marks.find((mark) => mark.n > n)?.n ?? at),
    " ": () => {
      if (!isPlaying && n >= stops.at(-1)!) adjust({ at: stops[0] });
      setPlaying(!isPlaying);
    },
  };

  const press = useEffectEvent((event: KeyboardEvent) => {
    const target = event.target as Element;
    const isTaken = target.closest(
      `dialog, select, textarea, pre, input:not([type=range])${event.key === " " ? ", button, summary" : ""}`,
    );
    if (
      isTaken ||
      event.defaultPrevented ||
      event.altKey ||
      event.ctrlKey ||
      event.metaKey ||
      !Object.hasOwn(moves, event.key)
    )
      return;
    event.preventDefault();
    moves[event.key as keyof typeof moves]();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => press(event);
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);

  const stepMs = Math.min(Math.max(PLAY.wholeMs / stops.length, PLAY.leastMs), PLAY.mostMs);
  const advance = useEffectEvent(() => {
    const stop = stops[positionOf(n) + Math.ceil((stops.length * stepMs) / PLAY.wholeMs - 0.01)];
    if (stop === undefined) go(undefined);
    else adjust({ at: stop });
  });
  // The next step waits until this one has been drawn.
  const isShown = travel.moment?.n === at;
  useEffect(() => {
    const timer = isPlaying && isShown ? setTimeout(() => advance(), stepMs) : undefined;
    return () => clearTimeout(timer);
  }, [isPlaying, isShown, at]);

  const button = (icon: IconName, label: string, key: keyof typeof moves, keyName: string): ReactNode => (
    <button
      className={key === " " ? "primary round" : "quiet"}
      aria-label={label}
      title={`${label} (${keyName})`}
      onClick={moves[key]}
    >
      <Icon name={icon} />
    </button>
  );
  return (
    <>
      <div className="row transport">
        {button("first", "First event", "Home", "Home")}
        {button("back", "Previous event", "ArrowLeft", "←")}
        {button(isPlaying ? "pause" : "play", isPlaying ? "Pause" : "Play", " ", "Space")}
        {button("forward", "Next event", "ArrowRight", "→")}
      </div>
      <div className="track">
        <div className="rail">
          <i style={{ width: shareOf(n) }} />
          {marks.map(({ n: record, type, path, failed }) => {
            const label = `Event ${record}: ${type}${path && ` in ${path}`}`;
            return (
              <button
                key={record}
                className={failed ? "pin failed" : "pin"}
                style={{ left: shareOf(record) }}
                tabIndex={-1}
                aria-label={label}
                title={`${label} ([ and ] jump between these)`}
                onClick={() => go(record)}
              />
            );
          })}
        </div>
        <input
          type="range"
          aria-label="Moment"
          aria-valuetext={at === undefined ? present : `Event ${n}`}
          max={stops.length - 1}
          value={positionOf(n)}
          onChange={(event) => go(stops[event.target.valueAsNumber])}
        />
      </div>
      <label className="row position" aria-busy={isReading}>
        Event
        <input
          inputMode="numeric"
          size={String(last).length + 1}
          value={n}
          onFocus={(event) => event.target.select()}
          onChange={(event) => /^\d*$/.test(event.target.value) && go(Math.min(Number(event.target.value), last))}
        />
        of {count(last)}
        {isReading && " read so far"}
      </label>
      <button className="present" aria-pressed={at === undefined} title="Go to the present (End)" onClick={moves.End}>
        <Icon name={at === undefined && present === "Live" ? "Running" : "last"} />
        {at === undefined ? present : "Now"}
      </button>
    </>
  );
}
