import { spawn } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { vi } from "vitest";

const BIN = fileURLToPath(new URL("../../dist/bin/sortie.js", import.meta.url));

export interface Result {
  code: number | null;
  stdout: string;
  stderr: string;
}

interface RunOptions {
  /** With `null` it stays open. */
  stdin?: string | null;
  cwd?: string;
  env?: Record<string, string>;
}

export function eventually<Value>(check: () => Value | Promise<Value>): Promise<Value> {
  return vi.waitFor(check, { timeout: 45_000, interval: 20 });
}

/** A Task document that runs a shell script. */
export function task(name: string, script: string, spec: object = {}, metadata: object = {}) {
  return {
    apiVersion: "sortie.dev/v1" as const,
    kind: "Task" as const,
    metadata: { ...(name.endsWith("-") ? { generateName: name } : { name }), ...metadata },
    spec: { image: "local/busybox:1", command: ["sh", "-c", script], ...spec },
  };
}

/** A directory of its own, in which the built command line runs as a child process. */
export class Sandbox {
  readonly directory = realpathSync(mkdtempSync(join(tmpdir(), "sortie-cli-")));
  readonly stateDir = join(this.directory, "state");
  private readonly running = new Set<{ stop(): Promise<Result> }>();

  start(args: string[], { stdin = "", cwd = this.directory, env }: RunOptions = {}) {
    // Nothing of the developer's may lead a test to their engine or their cluster.
    const ordinary = Object.entries(process.env).filter(([name]) => !/^(SORTIE_|KUBE)/.test(name));
    const child = spawn(process.execPath, [BIN, ...args], {
      cwd,
      env: { ...Object.fromEntries(ordinary), SORTIE_STATE_DIR: this.stateDir, KUBECONFIG: this.path("none"), ...env },
    });
    const output = { stdout: "", stderr: "" };
    child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
    child.stdin.on("error", () => {});
    if (stdin !== null) child.stdin.end(stdin);
    const done = new Promise<Result>((resolve) => child.on("close", (code) => resolve({ code, ...output })));
    const handle = {
      child,
      output,
      done,
      stop(signal: NodeJS.Signals = "SIGTERM") {
        child.kill(signal);
        return done;
      },
      says: (text: string) =>
        Promise.race([
          eventually(() => {
            if (!output.stderr.includes(text)) throw new Error(`No "${text}" in: ${output.stderr}`);
          }),
          done.then(({ stderr }) => {
            if (!stderr.includes(text)) throw new Error(`It ended without "${text}": ${stderr}`);
          }),
        ]),
    };
    this.running.add(handle);
    void done.then(() => this.running.delete(handle));
    return handle;
  }

  sortie(args: string[], options?: RunOptions): Promise<Result> {
    return this.start(args, options).done;
  }

  /** The one JSON value that the command prints. */
  async json(args: string[], options?: RunOptions) {
    return JSON.parse((await this.sortie([...args, "--json"], options)).stdout);
  }

  async up(...args: string[]) {
    const engine = this.start(["up", ...args]);
    await engine.says("Sortie is up");
    const connection: { natsUrl: string; inspectorUrl: string; backend: string } = this.state("connection.json");
    return { ...engine, ...connection };
  }

  path(name: string): string {
    return join(this.directory, name);
  }

  write(name: string, content: string | Uint8Array | object): string {
    writeFileSync(
      this.path(name),
      typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content),
    );
    return this.path(name);
  }

  /** A shell command that blocks until `write(name, "")`, or until the sandbox has gone. */
  gate(name: string): string {
    return `while [ -d '${this.directory}' ] && [ ! -e '${this.path(name)}' ]; do sleep 0.05; done`;
  }

  state(file: string) {
    const path = join(this.stateDir, file);
    return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;
  }

  async remove(): Promise<void> {
    for (const each of [...this.running].reverse()) await each.stop();
    rmSync(this.directory, { recursive: true, force: true, maxRetries: 5 });
  }
}
