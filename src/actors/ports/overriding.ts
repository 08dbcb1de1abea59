/** A port has only methods. Those that are not replaced stay the original's. */
export function overriding<Port extends object>(port: Port, methods: Partial<Port>): Port {
  const bound = (name: keyof Port): unknown => (port[name] as (() => unknown) | undefined)?.bind(port);
  return new Proxy(port, { get: (_, name) => methods[name as keyof Port] ?? bound(name as keyof Port) });
}
