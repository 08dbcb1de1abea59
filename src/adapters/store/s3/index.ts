import type { DataStore } from "../../../actors/ports/store.js";
import type { S3StoreConfig } from "../../../spec/config.js";
import { checkedKey, inputMissing, isPlainPath } from "../keys.js";
import { isWithin, type Input, type Layout, layOut, outputUnderFile, POD_STORE_VIEW } from "../layout.js";
import { forEachConcurrently } from "../tree.js";
import { Bucket, type BucketAddress, describeError } from "./bucket.js";
import { collect } from "./collect.js";
import { documentKey } from "./handover.js";
import { withHelpers } from "./pod.js";

export async function openS3(config: S3StoreConfig, helperImage: string): Promise<DataStore> {
  const address = addressOf(config);
  const bucket = new Bucket(address);
  await bucket.hasAnyUnder("").catch((cause: unknown) => {
    const where = `"${config.bucket}" at ${config.endpoint ?? address.region}`;
    const cure = "Check store.s3 and the engine's AWS credentials.";
    throw new Error(`Cannot reach the bucket ${where} (${describeError(cause)}). ${cure}`, { cause });
  });
  const helpers = {
    image: helperImage,
    address: { ...address, endpoint: config.podEndpoint ?? config.endpoint },
    secret: config.podSecret,
  };

  return {
    async write(key, content, file) {
      if (content instanceof Uint8Array) {
        await bucket.put(checkedKey(key), content, file);
        return content.length;
      }
      let size = 0;
      async function* counted(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
        for await (const chunk of chunks) {
          size += chunk.length;
          yield chunk;
        }
      }
      await bucket.put(checkedKey(key), counted(content), file);
      return size;
    },

    makeDirectory: (key) => bucket.put(`${checkedKey(key)}/`, new Uint8Array()),

    async read(key) {
      return (await bucket.get(checkedKey(key)))?.body;
    },

    async remove(keys) {
      for (const key of keys.map(checkedKey)) {
        await forEachConcurrently(bucket.list(`${key}/`), (rest) => bucket.delete(`${key}/${rest}`));
        await bucket.delete(key);
        await bucket.abortUploadsUnder(`${key}/`);
      }
    },

    has: async (key) =>
      isPlainPath(key) && bucket.fits(`${key}/`) && ((await bucket.has(key)) || bucket.hasAnyUnder(`${key}/`)),

    view: () => POD_STORE_VIEW,

    async stage(pod, place, plan) {
      const layout = layOut(place, plan);
      const staged = withHelpers(pod, place, plan, layout, helpers);
      await Promise.all([
        forEachConcurrently(layout.inputs, (input) => checkInput(bucket, input, layout)),
        ...layout.given.map(({ path, content }) => bucket.put(documentKey(place.attempt, path), content)),
      ]);
      return staged;
    },

    collect: (place, plan, pod) => collect(bucket, place, plan, pod),
  };
}

async function checkInput(bucket: Bucket, { key, path }: Input, { directories }: Layout): Promise<void> {
  if (bucket.fits(key) && (await bucket.has(key))) {
    if (directories.some((directory) => isWithin(directory, path))) throw outputUnderFile(path);
  } else if (!bucket.fits(`${key}/`) || !(await bucket.hasAnyUnder(`${key}/`))) throw inputMissing(key);
}

function addressOf({ bucket, prefix = "", region, endpoint }: S3StoreConfig): BucketAddress {
  const names = prefix.split("/").filter((name) => name !== "");
  return {
    bucket,
    prefix: names.map((name) => `${name}/`).join(""),
    region: region ?? process.env.AWS_REGION ?? "us-east-1",
    endpoint,
  };
}
