import type { ReactNode } from "react";
import { Statechart, useCharts } from "./chart/statechart.js";
import { useTitle } from "./session.js";
import { Card, chosenOf, Prose, Tabs } from "./ui/blocks.js";

export function Machines({ id }: { id: string | undefined }): ReactNode {
  const names = useCharts()?.map((chart) => chart.id);
  const chosen = names && chosenOf(names, id);
  useTitle("Machines");
  return (
    <main className="stack">
      <h1>Machines</h1>
      <p className="soft">
        <Prose text="Each execution is one of these statecharts, drawn from the definitions that the engine runs. `sortie chart` prints them as Mermaid." />
      </p>
      {chosen && (
        <Card title={<Tabs names={names} chosen={chosen} choose={(name) => (location.hash = `#/machines/${name}`)} />}>
          <Statechart machine={chosen} />
        </Card>
      )}
    </main>
  );
}
