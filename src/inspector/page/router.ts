import { useSyncExternalStore } from "react";

export type Params = Record<string, string | number | undefined>;

/** All of a view is in the address, after the `#`, so each has a link and the page works under any prefix. */
export interface Place {
  segments: string[];
  params: Record<string, string | undefined>;
}

export function withParams(path: string, params: Params): string {
  const given = Object.entries(params).flatMap(([name, value]) =>
    value === undefined || value === "" ? [] : [[name, String(value)]],
  );
  return given.length === 0 ? path : `${path}?${new URLSearchParams(given).toString().replaceAll("%2F", "/")}`;
}

export function runLink({ namespace, name }: { namespace: string; name: string }, params: Params = {}): string {
  return withParams(`#/runs/${namespace}/${name}`, params);
}

function placeOf(hash: string): Place {
  const cut = hash.includes("?") ? hash.indexOf("?") : hash.length;
  const segments = hash.slice(1, cut).split("/").filter(Boolean);
  return { segments, params: Object.fromEntries(new URLSearchParams(hash.slice(cut))) };
}

/** Browsers refuse more than a few changes of the address a second, which scrubbing would pass. */
const ADDRESS_DELAY_MS = 150;

let place = placeOf(location.hash);
let addressTimer: number | undefined;
const listeners = new Set<() => void>();

function moveTo(hash: string): void {
  clearTimeout(addressTimer);
  place = placeOf(hash);
  for (const listener of listeners) listener();
}

addEventListener("hashchange", () => {
  moveTo(location.hash);
  scrollTo(0, 0);
});

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function usePlace(): Place {
  return useSyncExternalStore(subscribe, () => place);
}

/** The present place, with some parameters changed. */
export function linkWith(changes: Params): string {
  return withParams(`#/${place.segments.join("/")}`, { ...place.params, ...changes });
}

/** Changes parameters without adding to the browser's history. */
export function adjust(changes: Params): void {
  const [hash, from] = [linkWith(changes), location.hash];
  moveTo(hash);
  addressTimer = window.setTimeout(
    () => location.hash === from && history.replaceState(null, "", hash),
    ADDRESS_DELAY_MS,
  );
}
