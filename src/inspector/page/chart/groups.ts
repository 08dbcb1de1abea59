// Three states that each lead to the same three cannot be drawn without crossings, and a frame around them can.
import type { Chart, ChartState } from "../../chart.js";

export interface Node {
  id: string;
  name: string;
  /** A `group` is no state. It frames states that have transitions in common, which are then drawn once. */
  kind: "leaf" | "compound" | "group" | "any";
  initial: boolean;
  children: Node[];
}

/** One label of one line. */
export interface Arrow {
  from: string;
  to: string;
  label: string;
  /** The states whose transitions it stands for. */
  sources: string[];
}

/** A frame must spare at least this many lines. */
const LEAST_SAVING = 4;

/** Leaves out the transitions that lead back to their own state. */
export function grouped(chart: Chart): { nodes: Node[]; arrows: Arrow[] } {
  const arrows = new Set(
    chart.edges.flatMap(({ from, to, labels }) => labels.map((label) => ({ from, to, label, sources: [from] }))),
  );

  /** For each label and target, the arrows of all the members. A target that is a member need not have one. */
  const sharedBy = (members: Node[], isInward: boolean): Arrow[][] => {
    const own = [...arrows].filter(({ from, to }) => from !== to && members.some(({ id }) => id === from));
    const sets = new Map(
      own.map(({ to, label }) => [`${to} ${label}`, own.filter((each) => each.to === to && each.label === label)]),
    );
    const needed = isInward ? Math.max(members.length - 1, 3) : members.length;
    return [...sets.values()].filter(
      (set) => set.length === needed && members.some(({ id }) => id === set[0]!.to) === isInward,
    );
  };
  const merge = (sets: Arrow[][], from: string): void => {
    for (const set of sets) {
      for (const arrow of set) arrows.delete(arrow);
      arrows.add({ ...set[0]!, from, sources: set.map((arrow) => arrow.from) });
    }
  };
  const savingOf = (members: Node[]): number =>
    [...new Map(sharedBy(members, false).map((set) => [set[0]!.to, set.length - 1])).values()].reduce(
      (sum, each) => sum + each,
      0,
    );

  /** The longest row of neighbours that is worth it, and then those beside it and, one frame deep, within it. */
  const group = (siblings: Node[], isFramed = false): Node[] => {
    for (let length = siblings.length; length > 1; length--) {
      for (let first = 0; first + length <= siblings.length; first++) {
        const members = siblings.slice(first, first + length);
        if (savingOf(members) < LEAST_SAVING) continue;
        const id = members.map((member) => member.id).join("|");
        merge(sharedBy(members, false), id);
        const frame: Node = {
          id,
          name: "",
          kind: "group",
          initial: false,
          children: isFramed ? members : group(members, true),
        };
        merge(sharedBy(frame.children, true), id);
        return [
          ...group(siblings.slice(0, first), isFramed),
          frame,
          ...group(siblings.slice(first + length), isFramed),
        ];
      }
    }
    return siblings;
  };
  const nodeOf = ({ id, name, initial, states }: ChartState): Node => ({
    id,
    name,
    initial,
    kind: states.length > 0 ? "compound" : "leaf",
    children: group(states.map(nodeOf)),
  });

  const nodes = group(chart.states.map(nodeOf));
  return { nodes, arrows: [...arrows].filter(({ from, to }) => from !== to) };
}
