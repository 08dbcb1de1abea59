/**
 * Kubernetes' expansion of `$(NAME)`. It reads the text once: `$$` becomes `$`, and a reference to an unknown variable
 * stays as it is, with everything up to its `)`.
 */
export function expandVariables(text: string, variables: ReadonlyMap<string, string>): string {
  // No reference can start past the last `)`. Searching there for one would take quadratic time.
  const end = text.lastIndexOf(")") + 1;
  const head = text
    .slice(0, end)
    .replace(/\$\$|\$\(([^)]*)\)/g, (match, name?: string) =>
      name === undefined ? "$" : (variables.get(name) ?? match),
    );
  return head + text.slice(end).replaceAll("$$", "$");
}

/** The names that the expansion would look up. */
export function referencesIn(text: string): string[] {
  const head = text.slice(0, text.lastIndexOf(")") + 1);
  return [...head.matchAll(/\$\$|\$\(([^)]*)\)/g)].flatMap(([, name]) => name ?? []);
}

/** Text that comes out of the expansion unchanged. */
export function escapeVariables(text: string): string {
  return text.replaceAll("$", () => "$$");
}

/**
 * Prepares the author's text to be followed by escaped text. Its references and its `$$` keep their meaning, but a
 * lone `$` is doubled, or it would pair up with what follows or open a reference around it.
 */
export function sealVariables(text: string): string {
  const end = text.lastIndexOf(")") + 1;
  const head = text.slice(0, end).replace(/\$\([^)]*\)|\$\$?/g, (match) => (match === "$" ? "$$" : match));
  return head + text.slice(end).replace(/\$\$?/g, () => "$$");
}
