import { once } from "node:events";
import { styleText } from "node:util";
import { stringifyJson } from "../../spec/json.js";
import { escapeJson, escapeText } from "./escape.js";

export type Style = "none" | "bold" | "dim" | "red" | "green" | "yellow" | "cyan";
export type Span = string | [Style, string];
export type Line = string | Span[];

const CLEAR_LINE = "\r\x1b[K";
const NO_WRAP = "\x1b[?7l";
const WRAP = "\x1b[?7h";

/** All that the command line says goes through here, and is escaped here. Styles travel beside the text. */
export class Output {
  /** Why the stream takes no more, such as a reader that has gone. Only `text` and `raw` throw it. */
  failure?: NodeJS.ErrnoException;
  private status?: string;
  private midLine = false;

  constructor(private readonly stream: NodeJS.WriteStream) {
    stream.on("error", (error) => (this.failure ??= error));
  }

  get isTerminal(): boolean {
    return this.stream.isTTY && process.env.TERM !== "dumb";
  }

  get columns(): number {
    return this.stream.columns || 80;
  }

  print(line: Line): void {
    this.printAll([line]);
  }

  printAll(lines: Line[]): void {
    this.endLine();
    this.emit(lines.map((line) => `${this.render(line)}\n`).join(""));
  }

  json(value: unknown): void {
    this.emit(`${escapeJson(stringifyJson(value, 2))}\n`);
  }

  /** Text that may stop in the middle of a line. */
  async text(text: string): Promise<void> {
    this.emit(escapeText(text));
    await this.drained();
  }

  async raw(data: Uint8Array | string): Promise<void> {
    this.stream.write(data);
    await this.drained();
  }

  endLine(): void {
    if (this.midLine) this.emit("\n");
  }

  /** One line that stays below all else on a terminal, until it is replaced or taken away. */
  setStatus(line?: Line): void {
    if (!this.isTerminal) return;
    const erase = this.eraseStatus();
    this.status = line && `${NO_WRAP}${this.render(line).replace(/[\n\t]+/g, " ")}${WRAP}`;
    this.stream.write(erase + this.drawStatus());
  }

  /** A reader at the other end of a pipe may be slow to take what is left. */
  flushed(): Promise<void> {
    return new Promise((done) => this.stream.write("", () => setImmediate(done)));
  }

  private emit(safe: string): void {
    if (!safe) return;
    const erase = this.eraseStatus();
    this.midLine = !safe.endsWith("\n");
    this.stream.write(erase + safe + this.drawStatus());
  }

  private eraseStatus(): string {
    return this.status && !this.midLine ? CLEAR_LINE : "";
  }

  private drawStatus(): string {
    return this.status && !this.midLine ? this.status : "";
  }

  private async drained(): Promise<void> {
    if (this.failure) throw this.failure;
    if (this.stream.writableNeedDrain) await once(this.stream, "drain");
  }

  private render(line: Line): string {
    const coloured = this.isTerminal && this.stream.hasColors();
    return spansOf(line)
      .map(([style, text]) => {
        const safe = escapeText(text);
        return coloured && style !== "none" ? styleText(style, safe, { validateStream: false }) : safe;
      })
      .join("");
  }
}

export function spansOf(line: Line): [Style, string][] {
  return (typeof line === "string" ? [line] : line).map((span) => (typeof span === "string" ? ["none", span] : span));
}

export const stdout = new Output(process.stdout);
export const stderr = new Output(process.stderr);
