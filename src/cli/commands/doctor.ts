import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { checkNats } from "../../adapters/nats/doctor.js";
import { namedServer } from "../../client/locate.js";
import { locate } from "../../client/locate.js";
import { natsFilesOf } from "../../client/nats-files.js";
import { stateDirectory } from "../../client/state.js";
import { finding, type Finding } from "../../spec/finding.js";
import { messageOf } from "../../spec/text.js";
import { openStore, type StoreSettings } from "../engine.js";
import { EXIT } from "../failure.js";
import { readConfigFile } from "../host/replica.js";
import { readSettings } from "../host/settings.js";
import type { Line, Style } from "../terminal/output.js";
import { engineOptions, type EngineFlags } from "./engine-flags.js";
import { show } from "./shared.js";

const STYLES: Record<Finding["status"], Style> = { ok: "green", warning: "yellow", problem: "red", unknown: "dim" };

export async function doctor(flags: EngineFlags & { natsMonitor?: string }): Promise<number> {
  const stateDir = stateDirectory(flags.stateDir);
  const isManaged = !namedServer(flags.nats, flags.stateDir);
  const kept = isManaged ? readSettings(stateDir) : undefined;
  const {
    backend,
    kubeconfig,
    configFile = kept?.configFile,
  } = engineOptions(flags, kept?.backend ?? (process.env.KUBERNETES_SERVICE_HOST ? "kubernetes" : "local"));
  const config = await readConfigFile(configFile);

  const nats = async (): Promise<Finding[]> => {
    const options = { natsUrl: flags.nats, natsFiles: natsFilesOf(flags), stateDir: flags.stateDir };
    const { natsUrl: url, natsFiles: files } = await locate(options, () => undefined);
    return checkNats({ url, files, monitor: flags.natsMonitor, isManaged });
  };
  const kubernetes = async (): Promise<Finding[]> => {
    if (backend === "kubernetes")
      return (await import("../../adapters/kubernetes/doctor.js")).checkKubernetes(kubeconfig, config);
    const fix = "If the engine uses it, give its --kubeconfig and its --config.";
    return isManaged ? [] : [finding("Kubernetes", "not checked", ["unknown", fix])];
  };
  // The default store is in the state directory of the engine's own machine.
  const isStoreKnown = isManaged || config.store !== undefined || backend === "kubernetes";
  const store = async (): Promise<Finding[]> => [
    isStoreKnown
      ? await checkStore({ backend, config, configFile, stateDir })
      : finding("Data store", "not checked", ["unknown", "Give the engine's --config."]),
  ];

  const parts = await Promise.all([
    orProblem(nats(), "NATS", "Check --nats, its credentials and its TLS files, or start `sortie up`."),
    orProblem(kubernetes(), "Kubernetes", "Check the kubeconfig, and the way to its server."),
    orProblem(store(), "Data store", "The engine must be able to write, read, list and delete there."),
  ]);
  const findings = parts.flat();
  show(flags, findings, () => findings.flatMap(linesOf));
  return findings.some(({ status }) => status === "problem") ? EXIT.failed : EXIT.ok;
}

async function checkStore(settings: StoreSettings): Promise<Finding> {
  const store = await openStore(settings);
  if (!store) {
    const detail = "there is none, so tasks have no files, 4 KiB of outputs, and logs only where they fail";
    return finding("Data store", detail, ["warning", "Set `store` in the configuration."]);
  }
  // No namespace has this name.
  const key = `_doctor-${randomUUID()}`;
  await store.write(key, Buffer.from(key));
  const content = await store.read(key);
  const isIntact = content !== undefined && (await text(content)) === key;
  await store.remove([key]);
  if (!isIntact || (await store.has(key))) throw new Error("it does not give back what was last written or removed");
  return finding("Data store", "a file was written, read and removed");
}

function orProblem(checks: Promise<Finding[]>, check: string, fix: string): Promise<Finding[]> {
  return checks.catch((error: unknown) => [finding(check, messageOf(error), ["problem", fix])]);
}

function linesOf({ check, status, detail, fix }: Finding): Line[] {
  const line: Line = [[STYLES[status], status.padEnd(9)], ["bold", check], `: ${detail}`];
  return fix ? [line, `${"".padEnd(9)}${fix}`] : [line];
}
