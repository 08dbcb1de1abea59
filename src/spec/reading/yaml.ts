import {
  Composer,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  Lexer,
  Parser,
  type CST,
  type ParsedNode,
  type Scalar,
  type YAMLMap,
  type YAMLSeq,
} from "yaml";
import { setKey } from "../json.js";
import { LIMITS } from "../limits.js";
import { Problem, quote, type Path } from "../problem.js";
import { Unquoted } from "./scalars.js";

/** One document as written: JSON, except that a scalar may be `Unquoted` and that aliases share their values. */
export interface Written {
  value: unknown;
  /** The offset in the text of the entry at `path`, or of the nearest one above it. */
  locate(path: Path): number;
}

export const TOO_DEEP = `nested more than ${LIMITS.documentDepth} levels deep`;

const QUOTE_EXPRESSION =
  'YAML reads the punctuation in an unquoted expression as its own; quote it, as in "${{ item }}"';

/** The library's own checks of keys and aliases take quadratic time, so `TreeBuilder` makes them. */
const OPTIONS = { schema: "failsafe", resolveKnownTags: false, merge: false, uniqueKeys: false } as const;

/** Yields the documents that are not empty. */
export function* parseYaml(text: string): Generator<Written> {
  const composer = new Composer(OPTIONS);
  // Left alone, it would go on to collect an error for every token of a large bad file.
  let first: Problem | undefined;
  const onError = (
    at: number | number[] | { offset: number },
    code: string,
    message: string,
    warning = false,
  ): void => {
    if (warning && code !== "TAG_RESOLVE_FAILED") return;
    throw (first ??= syntaxProblem(
      text,
      typeof at === "number" ? at : Array.isArray(at) ? at[0]! : at.offset,
      code,
      message,
    ));
  };
  Object.assign(composer, { onError });
  for (const { contents, errors } of composer.compose(tokensOf(text))) {
    if (errors[0]) onError(errors[0].pos, errors[0].code, errors[0].message);
    if (contents && !(isScalar(contents) && contents.source === "")) yield new TreeBuilder().document(contents);
  }
}

function* tokensOf(text: string): Generator<CST.Token> {
  const parser = new Parser();
  let stray: CST.ErrorToken | undefined;
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      if (token.type === "error") stray ??= token;
      else yield token;
    }
    if (stray) throw syntaxProblem(text, stray.offset, "UNEXPECTED_TOKEN", stray.message);
    // Besides the lists and maps, the stack holds the document and a scalar.
    if (parser.stack.length > LIMITS.documentDepth + 2) throw new Problem(TOO_DEEP, [], parser.offset);
  }
  yield* parser.end();
}

