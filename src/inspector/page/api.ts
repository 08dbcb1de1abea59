import { useEffect, useRef, useState, useSyncExternalStore } from "react";
import { parseJson, stringifyJson } from "../../spec/json.js";
import { withParams, type Params } from "./router.js";

const TOKEN_KEY = "sortie.token";
const TIMEOUT_MS = 20_000;
const RETRY_MS = 1000;

export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }

  get isPassing(): boolean {
    return this.code === "Disconnected" || this.code === "Unavailable";
  }
}

/** It is kept for this origin, port included, which a cookie would not be. A tab keeps the one that it was opened with. */
export function keepToken(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token);
  localStorage.setItem(TOKEN_KEY, token);
}

export function takeTokenFromAddress(): void {
  const token = new URLSearchParams(location.search).get("token");
  if (token === null) return;
  keepToken(token);
  history.replaceState(null, "", location.pathname + location.hash);
}

export function runUrl(
  { namespace, name }: { namespace: string; name: string },
  part: string,
  params: Params = {},
): string {
  return withParams(`api/runs/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}/${part}`, params);
}

export async function request(url: string, init: RequestInit = {}): Promise<Response> {
  const token = sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY);
  if (!token || /[^!-~]/.test(token)) throw new ApiError("Unauthorized", "This browser has no token.");
  const response = await fetch(url, { ...init, headers: { Authorization: `Bearer ${token}` } }).catch(disconnected);
  if (response.ok) return response;
  const { error } = (await response.json().catch(disconnected)) as { error: { code: string; message: string } };
  throw new ApiError(error.code, error.message);
}

function disconnected(): never {
  throw new ApiError("Disconnected", "The server does not answer.");
}

async function json<Answer>(url: string, init?: RequestInit): Promise<Answer> {
  const response = await request(url, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) });
  return parseJson(await response.text().catch(disconnected)) as Answer;
}

export const get = <Answer>(url: string): Promise<Answer> => json<Answer>(url);

const changes = new EventTarget();

export async function post<Answer>(url: string, body: unknown): Promise<Answer> {
  const answer = await json<Answer>(url, {
    method: "POST",
    body: typeof body === "string" ? body : stringifyJson(body),
  });
  changes.dispatchEvent(new Event("change"));
  return answer;
}

export async function download(url: string, name: string): Promise<void> {
  const href = URL.createObjectURL(await (await request(url)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

let trouble: ApiError | undefined;

function noteTrouble(error: ApiError | undefined): void {
  if (error?.code === trouble?.code) return;
  trouble = error;
  changes.dispatchEvent(new Event("trouble"));
}

/** Why the page cannot get its data, where that concerns all of it. */
export function useTrouble(): ApiError | undefined {
  return useSyncExternalStore(subscribeTo(changes, "trouble"), () => trouble);
}

export function useIsVisible(): boolean {
  return useSyncExternalStore(subscribeTo(document, "visibilitychange"), () => !document.hidden);
}

const subscribeTo = (target: EventTarget, type: string) => (listener: () => void) => {
  target.addEventListener(type, listener);
  return () => target.removeEventListener(type, listener);
};

export interface Loaded<Data> {
  /** The last that came, also while that of a new URL is on its way, and while the server is away. */
  data?: Data;
  error?: ApiError;
  /** What it is the answer to. */
  url?: string;
}

/**
 * Loads a URL, and again after `again` milliseconds. It asks rather than holds a stream, since a browser allows only
 * six to one server. One request is in flight at a time and the next is for the latest URL, so dragging never queues.
 * A slow `load` may show a part meanwhile, and then hears whether the rest is still wanted.
 */
export function useData<Data>(
  url: string | undefined,
  again: (data: Data) => number | undefined = () => undefined,
  load: (url: string, showPart: (part: Data) => boolean) => Promise<Data> = get,
): Loaded<Data> {
  const [loaded, setLoaded] = useState<Loaded<Data>>({});
  const isVisible = useIsVisible();
  const inFlight = useRef<Promise<unknown>>(undefined);

  useEffect(() => {
    if (url === undefined || !isVisible) return;
    let isWanted = true;
    let timer: number | undefined;
    const ask = async (): Promise<number | undefined> => {
      try {
        const data = await load(url, (part) => (setLoaded({ data: part, url }), isWanted));
        setLoaded({ data, url });
        noteTrouble(undefined);
        return again(data);
      } catch (thrown) {
        const error = thrown as ApiError;
        setLoaded((last) => (error.isPassing ? { ...last, error } : { error, url }));
        noteTrouble(error.isPassing || error.code === "Unauthorized" ? error : undefined);
        return error.isPassing ? RETRY_MS : undefined;
      }
    };
    const refresh = (): void => {
      inFlight.current = Promise.resolve(inFlight.current).then(async () => {
        clearTimeout(timer);
        const pauseMs = isWanted ? await ask() : undefined;
        if (isWanted && pauseMs !== undefined) timer = window.setTimeout(refresh, pauseMs);
      });
    };
    refresh();
    changes.addEventListener("change", refresh);
    return () => {
      isWanted = false;
      clearTimeout(timer);
      changes.removeEventListener("change", refresh);
    };
  }, [url, isVisible]);

  return loaded;
}
