/** The stand-in kubelet's node, and what each pod on it leaves behind. */
export const NODE = "stand-in";
export const OUTPUTS = JSON.stringify({ rows: 3 });
export const LOG = `${"x".repeat(63)}\n`.repeat(64);