function syntaxProblem(text: string, offset: number, code: string, message: string): Problem {
  const start = text.lastIndexOf("\n", offset - 1) + 1;
  const line = text.slice(start, start + 1000).split("\n", 1)[0]!;
  const problem = (advice: string): Problem => new Problem(advice, [], offset);
  if (code === "TAB_AS_INDENT" || /^ *\t/.test(line))
    return problem("YAML does not allow a tab here; indent with spaces");
  if (line.replace(/"(\\.|[^"\\])*"?|'[^']*'?/g, "").includes("${{")) return problem(QUOTE_EXPRESSION);
  if (code === "TAG_RESOLVE_FAILED") return problem('YAML tags are not supported; quote text that starts with "!"');
  if (code === "BLOCK_AS_IMPLICIT_KEY")
    return problem('not valid YAML: check the indentation, and quote text that holds ": "');
  if (code === "MULTILINE_IMPLICIT_KEY") return problem(`not valid YAML: expected "key: value", not ${quote(line)}`);
  return problem(`not valid YAML: ${message}`);
}

class TreeBuilder {
  private readonly anchors = new Map<string, { value: unknown; size: number }>();
  private readonly offsets = new Map<unknown, Map<string | number, number>>();
  private readonly path: (string | number)[] = [];
  /** No more than the length as JSON of what was built so far, and of the part of it that aliases stand for. */
  private size = 0;
  private aliasedSize = 0;

  document(root: ParsedNode): Written {
    const value = this.build(root);
    const locate = (path: Path): number => {
      let [at, offset] = [value, root.range[0]];
      for (const step of path) {
        const found = this.offsets.get(at)?.get(step);
        if (found === undefined) break;
        [at, offset] = [(at as Record<string, unknown>)[step], found];
      }
      return offset;
    };
    return { value, locate };
  }

  private build(node: ParsedNode | null): unknown {
    if (node === null) return null;
    if (isAlias(node)) return this.alias(node.source, node);
    const before = this.size++;
    const value = isMap(node) ? this.map(node) : isSeq(node) ? this.list(node) : this.scalar(node);
    if (node.anchor) this.anchors.set(node.anchor, { value, size: this.size - before });
    return value;
  }

  private alias(name: string, node: ParsedNode): unknown {
    const anchor = this.anchors.get(name);
    if (!anchor)
      this.fail(`no anchor ${quote(name)} is complete before this alias; quote text that starts with "*"`, node);
    this.size += anchor.size;
    this.aliasedSize += anchor.size;
    if (this.aliasedSize > LIMITS.documentBytes)
      this.fail(`aliases expand to more than ${LIMITS.documentBytes / 1024} KiB`, node);
    return anchor.value;
  }

  private scalar(node: Scalar.Parsed): unknown {
    const text = node.source;
    if (node.tag === "!") this.fail('YAML drops a leading "!"; quote it', node);
    this.size += text.length;
    return node.type === "PLAIN" && !node.tag ? new Unquoted(text) : text;
  }

  private list(node: YAMLSeq.Parsed): unknown[] {
    const list = node.items.map((item, index) => this.child(index, item));
    this.offsets.set(list, new Map(node.items.map((item, index) => [index, (item.range ?? node.range)[0]])));
    return list;
  }

  private map(node: YAMLMap.Parsed): Record<string, unknown> {
    const map: Record<string, unknown> = {};
    const offsets = new Map<string | number, number>();
    const own = new Set<string>();
    for (const pair of node.items) {
      const key = this.key(pair.key);
      if (key === "<<" && isScalar(pair.key) && pair.key.type === "PLAIN") {
        for (const source of [this.build(pair.value)].flat()) this.merge(source, map, offsets, pair.key);
        continue;
      }
      if (own.has(key)) throw new Problem("duplicate key; keep one of the two", [...this.path, key], pair.key.range[0]);
      own.add(key);
      offsets.set(key, pair.key.range[0]);
      setKey(map, key, this.child(key, pair.value));
    }
    this.offsets.set(map, offsets);
    return map;
  }

  /** The map's own keys win, and then the earlier of those merged in. */
  private merge(
    source: unknown,
    map: Record<string, unknown>,
    offsets: Map<string | number, number>,
    node: ParsedNode,
  ): void {
    const entries = Array.isArray(source) ? undefined : this.offsets.get(source);
    if (!entries) this.fail('"<<" takes a map or a list of maps, as in "<<: *defaults"', node);
    for (const [key, offset] of entries) {
      if (offsets.has(key)) continue;
      offsets.set(key, offset);
      setKey(map, String(key), (source as Record<string, unknown>)[key]);
    }
  }

  private key(node: ParsedNode): string {
    const key = this.build(node);
    if (typeof key === "string") return key;
    if (!(key instanceof Unquoted))
      this.fail('a key must be text; an expression is written "${{ item }}", and quoted', node);
    // `- ${{ a ? 1 : 2 }}` is valid YAML, for a map.
    if (key.written.includes("${{")) this.fail(QUOTE_EXPRESSION, node);
    return key.written;
  }

  private child(step: string | number, node: ParsedNode | null): unknown {
    this.path.push(step);
    const value = this.build(node);
    this.path.pop();
    return value;
  }

  private fail(message: string, node: ParsedNode): never {
    throw new Problem(message, this.path, node.range[0]);
  }
}
