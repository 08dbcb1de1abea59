/** Resident, as measured on a large array. */
const BYTES_FOR_A_RECORD = 1300;

/** Of one run. In a container it takes at most half of the memory, so that a viewer cannot get the engine killed. */
export const MOST_RECORDS = Math.min(
  1_500_000,
  Math.floor((process.constrainedMemory() || Infinity) / 2 / BYTES_FOR_A_RECORD),
);

/** Of all the other runs together. */
export const MOST_OTHER_RECORDS = MOST_RECORDS / 4;
