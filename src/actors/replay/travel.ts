import type { JsonObject } from "../../spec/json.js";
import type { Moment, Step, Travel } from "../../spec/scene.js";
import { BEHAVIOURS, type Execution } from "../run/execution.js";
import { changesBetween } from "./changes.js";
import { countUpTo, isFailure, lastUpTo, type Frame, type History, type Track } from "./history.js";
import { routeOf, routeOfBirth, type Route } from "./route.js";

const MOST_STOPS = 1000;
const MOST_MARKS = 60;
const STEPS_EACH_WAY = 60;

interface Story {
  path: string;
  /** How many records the log had. */
  length: number;
  frames: Frame[];
  stops: number[];
  marks: Step[];
}

/** The one last asked for, since scrubbing asks again and again. */
const stories = new WeakMap<History, Story>();

/** Where an execution can be moved to, and the way that it had come by record `at`, or by the end. */
export function travelOf(history: History, path: string, at?: number): Travel {
  const last = history.frames.at(-1)!.n;
  const n = at ?? last;
  const track = history.trackAt(path);
  const { frames, stops, marks } = storyOf(history, path, track);
  const position = countUpTo(frames, n);
  const routes = track ? routesOf(track, n) : [];
  const taken = new Map(
    routes.flatMap((route) => route.transitions).map((each) => [Object.values(each).join(" "), each]),
  );
  return {
    last,
    stops,
    marks,
    steps: frames.slice(Math.max(position - STEPS_EACH_WAY, 0), position + STEPS_EACH_WAY).map(stepOf),
    visited: [...new Set(routes.flatMap((route) => route.states))],
    taken: [...taken.values()],
    latest: routes.at(-1)?.transitions ?? [],
    moment: at === undefined ? undefined : momentOf(lastUpTo(history.frames, n) ?? history.frames[0]!),
  };
}

function storyOf(history: History, path: string, track: Track | undefined): Story {
  const known = stories.get(history);
  if (known?.path === path && known.length === history.frames.length) return known;
  const frames = track && (path || history.hasInnerArrays) ? framesOf(history, track) : history.frames;
  const story = {
    path,
    length: history.frames.length,
    frames,
    stops: sample(frames, MOST_STOPS).map((frame) => frame.n),
    marks: sample(
      history.marked.filter((frame) => lastUpTo(frames, frame.n) === frame),
      MOST_MARKS,
    ).map(stepOf),
  };
  stories.set(history, story);
  return story;
}

/** The record that admitted it, its own, and those within it. Of an inner array's shards, only the failures. */
function framesOf(history: History, { execution, frames, children, bornAt }: Track): Frame[] {
  const isTold = (frame: Frame): boolean => {
    let isInShard = false;
    for (let each: Execution | undefined = frame.track.execution; each; each = each.parent) {
      if (each === execution) return !isInShard || isFailure(frame);
      isInShard ||= each.parent !== execution && each.parent?.kind === "array";
    }
    return false;
  };
  const admission = execution.parent ? [lastUpTo(history.frames, bornAt)!] : [];
  return admission.concat(children ? history.frames.filter(isTold) : frames.slice(1));
}

/** Evenly spread, with the first and the last. */
function sample<Item>(items: Item[], most: number): Item[] {
  if (items.length <= most) return items;
  return Array.from(
    { length: most },
    (_, position) => items[Math.round((position * (items.length - 1)) / (most - 1))]!,
  );
}

/** In order, with each that repeats worked out once. */
function routesOf({ execution, frames }: Track, n: number): Route[] {
  const { machine } = BEHAVIOURS[execution.kind];
  const count = countUpTo(frames, n);
  const routes = new Map<string, Route>(count > 0 ? [["", routeOfBirth(machine, frames[0]!.state)]] : []);
  for (let position = 1; position < count; position++) {
    const [before, { state, event, at }] = [frames[position - 1]!, frames[position]!];
    if (state === before.state) continue;
    const key = `${before.state} ${event!.type} ${state}`;
    const route = routes.get(key) ?? routeOf(machine, before, { ...event!, at });
    routes.delete(key);
    routes.set(key, route);
  }
  return [...routes.values()];
}

function previousOf(frame: Frame): Frame {
  const { frames } = frame.track;
  return frames[countUpTo(frames, frame.n) - 2] ?? frames[0]!;
}

function stepOf(frame: Frame): Step {
  const { n, at, track, event, state } = frame;
  const from = event!.type === "accepted" ? undefined : previousOf(frame).state;
  return {
    n,
    at,
    path: track.execution.path,
    type: event!.type,
    from,
    to: state,
    failed: isFailure(frame) || undefined,
  };
}

function momentOf(frame: Frame): Moment {
  return {
    ...stepOf(frame),
    event: frame.event as unknown as JsonObject,
    changes: changesBetween(previousOf(frame).context, frame.context),
    effects: frame.effects?.map((effect) => effect.type) ?? [],
    deadline: frame.deadline && { name: frame.deadline.name, at: frame.deadline.at },
  };
}
