/** Small durable texts by key, where the last write stands. A key is DNS labels and hashes, joined by dots. */
export interface Catalog {
  get(key: string): Promise<string | undefined>;

  put(key: string, text: string): Promise<void>;

  delete(key: string): Promise<void>;

  /** The texts whose keys are the prefix and one more part, oldest first. */
  list(prefix: string): AsyncIterable<string>;

  /** The same with their keys. A `*` in the prefix stands for any one part. */
  entries(prefix: string): AsyncIterable<{ key: string; text: string }>;
}
