import type { JsonObject } from "../../spec/json.js";
import type { Moment, Step, Travel } from "../../spec/scene.js";
import { countUpTo } from "../../spec/sorted.js";
import { BEHAVIOURS } from "../run/execution.js";
import { changesBetween } from "./changes.js";
import { isFailure, type Frame, type Life } from "./frames.js";
import type { History, Track } from "./history.js";
import { routeOf, routeOfBirth, type Route } from "./route.js";

const MOST_STOPS = 1000;
const MOST_MARKS = 60;
const STEPS_EACH_WAY = 60;

interface Story {
  path: string;
  /** How many records the log had. */
  length: number;
  numbers: number[];
  stops: number[];
  marks: Step[];
}

/** The one last asked for, since scrubbing asks again and again. */
const stories = new WeakMap<History, Story>();

/** Where an execution can be moved to, and the way that it had come by record `at`, or by the end. */
export function travelOf(history: History, path: string, at?: number): Travel {
  const { last } = history;
  const n = at ?? last;
  const track = history.trackAt(path);
  const { numbers, stops, marks } = storyOf(history, path, track);
  const position = countUpTo(numbers, n);
  const routes = track ? routesOf(history.lifeOf(track), n) : [];
  const taken = new Map(
    routes.flatMap((route) => route.transitions).map((each) => [Object.values(each).join(" "), each]),
  );
  const near = numbers.slice(Math.max(position - STEPS_EACH_WAY, 0), position + STEPS_EACH_WAY);
  return {
    last,
    stops,
    marks,
    steps: near.map((each) => stepOf(turnAt(history, each))),
    visited: [...new Set(routes.flatMap((route) => route.states))],
    taken: [...taken.values()],
    latest: routes.at(-1)?.transitions ?? [],
    moment: at === undefined ? undefined : momentOf(turnAt(history, n)),
  };
}

function storyOf(history: History, path: string, track: Track | undefined): Story {
  const known = stories.get(history);
  if (known?.path === path && known.length === history.numbers.length) return known;
  const numbers = track && (path || history.hasInnerArrays) ? numbersOf(history, track) : history.numbers;
  const marked = [...history.failures, ...history.commands].filter((n) => numbers[countUpTo(numbers, n) - 1] === n);
  const story = {
    path,
    length: history.numbers.length,
    numbers,
    stops: sample(numbers, MOST_STOPS),
    marks: sample(
      marked.sort((a, b) => a - b),
      MOST_MARKS,
    ).map((n) => stepOf(turnAt(history, n))),
  };
  stories.set(history, story);
  return story;
}

/** The record that admitted it, its own, and those within it. Of an inner array's shards, only the failures. */
function numbersOf(history: History, track: Track): number[] {
  const isTold = (n: number, position: number): boolean => {
    let isInShard = false;
    for (let each: Track | undefined = history.tracks[position]; each; each = each.parent) {
      if (each === track) return !isInShard || history.failures.has(n);
      isInShard ||= each.parent !== track && each.parent?.life!.execution.kind === "array";
    }
    return false;
  };
  const own = track.children
    ? history.numbers.filter(isTold)
    : history
        .lifeOf(track)
        .frames.slice(1)
        .map(({ n }) => n);
  return track.parent ? [track.bornAt].concat(own) : own;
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
function routesOf(life: Life, n: number): Route[] {
  const { execution, frames } = life;
  const { machine } = BEHAVIOURS[execution.kind];
  const count = life.countUpTo(n);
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

/** The execution of one record, just before it and just after. */
interface Turn {
  path: string;
  before: Frame;
  after: Frame;
}

function turnAt(history: History, at: number): Turn {
  const { n, track } = history.recordAt(at);
  const life = history.lifeOf(track);
  const count = Math.max(life.countUpTo(n), 2);
  return { path: life.execution.path, before: life.frames[count - 2]!, after: life.frames[count - 1]! };
}

function stepOf({ path, before, after: { n, at, event, state } }: Turn): Step {
  const from = event!.type === "accepted" ? undefined : before.state;
  return { n, at, path, type: event!.type, from, to: state, failed: isFailure(event!) || undefined };
}

function momentOf(turn: Turn): Moment {
  const { event, context, effects = [], deadline } = turn.after;
  return {
    ...stepOf(turn),
    event: event as unknown as JsonObject,
    changes: changesBetween(turn.before.context, context),
    effects: effects.map((effect) => effect.type),
    deadline: deadline && { name: deadline.name, at: deadline.at },
  };
}
