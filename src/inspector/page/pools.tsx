import type { ReactNode } from "react";
import type { PoolSummary, TokenShare } from "../../spec/summary.js";
import { useData } from "./api.js";
import { count, plural } from "./format.js";
import { runLink } from "./router.js";
import { useTitle } from "./session.js";
import { Card, Empty, Note, Problem, Prose } from "./ui/blocks.js";

const MOST_SLOTS = 64;
const MOST_ROWS = 50;

export function Pools(): ReactNode {
  const { data: pools, error } = useData<PoolSummary[]>("api/pools", () => 1000);
  useTitle("Pools");
  return (
    <main className="stack">
      <h1>Pools</h1>
      {!error?.isPassing && <Problem error={error} />}
      {pools?.length === 0 && (
        <div className="card">
          <Empty title="No pools are configured">
            <p>
              <Prose text="A pool limits how many tasks hold something scarce. Put `pools: { gpus: { size: 8 } }` in the file that `--config` names, and `pool: gpus` in a task." />
            </p>
          </Empty>
        </div>
      )}
      {pools?.map((pool) => (
        <Pool key={pool.name} pool={pool} />
      ))}
    </main>
  );
}

function Pool({ pool: { name, size, used, holders, queue } }: { pool: PoolSummary }): ReactNode {
  const waiting = queue.reduce((sum, share) => sum + share.tasks, 0);
  const slots = Math.min(Math.max(size, used), MOST_SLOTS);
  const held = Math.ceil((used / Math.max(size, used, 1)) * slots);
  const usage = (
    <>
      <span className="soft">
        {count(used)} of {plural(size, "token")} held{waiting > 0 && `, ${plural(waiting, "task")} waiting`}
      </span>
      <span className="slots" aria-hidden="true">
        {Array.from({ length: slots }, (_, slot) => (
          <i key={slot} className={slot < held ? "held" : undefined} />
        ))}
      </span>
    </>
  );
  return (
    <Card title={name} tools={usage}>
      <div className="halves">
        <Shares heading="Holders" shares={holders} none="Nothing holds a token." />
        <Shares heading="Queue, next first" shares={queue} none="Nothing is waiting." />
      </div>
    </Card>
  );
}

function Shares({ heading, shares, none }: { heading: string; shares: TokenShare[]; none: string }): ReactNode {
  return (
    <div>
      <table className="shares">
        <thead>
          <tr>
            <th>{heading}</th>
            <th>Namespace</th>
            <th>Tasks</th>
            <th>Tokens</th>
          </tr>
        </thead>
        <tbody>
          {shares.slice(0, MOST_ROWS).map(({ namespace, run, tasks, tokens }, position) => (
            <tr key={position}>
              <td>
                <a className="strong" href={runLink({ namespace, name: run })}>
                  {run}
                </a>
              </td>
              <td className="soft">{namespace}</td>
              <td>{count(tasks)}</td>
              <td>{count(tokens)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {shares.length === 0 && <Note>{none}</Note>}
      {shares.length > MOST_ROWS && <Note>And {plural(shares.length - MOST_ROWS, "more run")}.</Note>}
    </div>
  );
}
