import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished, vi } from "vitest";
import { scratch } from "../operations/servers.js";
import { condaProgram, type render } from "../support/chart.js";
import { freePort } from "../support/free-port.js";
import { natsProgram } from "../support/nats.js";

/* The chart's bundled servers as processes. Only their addresses and directories differ from what it renders. */

type Rendered = Awaited<ReturnType<typeof render>>;

function start(program: string, args: string[], cwd: string, env: Record<string, string>) {
  const child = spawn(program, args, { cwd, env, stdio: ["ignore", "ignore", "pipe"] });
  const [exited, said] = [once(child, "exit"), text(child.stderr)];
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  onTestFinished(kill);
  const passes = (port: number, { httpGet }: { httpGet: { path: string } }) =>
    vi.waitUntil(
      async () => {
        if (child.exitCode !== null) throw new Error(`${program} has ended: ${await said}`);
        // As a kubelet's probe, one try has a time limit.
        const signal = AbortSignal.timeout(5000);
        return (await fetch(`http://127.0.0.1:${port}${httpGet.path}`, { signal }).catch(() => undefined))?.ok;
      },
      { timeout: 100_000, interval: 100 },
    );
  return { kill, passes };
}

/** Resolves once every server passes its probes. */
export async function startBundledNats({ find, secret }: Rendered) {
  const { replicas, template } = find("StatefulSet", "sortie-nats").spec;
  const [container] = template.spec.containers;
  const program = await natsProgram();
  const ports = await Promise.all(
    Array.from({ length: replicas }, async () => ({
      4222: await freePort(),
      6222: await freePort(),
      8222: await freePort(),
    })),
  );
  const servers = ports.map((own, index) => {
    const directory = scratch();
    const config = secret("sortie-nats")
      ["nats.conf"]!.replace('"/data"', JSON.stringify(directory))
      .replaceAll(/0\.0\.0\.0:(\d+)/g, (_, port: 4222) => `127.0.0.1:${own[port]}`)
      .replaceAll(
        /sortie-nats-(\d)\.sortie-nats-routes\.sortie\.svc:6222/g,
        (_, at) => `127.0.0.1:${ports[at]![6222]}`,
      );
    writeFileSync(join(directory, "nats.conf"), config);
    const args = container.args.map((arg: string) => arg.replace("/etc/nats", directory));
    return { ...start(program, args, directory, { POD_NAME: `sortie-nats-${index}` }), monitor: own[8222] };
  });
  for (const { passes, monitor } of servers) {
    for (const probe of ["startupProbe", "readinessProbe", "livenessProbe"]) await passes(monitor, container[probe]);
  }
  const addresses = ports.map((own) => `127.0.0.1:${own[4222]}`);
  return { servers, url: secret("sortie").natsUrl!.replace("sortie-nats.sortie.svc:4222", addresses.join(",")) };
}

/** Resolves with its endpoint once its hook has ended and it passes its probe. */
export async function startBundledStore({ find, secret }: Rendered): Promise<string> {
  const [container] = find("StatefulSet", "sortie-store").spec.template.spec.containers;
  const { "identities.json": identities, signingKey } = secret("sortie-store");
  const directory = scratch();
  writeFileSync(join(directory, "identities.json"), identities!);
  mkdirSync(join(directory, "data"));
  symlinkSync(await condaProgram("weed", "seaweedfs"), join(directory, "weed"));
  const env = { PATH: `${directory}:/usr/bin:/bin`, HOME: directory, [container.env[0].name]: signingKey! };

  const ports: Record<string, number> = {};
  for (const part of ["master", "volume", "filer", "s3"]) {
    for (const flag of [`${part}.port`, `${part}.port.grpc`]) ports[flag] = await freePort();
  }
  const moved = (arg: string) =>
    arg
      .replace("=/data", `=${directory}/data`)
      .replace("/etc/store", directory)
      .replace("0.0.0.0", "127.0.0.1")
      .replace(":9333", `:${ports["master.port"]}.${ports["master.port.grpc"]}`);
  const [program, ...args] = [...container.command, ...container.args].map(moved);
  const flags = Object.entries(ports).map(([flag, port]) => `-${flag}=${port}`);
  const server = start(program!, [...args, ...flags], directory, env);

  const [shell, ...script] = container.lifecycle.postStart.exec.command.map(moved);
  const hook = spawn(shell, script, { cwd: directory, env, stdio: "ignore" });
  onTestFinished(() => void hook.kill("SIGKILL"));
  const [[code]] = await Promise.all([once(hook, "exit"), server.passes(ports["s3.port"]!, container.readinessProbe)]);
  if (code !== 0) throw new Error(`The store's hook exited with ${code}`);
  return `http://127.0.0.1:${ports["s3.port"]}`;
}
