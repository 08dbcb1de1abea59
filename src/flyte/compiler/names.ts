import { createHash } from "node:crypto";
import type { Node } from "../idl/core/workflow_pb.js";

const LABEL_CHARACTERS = 63;
const NODE_CHARACTERS = 100;

/** The id that flytekit gives a node that its author did not name. */
export const NUMBERED_ID = /^([a-z]*n)(\d+)$/;

/** Hands out each name once: `add`, then `add-2`. */
export class Names {
  private readonly taken = new Map<string, number>();

  claim(wanted: string): string {
    let name = wanted;
    while (this.taken.has(name)) name = `${wanted}-${this.taken.set(wanted, this.taken.get(wanted)! + 1).get(wanted)}`;
    this.taken.set(name, 1);
    return name;
  }
}

/** A gate's signal, a name that the author gave, or else that of the Python function. */
export function nodeNameOf({ id, metadata, target }: Node): string {
  const gate = target.case === "gateNode" ? target.value.condition : undefined;
  if (gate?.case) return cleaned(gate.case === "sleep" ? "sleep" : gate.value.signalId);
  if (!NUMBERED_ID.test(id) || !metadata?.name) return cleaned(id);
  const plan = target.case === "workflowNode" && target.value.reference.case === "launchplanRef";
  const name = plan ? target.value.reference.value!.name : metadata.name;
  return cleaned(target.case === "branchNode" ? name : lastName(name).replace(/_[0-9a-f]{32}-arraynode$/, ""));
}

export function lastName(dotted: string): string {
  return dotted.slice(dotted.lastIndexOf(".") + 1);
}

function cleaned(name: string): string {
  return name.slice(0, NODE_CHARACTERS).replace(/[/\p{Cc}]|^[@\s]|\s$/gu, "_") || "node";
}

/** `flows.basics.my_chain` is the Definition `flows-basics-my-chain`. */
export function labelOf(name: string, most = LABEL_CHARACTERS): string {
  const label = name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "");
  if (label !== "" && label.length <= most) return label;
  const hash = createHash("sha256").update(name).digest("hex").slice(0, 8);
  return `${label.slice(hash.length + 1 - most)}-${hash}`.replace(/^-/, "");
}
