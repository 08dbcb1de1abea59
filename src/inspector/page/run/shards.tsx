import type { ReactNode } from "react";
import type { Cause } from "../../../spec/summary.js";
import { capitalized, count, lasting, within } from "../format.js";
import { Card } from "../ui/blocks.js";
import { PhaseMark } from "../ui/phase.js";
import type { Stage } from "./stage.js";

const SHOWN_RANGES = 8;

/** What stands out among an array's shards: failures by cause, and the slowest. */
export function Causes({ view: { execution, grid, path }, linkTo }: Stage): ReactNode {
  const [causes, stragglers] = [execution?.causes ?? [], grid?.stragglers ?? []];
  if (causes.length + stragglers.length === 0) return null;
  const slowest = stragglers[0]?.ms ?? 0;
  return (
    <div className="pair">
      {causes.length > 0 && (
        <Card title="Failures by cause">
          <ul className="causes">
            {causes.map((cause) => (
              <li key={`${nameOf(cause)} ${cause.blame}`}>
                <div className="row">
                  <PhaseMark phase="Failed" />
                  <b className="spacer">{nameOf(cause)}</b>
                  <b>{count(cause.count)}</b>
                </div>
                <p className="soft" title={cause.message}>
                  {capitalized(cause.message)}
                </p>
                <Indexes cause={cause} linkOf={(index) => linkTo(within(path, index))} />
              </li>
            ))}
          </ul>
        </Card>
      )}
      {stragglers.length > 0 && (
        <Card title="Stragglers" tools={<span className="soft">median {lasting(grid!.medianMs!)}</span>}>
          <ul className="stragglers">
            {stragglers.map(({ key, ms, running }) => (
              <li key={key}>
                <PhaseMark phase={running ? "Running" : "Succeeded"} />
                <a href={linkTo(within(path, key))}>{grid!.names ? key : `shard ${key}`}</a>
                <span>
                  <i
                    className={running ? "tone-Running" : "tone-Succeeded"}
                    style={{ width: `${(ms / slowest) * 100}%` }}
                  />
                </span>
                <span className="soft">{lasting(ms)}</span>
              </li>
            ))}
          </ul>
        </Card>
      )}
    </div>
  );
}

function Indexes({ cause, linkOf }: { cause: Cause; linkOf: (index: number) => string }): ReactNode {
  const ranges = cause.indexes.slice(0, SHOWN_RANGES);
  const rest = cause.count - ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  return (
    <p className="indexes">
      {ranges.map(([first, last]) => (
        <a key={first} className="tag" href={linkOf(first)}>
          {first === last ? first : `${first}–${last}`}
        </a>
      ))}
      {rest > 0 && <span className="soft">and {count(rest)} more</span>}
    </p>
  );
}

function nameOf({ code, exitCode, memory }: Cause): string {
  if (memory) return `${code} at ${memory}`;
  return exitCode === undefined ? code : `Exit code ${exitCode}`;
}
