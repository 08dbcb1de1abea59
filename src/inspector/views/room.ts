/** Of one run's history. In a container it takes at most half of the memory, so that a viewer cannot get the engine killed. */
export const MOST_BYTES = Math.min(1800 * 2 ** 20, (process.constrainedMemory() || Infinity) / 2);

/** Of all the other runs together. */
export const MOST_OTHER_BYTES = MOST_BYTES / 4;
