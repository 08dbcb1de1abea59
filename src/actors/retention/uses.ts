import { text } from "node:stream/consumers";
import pLimit from "p-limit";
import type { RunId } from "../../spec/summary.js";
import { logOf } from "../run/records.js";
import type { Services } from "../services.js";
import { mayMention, Mentions } from "./units.js";

const READS_AT_ONCE = 8;

export interface InUse {
  units: Set<string>;
  recovered: Set<string>;
}

interface Memo {
  mentions?: Mentions;
  /** It covers the whole log. That of a run which an earlier leader began is read when it is first needed. */
  isWhole: boolean;
}

/** What each live run refers to, noted as its commits pass. */
export class Uses {
  private readonly memos = new WeakMap<object, Memo>();
  private readonly limit = pLimit(READS_AT_ONCE);

  constructor(private readonly services: Pick<Services, "journal" | "values" | "catalog" | "supervisor">) {}

  /** `id` is the run's own `id` object, so that its memo goes when its host does. */
  note(id: RunId, commit: string, isFirst: boolean): void {
    if (isFirst) this.memos.set(id, { isWhole: true });
    if (mayMention(commit)) (this.memoOf(id).mentions ??= new Mentions(id.namespace)).note(commit);
  }

  async of(id: RunId): Promise<Mentions | undefined> {
    const { journal, values } = this.services;
    const memo = this.memoOf(id);
    if (!memo.isWhole) {
      await this.limit(async () => {
        for await (const { body } of journal.read(logOf(id))) this.note(id, body, false);
      });
      memo.isWhole = true;
    }
    const { mentions } = memo;
    while (mentions?.unread.size) {
      await this.limit.map([...mentions.unread], async (key) => {
        const content = await values.find({ key });
        if (content) mentions.note(await text(content));
        mentions.unread.delete(key);
      });
    }
    return mentions;
  }

  /** By the live runs and the definitions of these namespaces. */
  async now(namespaces: Set<string>): Promise<InUse> {
    const { supervisor } = this.services;
    const live = supervisor.entries().filter(({ namespace }) => namespaces.has(namespace));
    const all = await Promise.all([
      ...live.map((entry) => {
        const current = supervisor.peek(entry);
        return this.of((current !== "loading" && current?.run?.id) || entry);
      }),
      ...[...namespaces].map((namespace) => this.ofDefinitions(namespace)),
    ]);
    const union = (pick: keyof InUse): Set<string> => new Set(all.flatMap((each) => [...(each?.[pick] ?? [])]));
    return { units: union("units"), recovered: union("recovered") };
  }

  /** Any version may still be called. */
  private async ofDefinitions(namespace: string): Promise<Mentions> {
    const { catalog, journal } = this.services;
    const mentions = new Mentions(namespace);
    // A definition's log has the same name as its entry in the catalog.
    for await (const { key } of catalog.entries(`definition.${namespace}`)) {
      for await (const { body } of journal.read(key)) mentions.note(body);
    }
    return mentions;
  }

  private memoOf(id: RunId): Memo {
    const memo = this.memos.get(id) ?? { isWhole: false };
    this.memos.set(id, memo);
    return memo;
  }
}
