import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";
import { ClusterError } from "../../actors/ports/cluster.js";
import { parseJson, stringifyJson } from "../../spec/json.js";
import { Credentials, type Access } from "./credentials.js";
import type { Target } from "./kubeconfig.js";

/** Just past the 34 s after which the server gives up on a write. */
export const CALL_TIMEOUT_MS = 35_000;

export interface Call {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  /** For PATCH, a JSON Patch. */
  body?: unknown;
  /** A longer answer is not read to its end, and counts as none. */
  mostBytes?: number;
}

interface Answer {
  response: IncomingMessage;
  /** Empty for a stream that has opened. */
  text: string;
}

/** HTTP to one API server. Whatever goes wrong is a `ClusterError`. */
export class Api {
  readonly origin: string;
  private readonly address: http.RequestOptions;
  private readonly prefix: string;
  private readonly credentials: Credentials;
  private readonly inFlight = new Set<(error: Error) => void>();
  private closed = false;

  constructor(target: Target) {
    const url = new URL(target.cluster.server);
    const { protocol, hostname, port } = urlToHttpOptions(url);
    this.origin = url.origin;
    this.address = { protocol, hostname, port };
    this.prefix = url.pathname.replace(/\/+$/, "");
    this.credentials = new Credentials(target);
  }

  async json<Result>(call: Call): Promise<Result> {
    const { text } = await this.send(call);
    try {
      return parseJson(text) as Result;
    } catch {
      throw new ClusterError(0, `${this.origin} answered with something other than JSON`);
    }
  }

  /** Resolves once it is open, and then has no time-out. It ends quietly when the signal is aborted. */
  async stream(path: string, signal?: AbortSignal): Promise<{ status?: number; chunks: AsyncIterable<Buffer> }> {
    const { response } = await this.send({ method: "GET", path }, { signal });
    return { status: response.statusCode, chunks: this.chunks(response, signal) };
  }

  async send(call: Call, stream?: { signal?: AbortSignal }): Promise<Answer> {
    let answer: Answer;
    try {
      const access = await this.credentials.current();
      answer = await this.exchange(call, access, stream);
      // A 401 was not acted on, so it is safe to repeat.
      const renewed = answer.response.statusCode === 401 && (await this.credentials.replace(access));
      if (renewed) answer = await this.exchange(call, renewed, stream);
    } catch (error) {
      throw this.noAnswer(error);
    }
    if (!isSuccess(answer.response)) throw refusal(call, answer);
    return answer;
  }

  close(): void {
    this.closed = true;
    for (const fail of this.inFlight) fail(new Error("the connection was closed"));
    this.credentials.closeIdleConnections();
  }

  private exchange(call: Call, access: Access, stream?: { signal?: AbortSignal }): Promise<Answer> {
    const { method, path, body, mostBytes = Infinity } = call;
    if (this.closed) throw new Error("the connection was closed");
    const content = body === undefined ? undefined : Buffer.from(stringifyJson(body));
    const headers: http.OutgoingHttpHeaders = { ...access.headers, "User-Agent": "sortie" };
    if (content) {
      headers["Content-Type"] = method === "PATCH" ? "application/json-patch+json" : "application/json";
      headers["Content-Length"] = content.length;
    }
    const agent = stream ? access.pools.streams : access.pools.requests;
    const options = { ...this.address, method, path: this.prefix + path, headers, agent, signal: stream?.signal };

    return new Promise((resolve, reject) => {
      const request = (this.address.protocol === "http:" ? http : https).request(options);
      const timer = setTimeout(() => {
        fail(new Error(`no answer in ${CALL_TIMEOUT_MS / 1000} s`));
        // What killed this connection has probably killed the others.
        this.credentials.closeIdleConnections();
      }, CALL_TIMEOUT_MS);
      const fail = (error: Error): void => {
        clearTimeout(timer);
        this.inFlight.delete(fail);
        request.destroy();
        reject(error);
      };
      this.inFlight.add(fail);
      request.on("error", fail).on("close", () => this.inFlight.delete(fail));

      request.on("response", (response) => {
        const finish = (text: string): void => {
          clearTimeout(timer);
          resolve({ response, text });
        };
        if (stream && isSuccess(response)) {
          response.socket.setKeepAlive(true, 15_000);
          return finish("");
        }
        const parts: Buffer[] = [];
        let bytes = 0;
        response.on("data", (part: Buffer) => {
          parts.push(part);
          if ((bytes += part.length) > mostBytes) fail(new Error(`the answer is longer than ${mostBytes} bytes`));
        });
        response.on("error", fail).on("end", () => finish(Buffer.concat(parts).toString()));
      });
      request.end(content);
    });
  }

  private async *chunks(response: IncomingMessage, signal?: AbortSignal): AsyncIterable<Buffer> {
    try {
      // The server sends each line by itself, and a reader that has fallen behind catches up only if it gets them at once.
      for await (const first of response as AsyncIterable<Buffer>) {
        const waiting = response.readableLength;
        yield waiting > 0 ? Buffer.concat([first, response.read(waiting) as Buffer]) : first;
      }
    } catch (error) {
      if (!signal?.aborted) throw this.noAnswer(error);
    }
  }

  private noAnswer(error: unknown): ClusterError {
    // Where a name has several addresses and all refuse, the error has a code and no message.
    const { message, code = "" } = error as NodeJS.ErrnoException;
    const cure = /CERT|SIGNATURE/.test(code)
      ? "; check the kubeconfig's certificate-authority and tls-server-name"
      : /^(ECONNREFUSED|ENOTFOUND)$/.test(code)
        ? "; check that the cluster is up, and that it is the one in the kubeconfig's current context"
        : "";
    return new ClusterError(0, `Cannot reach Kubernetes at ${this.origin}: ${oneLine(message || code)}${cure}`);
  }
}

function isSuccess({ statusCode = 0 }: IncomingMessage): boolean {
  return statusCode >= 200 && statusCode < 300;
}

function refusal(call: Call, { response, text }: Answer): ClusterError {
  const { statusCode = 0, statusMessage, headers } = response;
  const retryAfterMs = Number(headers["retry-after"]) * 1000 || undefined;
  const message = serverMessage(text);
  if (message !== undefined) return new ClusterError(statusCode, message, retryAfterMs);
  // The core API explains every 404. A bare one is from something in between, and must not pass for a pod that is gone.
  const status = statusCode === 404 && /^\/api\/v1($|\/)/.test(call.path) ? 502 : statusCode;
  return new ClusterError(status, `The server answered ${statusCode} ${statusMessage}`, retryAfterMs);
}

function serverMessage(text: string): string | undefined {
  try {
    const { kind, message } = JSON.parse(text);
    return kind === "Status" && typeof message === "string" ? message : undefined;
  } catch {
    return undefined;
  }
}

function oneLine(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}
