import type { View } from "../../../spec/scene.js";
import { runLink, type Params } from "../router.js";

/** What every part of a run's page draws from. */
export interface Stage {
  view: View;
  /** The moment's time, or the present. */
  now: number;
  /** The record that the page has been moved to. */
  at: number | undefined;
  /** To another execution of the run, at the same moment. */
  linkTo: (path: string, params?: Params) => string;
}

export function stageOf(view: View, at: number | undefined, isOffline: boolean): Stage {
  const { run, travel } = view;
  return {
    view,
    at,
    now: travel?.moment?.at ?? ((isOffline && travel?.steps.at(-1)?.at) || Date.now()),
    linkTo: (path, params) => runLink(run, { path, at, ...params }),
  };
}
