export interface Backlog {
  /** Not yet given to a worker. */
  pending: number;
  /** Given to one, and not acknowledged. */
  unacknowledged: number;
  /** Changes with every delivery, so that work done between two reads shows. */
  delivered: number;
}

/** The users' own JetStream consumers. Reading one never changes it. */
export interface Backlogs {
  /** Nothing where the stream or the consumer does not exist. */
  read(stream: string, consumer: string): Promise<Backlog | undefined>;
}
