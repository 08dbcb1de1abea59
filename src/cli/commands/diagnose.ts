import { SortieError } from "../../client/errors.js";
import { reading } from "../../client/refusal.js";
import { FAILURES, WAITS } from "../../client/reasons.js";
import { podVerdict } from "../../plugins/pod/index.js";
import { isJsonObject } from "../../spec/json.js";
import type { Pod } from "../../spec/kubernetes.js";
import { LIMITS } from "../../spec/limits.js";
import { readValue } from "../../spec/read.js";
import { readSource, sourceName } from "../source.js";
import { heading, table } from "../terminal/table.js";
import { show, type Globals } from "./shared.js";

export async function diagnose(file: string, options: Globals & { now?: string }): Promise<void> {
  const text = await readSource(file, LIMITS.fileBytes);
  const value = reading(() => readValue(text, sourceName(file)));
  // kubectl prints a list where it was not given one name.
  const listed = isJsonObject(value) && Array.isArray(value.items) ? value.items : undefined;
  const now = options.now ? Date.parse(options.now) : Date.now();

  const verdicts = (listed ?? [value]).map((pod) => {
    if (!isJsonObject(pod) || (pod.kind ?? "Pod") !== "Pod" || !(isJsonObject(pod.spec) || isJsonObject(pod.status))) {
      throw new SortieError(
        "Invalid",
        `${sourceName(file)} is not a pod. Give it what \`kubectl get pod NAME -o json\` prints.`,
      );
    }
    const { metadata } = pod as unknown as Partial<Pod>;
    return { pod: listed && metadata?.name, ...podVerdict(pod as unknown as Pod, now) };
  });

  show(options, listed ? verdicts : verdicts[0], () =>
    verdicts.flatMap((verdict, position) => {
      const { pod, phase, code, reason, blame, message } = verdict as Record<string, string | undefined>;
      const cause = code ?? reason ?? "";
      const facts = {
        Pod: pod,
        Phase: phase,
        Code: code,
        Reason: reason,
        Blame: blame,
        Message: message,
        Next: (FAILURES.get(cause) ?? WAITS.get(cause))?.next,
      };
      const rows = Object.entries(facts).flatMap(([title, fact]) => (fact ? [[...heading(title), `${fact}`]] : []));
      return [...(position > 0 ? [""] : []), ...table(rows)];
    }),
  );
}
