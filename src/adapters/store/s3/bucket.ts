import { Readable } from "node:stream";
import {
  AbortMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListMultipartUploadsCommand,
  type ListMultipartUploadsOutput,
  ListObjectsV2Command,
  NoSuchKey,
  NotFound,
  PutObjectCommand,
  S3Client,
  S3ServiceException,
} from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";

export interface BucketAddress {
  bucket: string;
  /** Empty, or ending in a slash. */
  prefix: string;
  region: string;
  endpoint?: string;
}

export interface StoredObject {
  body: Readable;
  size: number;
  executable: boolean;
}

export const PART_BYTES = 8 * 1024 * 1024;
const BYTES_IN_FLIGHT = 3 * PART_BYTES;
const MAX_PARTS = 10_000;
const MAX_KEY_BYTES = 1024;

// The client's notice about its own future releases would end up in the engine's log and in tasks' failure messages.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";

/** The part of a bucket that is ours. Credentials come from the usual AWS chain. */
export class Bucket {
  private readonly client: S3Client;

  constructor(private readonly address: BucketAddress) {
    this.client = new S3Client({
      region: address.region,
      endpoint: address.endpoint,
      forcePathStyle: address.endpoint !== undefined,
      followRegionRedirects: true,
      maxAttempts: 5,
      // Not every S3 server takes the newer checksums, and the signature already covers what we send.
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
      requestHandler: { connectionTimeout: 10_000, socketTimeout: 60_000 },
    });
  }

  fits(key: string): boolean {
    return Buffer.byteLength(this.locate(key).Key) <= MAX_KEY_BYTES;
  }

  /** A stream goes up in parts. Its `size` is needed where it may be too large for parts of the usual size. */
  async put(
    key: string,
    content: string | Uint8Array | AsyncIterable<Uint8Array>,
    { size = 0, executable = false } = {},
  ): Promise<void> {
    const params = { ...this.locate(key), Metadata: executable ? { executable: "true" } : undefined };
    if (typeof content === "string" || content instanceof Uint8Array) {
      // The client takes an empty string for a stream.
      await this.client.send(new PutObjectCommand({ ...params, Body: content || new Uint8Array() }));
      return;
    }
    const partSize = Math.max(PART_BYTES, Math.ceil(size / MAX_PARTS));
    const queueSize = Math.ceil(BYTES_IN_FLIGHT / partSize);
    const Body = Readable.from(content, { objectMode: false });
    await new Upload({ client: this.client, params: { ...params, Body }, partSize, queueSize }).done();
  }

  async get(key: string): Promise<StoredObject | undefined> {
    try {
      const { Body, ContentLength = 0, Metadata } = await this.client.send(new GetObjectCommand(this.locate(key)));
      // SeaweedFS answers a GET of a prefix as it would for an empty object. Its HEAD tells them apart.
      if (ContentLength === 0) {
        (Body as Readable).resume();
        if (!(await this.has(key))) return undefined;
      }
      return {
        body: ContentLength === 0 ? Readable.from([]) : (Body as Readable),
        size: ContentLength,
        executable: Metadata?.executable === "true",
      };
    } catch (error) {
      if (error instanceof NoSuchKey) return undefined;
      throw error;
    }
  }

  async has(key: string): Promise<boolean> {
    try {
      await this.client.send(new HeadObjectCommand(this.locate(key)));
      return true;
    } catch (error) {
      if (error instanceof NotFound) return false;
      throw error;
    }
  }

  async hasAnyUnder(prefix: string): Promise<boolean> {
    return !(await this.list(prefix, 1).next()).done;
  }

  /** What follows `prefix` in each key that starts with it. */
  async *list(prefix: string, pageSize?: number): AsyncGenerator<string> {
    const { Bucket, Key: Prefix } = this.locate(prefix);
    let ContinuationToken: string | undefined;
    do {
      // XML cannot carry every character that a file name can.
      const page = await this.client.send(
        new ListObjectsV2Command({ Bucket, Prefix, ContinuationToken, MaxKeys: pageSize, EncodingType: "url" }),
      );
      for (const { Key = "" } of page.Contents ?? []) {
        yield unescaped(decodeURIComponent(Key.replaceAll("+", " ")).slice(Prefix.length));
      }
      ContinuationToken = page.NextContinuationToken;
    } while (ContinuationToken);
  }

  async delete(key: string): Promise<void> {
    await this.client.send(new DeleteObjectCommand(this.locate(key)));
  }

  /** A writer that is killed leaves its parts, which take room and show in no list of objects. */
  async abortUploadsUnder(prefix: string): Promise<void> {
    const { Bucket, Key: Prefix } = this.locate(prefix);
    let page: ListMultipartUploadsOutput = {};
    do {
      const { NextKeyMarker: KeyMarker, NextUploadIdMarker: UploadIdMarker } = page;
      const listing = new ListMultipartUploadsCommand({ Bucket, Prefix, KeyMarker, UploadIdMarker });
      // Where we may not list them, the objects must still count as removed.
      page = (await this.client.send(listing).catch(ignoringStatus(403, 501))) ?? {};
      for (const { Key, UploadId } of page.Uploads ?? [])
        await this.client.send(new AbortMultipartUploadCommand({ Bucket, Key, UploadId })).catch(ignoringStatus(404));
    } while (page.IsTruncated);
  }

  private locate(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.address.bucket, Key: this.address.prefix + escaped(key) };
  }
}

function ignoringStatus(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof S3ServiceException && statuses.includes(error.$metadata.httpStatusCode!))) throw error;
  };
}

/** SeaweedFS takes a backslash for a slash. A key with none, and with nothing like `%5C`, stays as it is. */
function escaped(key: string): string {
  return key.replaceAll(/%(?=(25)*5C)/g, "%25").replaceAll("\\", "%5C");
}

function unescaped(key: string): string {
  return key.replaceAll("%5C", "\\").replaceAll(/%25(?=(25)*5C)/g, "%");
}

/** One line. A refused connection to a name with several addresses has a code and no message. */
export function describeError(error: unknown): string {
  const { message, code, name } = error as NodeJS.ErrnoException;
  return (message || code || name).replace(/\s+/g, " ");
}
