import { readFileSync } from "node:fs";
import { Argument, Command, Option } from "commander";
import { checkName } from "../client/names.js";
import type { ClientFlags } from "./commands/shared.js";
import { EXIT } from "./failure.js";
import { assignments, integer, labels, phases, time } from "./values.js";

/** Takes the command's arguments and then its options, and gives the exit code. */
type Handler = (...args: never[]) => Promise<number | void>;
type Load = (flags: ClientFlags) => Promise<Handler>;

const FOOTER = `
Get started:
  sortie run task.yaml    Run a task, on a temporary engine if none is up
  sortie up               Keep an engine running, in the foreground

Exit codes: 0 succeeded, 1 failed or aborted, 2 bad input, 3 engine unreachable.`;

/** It prints nothing itself: help goes to `onText`, and a mistake is thrown. */
export function defineProgram(onExit: (code: number) => void, onText: (text: string) => void): Command {
  const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8")) as {
    version: string;
  };
  const program = new Command("sortie")
    .description("Runs tasks, arrays and workflows on Kubernetes, or as processes on this machine.")
    .option("-n, --namespace <name>", "(default: a document's own, or default)")
    .option("--json", "print exactly one JSON value on stdout")
    .option("--nats <url>", "the engine's NATS server (env: SORTIE_NATS_URL)")
    .option("--nats-creds <file>", "its .creds file or nkey seed (env: SORTIE_NATS_CREDS)")
    .option("--nats-ca <file>", "its certificate's authority (env: SORTIE_NATS_CA)")
    .option("--nats-cert <file>", "a client certificate for it (env: SORTIE_NATS_CERT)")
    .option("--nats-key <file>", "that certificate's key (env: SORTIE_NATS_KEY)")
    .option("--state-dir <dir>", "where sortie up keeps state (env: SORTIE_STATE_DIR)")
    .version(version)
    .addHelpText("after", FOOTER)
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (each) => each.name() })
    .configureOutput({ writeOut: onText, writeErr: () => {} })
    .exitOverride();

  /** A command's code loads only when it runs, so that none pays for another's libraries. */
  const define = (usage: string, summary: string, load: Load, examples: string[]): Command => {
    const command = program.command(usage).description(summary);
    const [first] = command.registeredArguments;
    if (first?.name() === "run") first.argParser((name) => checkName("run", name));
    return command
      .addHelpText("after", `\nExamples:\n${examples.map((each) => `  ${each}`).join("\n")}`)
      .action(async () => {
        const flags = command.optsWithGlobals();
        const handler = await load(flags);
        onExit((await handler(...([...command.processedArgs, flags] as never[]))) ?? EXIT.ok);
      });
  };
  const index = (): Option => new Option("--index <n>", "one shard of an array").argParser(integer(0));
  const node = (): Option => new Option("--node <path>", "one node of a workflow, such as train or train/fit");
  const label = (): Option =>
    new Option("-l, --label <key=value>", "runs with these labels; repeat it or use commas").argParser(labels);
  const input = (): Option =>
    new Option("-i, --input <key=value>", "give an input its value; repeat it for more").argParser(assignments);
  const items = (): Option => new Option("--items <file>", "the array's items: a JSON list, or one on each line");
  const detach = (): Option =>
    new Option("-d, --detach", "print the run's name once it is accepted, and leave it going");
  const engine = (command: Command): Command =>
    command
      .addOption(new Option("--backend <name>", "where tasks run (default: local)").choices(["local", "kubernetes"]))
      .option("--kubeconfig <file>", "the cluster to use; it implies --backend kubernetes")
      .option("--config <file>", "defaults, pools, the data store and plugins")
      .option("--port <n>", "the HTTP port (default: a free one)", integer(0, 65535))
      .addOption(
        new Option("--allow-host <names>", "host names of the HTTP server beside localhost, with commas")
          .env("SORTIE_HTTP_HOSTS")
          .argParser((names) => names.split(",").map((name) => name.trim())),
      );

  program.commandsGroup("Run:");
  define(
    "run [file]",
    "Submit a document, and follow it to its result",
    async ({ nats, stateDir, detach }) => {
      if (!detach) await (await import("../client/locate.js")).expectTemporary({ natsUrl: nats, stateDir });
      return (await import("./commands/run.js")).run;
    },
    [
      "sortie run task.yaml --input rate=0.1",
      "sortie run resize.yaml --items photos.txt",
      "sortie run --ref nightly@3 --input day=2027-01-31",
      "sortie wait $(sortie run --detach task.yaml)",
      "cat task.yaml | sortie run - --json",
      "sortie run flyte-package.tgz --workflow flows.basics.chain --input x=5",
    ],
  )
    .addOption(
      new Option("--workflow <name>", "in a flytekit package: the workflow or launch plan to run").conflicts("ref"),
    )
    .addOption(input())
    .addOption(items())
    .addOption(new Option("--ref <name[@version]>", "run a stored definition, in place of a file").conflicts("items"))
    .addOption(detach());
  define(
    "recover <run>",
    "Run again only what did not succeed, as a new run",
    async () => (await import("./commands/run.js")).recover,
    [
      "sortie recover train --dry-run",
      "sortie recover train --set resources.limits.memory=16Gi --set 'command[1]=v2.py'",
      "sortie recover release --set nodes.train.task.image=trainer:2 --set inputs.epochs=5",
    ],
  )
    .option("--set <path=value>", "change a field of spec; repeat it for more", assignments)
    .option("--dry-run", "only say what would be kept and what would run")
    .addOption(detach());
  define(
    "register <package>",
    "Store a flytekit package's launch plans as Definitions",
    async () => (await import("./commands/flyte.js")).register,
    ["sortie register flyte-package.tgz", "sortie run --ref flows-basics-chain --input x=5"],
  ).option("--workflow <name>", "only this workflow or launch plan");
  define("wait <run>", "Follow a run to its result", async () => (await import("./commands/wait.js")).wait, [
    "sortie wait train --json",
  ]);
  define(
    "validate <file>",
    "Check a document without running it",
    async () => (await import("./commands/validate.js")).validate,
    ["sortie validate task.yaml"],
  )
    .addOption(input())
    .addOption(items());

  const look = () => import("./commands/look.js");
  const fetch = () => import("./commands/fetch.js");
  program.commandsGroup("Look:");
  define("get <run>", "Show a run's summary", async () => (await look()).get, [
    "sortie get train",
    "sortie get resize --index 12 --json",
    "sortie get release --node train",
  ])
    .addOption(node())
    .addOption(index());
  define("list", "List runs: live ones, and then the latest to end", async () => (await look()).list, [
    "sortie list --phase failed --since 2h",
    "sortie list -A -l team=vision",
  ])
    .option("-A, --all-namespaces", "of every namespace")
    .option("--phase <phase>", "Pending, Running, Succeeded, Failed or Aborted; repeat it or use commas", phases)
    .addOption(label())
    .option("--since <time>", "created at or after this time, or this long ago", time)
    .option("--until <time>", "created by this time, or this long ago", time)
    .option("--limit <n>", "at most this many (default: 50 on a terminal, or else all)", integer(1));
  define("why <run>", "Say why a run failed or waits, and what to do", async () => (await look()).why, [
    "sortie why train",
    "sortie why resize --index 12",
    "sortie why release --node train",
  ])
    .addOption(node())
    .addOption(index());
  define("logs <run>", "Print a task's output, also after its pod is gone", async () => (await fetch()).logs, [
    "sortie logs -f train",
    "sortie logs resize --index 12 --attempt 0",
  ])
    .option("-f, --follow", "wait for the container to start, and go on until it ends")
    .option("--attempt <n>", "from 0 (default: the latest)", integer(0))
    .option("-c, --container <name>", "(default: the primary)")
    .addOption(node())
    .addOption(index())
    .addOption(new Option("--raw", "the exact bytes, with control characters left as they are").conflicts("json"));
  define("download <reference>", "Fetch a file that a task gave as an output", async () => (await fetch()).download, [
    'sortie download "$(sortie get train --json | jq -r .outputs.model)" -o model.pt',
  ]).option("-o, --output <file>", "where to put it (default: stdout)");
  const catalog = () => import("./commands/catalog.js");
  define(
    "definitions [name]",
    "List stored definitions, or show one's inputs",
    async () => (await catalog()).definitions,
    ["sortie definitions", "sortie definitions nightly@3 --json"],
  );
  define("cache", "List or evict cached results", async () => (await catalog()).cache, [
    "sortie cache",
    "sortie cache evict --run train",
  ])
    .addArgument(new Argument("[action]", "what to do").choices(["list", "evict"]).default("list"))
    .argument("[keys...]", "the entries to evict")
    .option("--run <name>", "the entries that this run stored")
    .option("--all", "evict all of the namespace's entries");
  define(
    "upload <path>",
    "Store a file or a directory for tasks, and print its reference",
    async () => (await import("./commands/upload.js")).upload,
    ['sortie run train.yaml --input data="$(sortie upload photos/)"'],
  );

  const control = () => import("./commands/control.js");
  program.commandsGroup("Steer:");
  define("abort [run]", "Stop a run, or all runs with some labels", async () => (await control()).abort, [
    "sortie abort train --reason 'wrong data'",
    "sortie abort -l sweep=lr",
  ])
    .addOption(label())
    .option("--force", "stop a workflow's finally nodes too")
    .option("--reason <text>", "kept in the run's summary");
  define("delete <run>", "End a live run, or remove a finished one", async () => (await control()).deleteRun, [
    "sortie delete nightly",
  ]);
  define("signal <run> <node>", "Answer a workflow's gate", async () => (await import("./commands/signal.js")).signal, [
    "sortie signal release approve --approve",
    "sortie signal release approve --reject --reason 'accuracy fell'",
    "sortie signal release tag --value 1.10",
  ])
    .option("--approve", "let an approval through")
    .option("--reject", "fail the gate")
    .option("--value <value>", "read as the type that the gate waits for")
    .option("--reason <text>", "kept with the answer")
    .option("--by <name>", "who answers, which nothing verifies (default: your login)");
  define("pause <run>", "Start nothing more of a run; what is running goes on", async () => (await control()).pause, [
    "sortie pause resize",
  ]);
  define("resume <run>", "Let a paused run go on", async () => (await control()).resume, ["sortie resume resize"]);
  define("scale <run>", "Change a run's parallelism, or a pipeline's replicas", async () => (await control()).scale, [
    "sortie scale resize 500",
  ]).argument("<parallelism>", "the most shards in progress at once", integer(1));
  define(
    "backfill <run>",
    "Run a schedule for its times in a range",
    async () => (await import("./commands/backfill.js")).backfill,
    [
      "sortie backfill nightly --from 2027-01-01 --to 2027-01-31T23:59:59Z --parallelism 4",
      "sortie backfill nightly --from 7d --detach",
      "sortie backfill nightly --cancel",
    ],
  )
    .option("--from <time>", "the first time that counts, or this long ago", time)
    .option("--to <time>", "the last time that counts (default: now)", time)
    .option("--parallelism <n>", "the most runs in progress at once (default: 1)", integer(1))
    .option("-d, --detach", "leave it going, once it has begun")
    .addOption(
      new Option("--cancel", "start no more of the backfill in progress").conflicts(["from", "to", "parallelism"]),
    );
  define(
    "cleanup",
    "Remove what has our labels and belongs to no live run",
    async () => (await import("./commands/cleanup.js")).cleanup,
    [
      "sortie cleanup --dry-run",
      "sortie cleanup --finalizers    # before an uninstall",
      "sortie cleanup --kubeconfig ~/.kube/config --installation 5f0c1e9a2b7d4c38",
    ],
  )
    .option("--dry-run", "only say what would be done")
    .option("--finalizers", "delete nothing, and release our finalizer on everything, live runs too")
    .option("--kubeconfig <file>", "work on this cluster with no engine, so that no run counts as live")
    .option("--installation <id>", "with --kubeconfig: whose resources, as --dry-run shows them");
  define("pools [pool]", "Show token pools, or resize one", async () => (await control()).pools, [
    "sortie pools",
    "sortie pools gpus            # its holders and its queue",
    "sortie pools gpus --size 16",
  ]).option("--size <n>", "resize the pool, until its configured size changes", integer(0));

  program.commandsGroup("Investigate:");
  define(
    "inspect [run|file]",
    "Open the inspector in a browser, on a run or an exported log",
    async () => (await import("./commands/inspect.js")).inspect,
    ["sortie inspect", "sortie inspect train", "sortie inspect train.jsonl     # with no NATS and no cluster"],
  )
    .option("--no-open", "only print the link")
    .option("--read-only", "print a link whose token can only read")
    .option("--port <n>", "serve the page from this command, on this port", integer(0, 65535));
  define("chart", "Print a machine's statechart as Mermaid", async () => (await import("./commands/chart.js")).chart, [
    "sortie chart",
    "sortie chart workflow",
  ]).argument("[machine]", "such as task, array, workflow or gate", "task");
  define("export <run>", "Print a run's log as JSON Lines", async () => (await fetch()).exportLog, [
    "sortie export train > train.jsonl",
  ]);
  define(
    "replay <run|file>",
    "Step through a run's log, with no cluster",
    async () => (await import("./commands/replay.js")).replay,
    ["sortie replay train", "sortie replay train.jsonl --until 4", "sortie replay train.jsonl --verify"],
  )
    .addOption(
      new Option("--until <n>", "stop after record n, and print the state there")
        .argParser(integer(0))
        .conflicts("verify"),
    )
    .option("--verify", "exit 1 if the log is damaged, or replays to other states than it records");
  define(
    "diagnose <file>",
    "Give the verdict on any pod's JSON or YAML",
    async () => (await import("./commands/diagnose.js")).diagnose,
    ["kubectl get pod my-pod -o json | sortie diagnose -"],
  ).option("--now <time>", "judge it as of this time", time);

  program.commandsGroup("Start an engine:");
  engine(
    define("up", "Run NATS and an engine on this machine", async () => (await import("./commands/up.js")).up, [
      "sortie up",
      "sortie up --backend kubernetes --state-dir ~/.sortie-staging --config sortie.yaml",
    ]),
  ).option("--nats-port <n>", "the NATS port (default: the last one, or a free one)", integer(0, 65535));
  engine(
    define(
      "serve",
      "Run one engine replica on your own NATS",
      async () => (await import("./commands/serve.js")).serve,
      ["sortie serve --nats nats://nats:4222 --backend kubernetes --host 0.0.0.0 --port 8080"],
    ),
  ).option("--host <address>", "the address that HTTP listens on", "127.0.0.1");

  define(
    "doctor",
    "Check NATS, Kubernetes and the store, and say what to fix",
    async () => (await import("./commands/doctor.js")).doctor,
    ["sortie doctor", "sortie doctor --nats nats://nats:4222 --nats-monitor http://nats:8222 --config sortie.yaml"],
  )
    .addOption(new Option("--backend <name>", "the engine's").choices(["local", "kubernetes"]))
    .option("--kubeconfig <file>", "the engine's; it implies --backend kubernetes")
    .option("--config <file>", "the engine's")
    .option("--nats-monitor <url>", "a NATS server's monitoring address, for its fsync and space");

  program.commandsGroup("Learn:").helpCommand("help [command]", "Show a command's options and examples");

  return program;
}
