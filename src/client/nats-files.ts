import type { NatsFiles } from "../actors/ports/remote.js";

export interface NatsFlags {
  natsCreds?: string;
  natsCa?: string;
  natsCert?: string;
  natsKey?: string;
}

export function natsFilesOf({ natsCreds, natsCa, natsCert, natsKey }: NatsFlags): NatsFiles {
  const { env } = process;
  return {
    creds: natsCreds ?? env.SORTIE_NATS_CREDS,
    ca: natsCa ?? env.SORTIE_NATS_CA,
    cert: natsCert ?? env.SORTIE_NATS_CERT,
    key: natsKey ?? env.SORTIE_NATS_KEY,
  };
}
