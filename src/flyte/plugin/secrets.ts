import { createHash } from "node:crypto";
import type { Container, PodSpec } from "../../spec/kubernetes.js";
import type { SecretRequest } from "../settings.js";

/** Where flytekit looks by default differs between its versions, so it is told. */
const DIRECTORY = "/etc/flyte/secrets";
const PREFIX = "_FSEC_";

export type SecretParts = Required<Pick<Container, "env" | "volumeMounts"> & Pick<PodSpec, "volumes">>;

/** A request's group is a Secret of the run's namespace. Only the kubelet ever reads its values. */
export function secretParts(requests: SecretRequest[]): SecretParts {
  const env: SecretParts["env"] = [
    { name: "FLYTE_SECRETS_DEFAULT_DIR", value: DIRECTORY },
    { name: "FLYTE_SECRETS_FILE_PREFIX", value: "" },
    { name: "FLYTE_SECRETS_ENV_PREFIX", value: PREFIX },
  ];
  const groups = new Map<string, Map<string, string>>();
  for (const { group, key, version, asFile, variable } of requests) {
    const names = version === undefined ? [key] : [version, key];
    if (asFile) {
      const path = names.join("/").toLowerCase();
      groups.getOrInsert(group, new Map()).set(path, key);
      if (variable) env.push({ name: variable, value: `${DIRECTORY}/${group.toLowerCase()}/${path}` });
    } else {
      const valueFrom = { secretKeyRef: { name: group, key } };
      env.push({ name: PREFIX + [group, ...names].join("_").toUpperCase(), valueFrom });
      if (variable) env.push({ name: variable, valueFrom });
    }
  }
  const nameOf = (group: string): string =>
    `flyte-secret-${createHash("sha256").update(group).digest("hex").slice(0, 10)}`;
  return {
    env,
    volumeMounts: [...groups.keys()].map((group) => ({
      name: nameOf(group),
      mountPath: `${DIRECTORY}/${group.toLowerCase()}`,
      readOnly: true,
    })),
    volumes: [...groups].map(([group, keys]) => ({
      name: nameOf(group),
      secret: { secretName: group, items: [...keys].map(([path, key]) => ({ key, path })) },
    })),
  };
}
