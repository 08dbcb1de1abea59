import { escapeVariables } from "../../../spec/expansion.js";
import type { Place } from "../../../actors/ports/store.js";
import { STORE_VOLUME, type StagePlan } from "../../../spec/files.js";
import type { Container, Pod } from "../../../spec/kubernetes.js";
import { CHECKPOINT } from "../keys.js";
import { type Input, type Layout, pathInPod, pathsOf, POD_CHECKPOINT, POD_WORK } from "../layout.js";
import { absoluteMountPoints, containerOf, type Mount, POD_VIEW, wired } from "../wiring.js";
import type { BucketAddress } from "./bucket.js";
import { AWAIT_HANDLER, type Command, documentKey, type Job, PROGRAM } from "./handover.js";

export interface HelperSettings {
  image: string;
  /** As pods reach it. */
  address: BucketAddress;
  secret?: string;
}

export const COLLECTOR = "sortie-collect";

/** The user of the helper image. */
const HELPER_USER = 65532;
const RESOURCES = { requests: { cpu: "50m", memory: "64Mi" }, limits: { cpu: "1", memory: "384Mi" } };
const WORK_MOUNT: Mount = { name: STORE_VOLUME, mountPath: POD_WORK };

/** The pod with a scratch volume, and with those helpers that the plan needs. */
export function withHelpers(pod: Pod, place: Place, plan: StagePlan, layout: Layout, settings: HelperSettings): Pod {
  const job: Job = { address: settings.address, work: POD_WORK, attempt: place.attempt };
  if (plan.checkpoint) job.checkpoint = { key: `${place.execution}/${CHECKPOINT}`, directory: POD_CHECKPOINT };
  const helper = (command: Command, inputs: Input[] = []): Container => ({
    name: `sortie-${command}`,
    image: settings.image,
    command: ["node", PROGRAM],
    // One argument for each input, since a single one is limited to 128 KiB.
    args: [command, ...[job, ...inputs].map((argument) => escapeVariables(JSON.stringify(argument)))],
    ...(settings.secret !== undefined && { envFrom: [{ secretRef: { name: settings.secret } }] }),
    // Kubernetes allows a plain init container no hook, and `fetch` ends by itself.
    ...(command !== "fetch" && { lifecycle: { preStop: { exec: { command: ["node", PROGRAM, AWAIT_HANDLER] } } } }),
    volumeMounts: [WORK_MOUNT],
    resources: RESOURCES,
    securityContext: securityContext(pod, plan),
    terminationMessagePolicy: "FallbackToLogsOnError",
  });

  const staged = wired(pod, plan, POD_VIEW, {
    source: { name: STORE_VOLUME, emptyDir: {} },
    mounts: mountsFor(layout),
  });
  const { spec } = staged;
  const given = layout.given.map(({ path }) => ({ key: documentKey(place.attempt, path), path }));
  const inputs = [...layout.inputs, ...given];
  if (inputs.length > 0 || plan.checkpoint) {
    spec.initContainers = [
      ...(spec.initContainers ?? []),
      helper("fetch", inputs),
      // The kubelet stops a native sidecar only after the primary has ended, so it sees the primary's last write.
      ...(plan.checkpoint ? [{ ...helper("checkpoint"), restartPolicy: "Always" }] : []),
    ];
  }
  if (layout.outputs.length > 0 || Object.values(plan.documents).some(({ content }) => content === undefined)) {
    // An ordinary container, because a native sidecar would have only the grace period for its upload.
    spec.containers = [...spec.containers, helper("collect")];
  }
  return staged;
}

function mountsFor({ inputs, given, outputs, directories }: Layout): Mount[] {
  const points = absoluteMountPoints(outputs, pathsOf([...inputs, ...given]));
  return [
    WORK_MOUNT,
    // The kubelet creates a missing subPath, open to every user, which spares most pods an init container.
    ...directories.map((subPath, index) => ({ name: STORE_VOLUME, subPath, mountPath: `${POD_WORK}/.mkdir/${index}` })),
    ...points.map((subPath) => ({ name: STORE_VOLUME, subPath, mountPath: pathInPod(subPath) })),
  ];
}

/** The primary's own user where the pod names one, so that the helper can read its private files. Never root. */
function securityContext(pod: Pod, plan: StagePlan): Container["securityContext"] {
  const user = containerOf(pod, plan).securityContext?.runAsUser ?? pod.spec.securityContext?.runAsUser;
  return {
    ...(user !== undefined && { runAsUser: Number(user) || HELPER_USER }),
    runAsNonRoot: true,
    readOnlyRootFilesystem: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"] },
    seccompProfile: { type: "RuntimeDefault" },
  };
}
