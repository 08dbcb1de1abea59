import { existsSync, mkdirSync } from "node:fs";
import { join, relative } from "node:path";
import type { Pod } from "../../src/spec/kubernetes.js";

/**
 * Makes the first container's missing `subPath`s of host directories, as a kubelet does. Gives where a file of that
 * container lies on the host, or nothing for one that is in none of them.
 */
export function mountVolumes({ spec }: Pod): (path: string) => string | undefined {
  const mounts = (spec.containers[0]!.volumeMounts ?? []).flatMap(({ name, mountPath, subPath = "" }) => {
    const host = spec.volumes!.find((volume) => volume.name === name)!.hostPath;
    if (!host) return [];
    const source = join(host.path, subPath);
    if (!existsSync(source)) mkdirSync(source, { recursive: true });
    return { source, mountPath };
  });
  return (path) => {
    const mount = mounts.find(({ mountPath }) => path.startsWith(`${mountPath}/`));
    return mount && join(mount.source, relative(mount.mountPath, path));
  };
}
