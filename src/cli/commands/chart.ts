import { SortieError } from "../../client/errors.js";
import { charts, mermaidOf } from "../../inspector/chart.js";
import { quote, suggest } from "../../spec/problem.js";
import { show, type Globals } from "./shared.js";

export async function chart(machine: string, options: Globals): Promise<void> {
  const all = charts();
  const found = all.find(({ id }) => id.toLowerCase() === machine.toLowerCase());
  if (!found) {
    const names = all.map(({ id }) => id);
    throw new SortieError("Invalid", `There is no machine ${quote(machine)}; ${suggest(machine, names)}`);
  }
  show(options, found, () => mermaidOf(found).split("\n"));
}
