import { equals } from "@bufbuild/protobuf";
import { asLiteral } from "../../spec/expressions/template.js";
import type { JsonObject } from "../../spec/json.js";
import { Problem, quote } from "../../spec/problem.js";
import type { NodeTemplate } from "../../spec/workflow/schema.js";
import { NodeSchema, type BranchNode, type Node } from "../idl/core/workflow_pb.js";
import { expression, select, type Scope, type Value } from "./bindings.js";
import { ambiguousVariable, conditionOf } from "./conditions.js";
import { Names, nodeNameOf, NUMBERED_ID } from "./names.js";
import type { Compiled, Site } from "./node.js";

/**
 * A conditional is a workflow with a node for each branch, of which its input `case` picks one. It is where the
 * branches join again, since what waits for a skipped node would be skipped too.
 */
export function compileBranch(
  { ifElse }: BranchNode,
  { inputs: variables }: Node,
  site: Site,
  compile: (node: Node, site: Site) => Compiled,
): Compiled {
  const cases = ifElse?.case ? [ifElse.case, ...ifElse.other] : [];
  const otherwise = ifElse?.default;
  const branches = [
    ...cases.map(({ thenNode }) => thenNode),
    ...(otherwise?.case === "elseNode" ? [otherwise.value] : []),
  ].filter((each) => each !== undefined);
  if (cases.length === 0 || branches.length < cases.length)
    throw new Problem(`the conditional ${quote(site.name)} has a case with nothing to run`);
  refuseLostNodes(branches, site);
  const ambiguous = ambiguousVariable(
    cases.map(({ condition }) => condition),
    variables,
    site.scope,
  );
  if (ambiguous !== undefined)
    throw new Problem(
      `the conditional ${quote(site.name)} reads ${quote(ambiguous)} twice, and flytekit does not package which attribute the second reading means; pass the attributes to a @workflow that holds the conditional`,
    );

  const choice = cases
    .map(({ condition }, at) => `${conditionOf(condition, variables, site.scope)} ? ${at} : `)
    .join("");
  const inputs: JsonObject = { case: expression(`${choice}${cases.length}`) };
  const scope = capturing(site.scope, inputs);
  const names = new Names();
  const nodes: Record<string, NodeTemplate> = {};
  const arms = branches.map((branch, at) => {
    const name = names.claim(nodeNameOf(branch));
    const arm = compile(branch, { ...site, name, scope, names, when: `inputs.case == ${at}` });
    Object.assign(nodes, { [name]: arm.node }, arm.beside);
    return arm;
  });
  if (otherwise?.case === "error")
    nodes[names.claim("fail")] = {
      when: expression(`inputs.case == ${cases.length}`),
      gate: { fail: asLiteral(otherwise.value.message) as string },
    };

  const declared = Object.fromEntries(Object.keys(inputs).map((name) => [name, { default: null }]));
  const outputs: JsonObject = {};
  return {
    node: { workflow: { inputs: declared, nodes, outputs }, inputs },
    upstream: [...branches.flatMap((branch) => branch.upstreamNodeIds), ...arms.flatMap((arm) => arm.upstream ?? [])],
    // A conditional has no interface, so its outputs are those that something reads.
    output(output) {
      const values = arms.map((arm) => arm.output(output));
      outputs[output] = expression(
        values
          .map(({ cel }, at) => (at < arms.length - 1 ? `inputs.case == ${at} ? dyn(${cel}) : ` : `dyn(${cel})`))
          .join(""),
      );
      for (const name of Object.keys(inputs)) declared[name] = { default: null };
      return { cel: select(`${select("nodes", site.name)}.outputs`, output), type: values[0]!.type };
    },
  };
}

/** A branch reads the enclosing workflow's inputs and nodes, which become inputs of the conditional. */
function capturing(outer: Scope, inputs: JsonObject): Scope {
  const names = new Names();
  names.claim("case");
  const captured = new Map<string, Value>();
  return {
    ...outer,
    resolve(nodeId, variable) {
      const { cel, type } = outer.resolve(nodeId, variable);
      if (!captured.has(cel)) {
        const name = names.claim(variable);
        inputs[name] = expression(cel);
        captured.set(cel, { cel: select("inputs", name), type });
      }
      return captured.get(cel)!;
    },
  };
}

/**
 * Of `.then(second(first()))`, flytekit keeps only `second`, which then reads whichever outer node has the id that
 * `first` had. A gap in the branches' own numbering gives that away.
 */
function refuseLostNodes(branches: Node[], { name, scope }: Site): void {
  const numberOf = (id: string): number => Number(NUMBERED_ID.exec(id)?.[2] ?? NaN);
  const own = branches.filter(
    (branch) => !equals(NodeSchema, branch, scope.nodeOf(branch.id) ?? { ...branch, id: "" }),
  );
  const last = Math.max(...own.map(({ id }) => numberOf(id) || 0));
  if (last < branches.length) return;
  const isLost = (id: string): boolean => numberOf(id) < last && !branches.some((branch) => branch.id === id);
  if (own.some((branch) => branch.upstreamNodeIds.some(isLost)))
    throw new Problem(
      `a branch of the conditional ${quote(name)} calls several tasks, and flytekit packages only the last; put them in a @workflow`,
    );
}
