import { Client } from "./client.js";
import { rethrow } from "./errors.js";
import { locate, type LocateOptions } from "./locate.js";
import { checkName } from "./names.js";
import { Session } from "./session.js";

export interface ConnectOptions extends LocateOptions {
  /** For calls that name none. Default: a document's own, or else `default`. */
  namespace?: string;
}

export async function connect(options: ConnectOptions = {}): Promise<Client> {
  if (options.namespace !== undefined) checkName("namespace", options.namespace);
  const life = new AbortController();
  // The NATS client loads while a temporary engine starts.
  const [location, { connectRemote }] = await Promise.all([
    locate(options, (error) => life.abort(error)),
    import("../adapters/nats/remote.js"),
  ]);
  try {
    return new Client(
      new Session(await connectRemote(location.natsUrl, location.natsFiles), life),
      location,
      options.namespace,
    );
  } catch (error) {
    await location.release();
    return rethrow(error);
  }
}
