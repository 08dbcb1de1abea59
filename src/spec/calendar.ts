/** Of a day such as `2030-01-31`. JavaScript would take 31 February for a day in March. */
export function isOnCalendar(day: string): boolean {
  return new Date(day).toJSON()?.startsWith(day) ?? false;
}

/** Of text that ends in an offset from UTC, such as `GMT+05:30`. Any other text stands for UTC. */
export function offsetIn(text: string): { offset: string; ms: number } {
  const [offset = "", sign, hours = 0, minutes = 0, seconds = 0] = /([-+])(\d\d):(\d\d)(?::(\d\d))?$/.exec(text) ?? [];
  return {
    offset,
    ms: (sign === "-" ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)),
  };
}
