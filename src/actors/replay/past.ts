import type { Scene } from "../../spec/scene.js";
import { Execution } from "../run/execution.js";
import type { Run } from "../run/run.js";
import { cellOf, type Peek } from "../scene/grid.js";
import { sceneOf } from "../scene/index.js";
import type { History, Track } from "./history.js";

/** Just after record `n`. */
export function sceneAt(history: History, path: string, n: number, now: number): Scene {
  const children = history.trackAt(path)?.children;
  const peek: Peek = (_, key) => {
    const track = children?.get(String(key));
    if (!track || track.bornAt > n) return undefined;
    if (track.end && track.end.endedAt! <= n) return track.end;
    const frame = history.lifeOf(track).frameAt(n)!;
    return cellOf(frame, frame.n, now);
  };
  return sceneOf(runAt(history, n), path, now, peek);
}

/** For the engine's own summaries to read. Its executions are copies, made as they are asked for. */
export function runAt(history: History, n: number): Run {
  const copies = new Map<Track, Execution>();
  const isReported = ({ reportedAt = Infinity }: Track): boolean => reportedAt <= n;
  const copyOf = (track: Track | undefined): Execution | undefined => {
    if (!track || track.bornAt > n) return undefined;
    // A parent's copy makes those of its live children.
    const parent = copyOf(track.parent);
    if (copies.has(track)) return copies.get(track);
    const life = history.lifeOf(track);
    const { state, context, status, failuresWithin } = life.frameAt(n)!;
    const past = { state, context, status, failuresWithin, reported: isReported(track), parent };
    const copy = Object.assign(Object.create(Execution.prototype) as Execution, life.execution, past);
    copies.set(track, copy);
    if (!copy.liveChildren) return copy;
    const [liveChildren, failedChildren] = [new Set<Execution>(), [] as Execution[]];
    for (const child of track.children?.values() ?? []) {
      if (child.bornAt > n) break;
      if (!isReported(child)) liveChildren.add(copyOf(child)!);
      else if (child.failed) failedChildren.push(child.life ? copyOf(child)! : child.failed);
    }
    return Object.assign(copy, { liveChildren, failedChildren });
  };
  const find = (path: string): Execution | undefined => copyOf(history.trackAt(path));
  const settled = history.run.settled && n >= history.last;
  return Object.assign(Object.create(history.run) as Run, { find, root: find(""), length: n + 1, settled });
}
