export interface Capacity {
  /** What room the log has left is for the work that is already accepted. */
  readonly isFull: boolean;
}
