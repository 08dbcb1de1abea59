import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(`${status}: ${message}`);
  }
}

/** Any API path, as the cluster's administrator. It shares no code with the adapter, so it can check that. */
export class Admin {
  private readonly agent: Agent;

  constructor(
    readonly server: string,
    readonly token: string,
    private readonly ca: Buffer,
  ) {
    this.agent = new Agent({ ca, keepAlive: true, maxSockets: 64 });
  }

  get = (path: string) => this.request("GET", path);
  post = (path: string, body: unknown) => this.request("POST", path, body);
  put = (path: string, body: unknown) => this.request("PUT", path, body);
  delete = (path: string, options?: unknown) => this.request("DELETE", path, options);
  /** An array is a JSON Patch; an object is a merge patch. */
  patch = (path: string, body: unknown) =>
    this.request("PATCH", path, body, `application/${Array.isArray(body) ? "json" : "merge"}-patch+json`);

  /** Gives the parsed JSON, or the text of any other answer. Throws an `ApiError` for a refusal. */
  async request(method: string, path: string, body?: unknown, type = "application/json"): Promise<any> {
    const content = body === undefined ? "" : JSON.stringify(body);
    const headers = { "content-type": type, "content-length": Buffer.byteLength(content) };
    const response = await this.send(path, { method, agent: this.agent }, headers, content);
    const answer = await text(response);
    return response.headers["content-type"] === "application/json" ? JSON.parse(answer) : answer;
  }

  /** The events of a path that has `watch=1`, on a connection of its own. */
  async *watch(path: string, signal: AbortSignal): AsyncIterable<{ type: string; object: any }> {
    const response = await this.send(path, { agent: false, ca: this.ca, signal }, {}, "");
    try {
      for await (const line of createInterface({ input: response })) {
        const event = JSON.parse(line);
        if (event.type === "ERROR") throw new ApiError(event.object.code, event.object.message);
        yield event;
      }
    } finally {
      response.destroy();
    }
  }

  close() {
    this.agent.destroy();
  }

  private async send(path: string, options: object, headers: object, content: string) {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const all = { ...options, headers: { ...headers, authorization: `Bearer ${this.token}` } };
      request(`${this.server}${path}`, all, resolve).on("error", reject).end(content);
    });
    if (response.statusCode! >= 300) throw new ApiError(response.statusCode!, await text(response));
    return response;
  }
}
