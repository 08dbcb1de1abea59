/** How many of the items, which ascend, are at most `limit`. That is also where an item of that number would go. */
export function countUpTo<Item>(items: Item[], limit: number, numberOf: (item: Item) => number = Number): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (numberOf(items[middle]!) <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}
