import { Fragment, type ReactNode } from "react";
import { joinPath } from "../../../client/nodes.js";
import { within } from "../format.js";
import { Prose } from "../ui/blocks.js";
import { PhaseBadge } from "../ui/phase.js";
import { Actions } from "./actions.js";
import type { Stage } from "./stage.js";

const WITHOUT_EXECUTION = {
  Pending: "It has not been admitted yet.",
  Running: "",
  Succeeded: "Its success was kept from the run that this one recovers.",
  Failed: "An expression of its own failed before it could start.",
  Aborted: "Its array ended before it was admitted.",
  Skipped: "It was skipped.",
};

/** A run opens on the answer: its phase, and why. */
export function Heading(stage: Stage): ReactNode {
  const { view, linkTo } = stage;
  const { run, path, phase, why } = view;
  const failure = view.machine === "childRun" ? undefined : view.execution?.failure;
  const culprit = joinPath(failure?.node, failure?.index);
  const keys = path ? path.split("/") : [];
  const names = [run.name, ...keys];
  return (
    <header className="heading">
      <div className="row">
        <h1>
          {names.slice(0, -1).map((name, depth) => (
            <Fragment key={depth}>
              <a href={linkTo(keys.slice(0, depth).join("/"))}>{name}</a>
              <span className="slash"> / </span>
            </Fragment>
          ))}
          {view.isShard && "shard "}
          {names.at(-1)}
        </h1>
        {phase && <PhaseBadge phase={phase} />}
        <span className="spacer" />
        <Actions {...stage} />
      </div>
      <p className="why">
        {why ? <Prose text={why.cause} /> : phase && WITHOUT_EXECUTION[phase]}{" "}
        {culprit && (
          <a href={linkTo(within(path, culprit))}>
            Open {failure!.node === undefined && "shard "}
            {culprit}
          </a>
        )}
      </p>
    </header>
  );
}
