import type { DataStore } from "../../actors/ports/store.js";
import type { Config } from "../../spec/config.js";
import { openLocalDirectory, openVolumeDirectory } from "./directory/index.js";

export async function openDataStore(
  { directory, s3 }: NonNullable<Config["store"]>,
  { backend, helperImage }: { backend: "local" | "kubernetes"; helperImage?: string },
): Promise<DataStore> {
  if (directory && !s3) {
    if (backend === "local") return openLocalDirectory(directory.path);
    if (directory.volume) return openVolumeDirectory(directory.path, directory.volume);
    throw new Error("Pods cannot reach the store directory. Set store.directory.volume to the volume that holds it.");
  }
  if (s3 && !directory) {
    if (backend === "local") {
      throw new Error("The local backend cannot use an S3 store. Use store.directory, or --backend kubernetes.");
    }
    if (!helperImage) throw new Error("An S3 store needs the image that moves a pod's files. Set helperImage.");
    // The S3 client takes long to load.
    const { openS3 } = await import("./s3/index.js");
    return openS3(s3, helperImage);
  }
  throw new Error("The store needs exactly one of store.directory and store.s3.");
}
