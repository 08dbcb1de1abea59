import type { Config } from "../../spec/config.js";
import { PermanentError } from "../../spec/failure.js";
import { STORE_VOLUME } from "../../spec/files.js";
import { canonicalJson, isJsonObject, type Json, type JsonObject } from "../../spec/json.js";

/**
 * The store holds every namespace's data. The engine gives a pod its own parts of it, and refuses a resource that
 * asks for the whole. It looks at every depth, since a Job or a custom resource has its pods wherever it likes.
 */
export function checkStoreAccess(resource: unknown, { store, allowStoreAccess }: Config): void {
  const [volume, secret] = [store?.directory?.volume, store?.s3?.podSecret];
  if (allowStoreAccess || (volume ?? secret) === undefined) return;
  for (const [key, value] of fieldsIn(resource as Json)) {
    const what = volume ? takesVolume(key, value, volume) : takesSecret(key, value, secret!);
    if (!what) continue;
    throw new PermanentError(
      "NotAllowed",
      `${what}, which opens other namespaces' data; pass files with files.in, or have allowStoreAccess set in the configuration`,
    );
  }
}

function takesVolume(key: string, value: Json, volume: JsonObject): string | false {
  if (key === "volumeMounts" && Array.isArray(value))
    return value.some((each) => isJsonObject(each) && each.name === STORE_VOLUME) && `it mounts "${STORE_VOLUME}"`;
  const source = Object.hasOwn(volume, key) ? volume[key] : undefined;
  return isJsonObject(source) && isJsonObject(value) && overlaps(source, value) && `its ${key} is the store's volume`;
}

function overlaps(ours: JsonObject, theirs: JsonObject): boolean {
  if (ours.claimName !== undefined) return ours.claimName === theirs.claimName;
  // A server has many names, so only the path tells two exports apart.
  if (typeof ours.path === "string" && typeof theirs.path === "string") {
    const [one, other] = [partsOf(ours.path), partsOf(theirs.path)];
    return other.includes("..") || one.every((part, at) => part === (other[at] ?? part));
  }
  return ours.driver === undefined ? isSame(ours, theirs) : ours.driver === theirs.driver;
}

function isSame(one: JsonObject, other: JsonObject): boolean {
  return canonicalJson({ ...one, readOnly: true }) === canonicalJson({ ...other, readOnly: true });
}

function partsOf(path: string): string[] {
  return path.split("/").filter((part) => part !== "" && part !== ".");
}

function takesSecret(key: string, value: Json, secret: string): string | false {
  // The helper containers have the secret in their environment, which /proc shows.
  if (key === "shareProcessNamespace" || key === "hostPID") return value === true && `${key} shows it the store's keys`;
  const names = /secret/i.test(key) ? [value].flat().map((each) => (isJsonObject(each) ? each.name : each)) : [];
  return names.includes(secret) && `it names the store's Secret "${secret}"`;
}

function* fieldsIn(value: Json): Generator<[string, Json]> {
  if (typeof value !== "object" || value === null) return;
  for (const [key, inner] of Object.entries(value) as [string, Json][]) {
    yield [key, inner];
    yield* fieldsIn(inner);
  }
}
