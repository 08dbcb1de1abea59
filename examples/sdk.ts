// Builds a workflow with types, runs it, and prints its outputs: node examples/sdk.ts
import { cel, connect, stringifyJson, WorkflowBuilder } from "sortie";

const shell = (script: string) => ({ image: "busybox:1.37", command: ["sh", "-c", script] });

const flow = new WorkflowBuilder({ who: { type: "string", default: "world" } });

const count = flow.node(
  "count",
  { task: { ...shell('echo "{\\"letters\\": ${#WHO}}" > "$SORTIE_OUTPUT"'), env: { WHO: flow.inputs.who } } },
  { letters: "int" },
);

const greet = flow.node("greet", {
  when: cel`${count.outputs.letters} > 2`,
  task: { ...shell('echo "$GREETING"'), env: { GREETING: `hello, ${flow.inputs.who}` } },
});

const greeting = flow.build({ outputs: { letters: count.outputs.letters, greeting: greet.phase } });

const sortie = await connect({ temporary: true });
try {
  const run = await sortie.run(greeting.document({ generateName: "greeting-" }), { inputs: { who: "you" } });
  console.log(stringifyJson(run.phase === "Succeeded" ? run.outputs : await sortie.why(run)));
} finally {
  await sortie.close();
}
