import { Component, useLayoutEffect, useRef, useState, type ReactNode, type RefObject } from "react";
import type { ApiError } from "../api.js";
import { capitalized } from "../format.js";
import { Icon } from "./icons.js";

export function Card({
  title,
  tools,
  className = "",
  children,
}: {
  title: ReactNode;
  tools?: ReactNode;
  className?: string;
  children: ReactNode;
}): ReactNode {
  return (
    <section className={`card ${className}`} aria-label={typeof title === "string" ? title : undefined}>
      <header>
        {typeof title === "string" ? <h2>{title}</h2> : title}
        {tools && <div className="row">{tools}</div>}
      </header>
      {children}
    </section>
  );
}

export function Tabs<Name extends string>(props: {
  names: Name[];
  chosen: Name;
  choose: (name: Name) => void;
}): ReactNode {
  return (
    <div className="tabs">
      {props.names.map((name) => (
        <button key={name} type="button" aria-pressed={name === props.chosen} onClick={() => props.choose(name)}>
          {capitalized(name)}
        </button>
      ))}
    </div>
  );
}

/** The name in the address, or else the first. */
export function chosenOf<Name extends string>(names: Name[], wanted: string | undefined): Name {
  return names.find((name) => name === wanted) ?? names[0]!;
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Note({ children }: { children: ReactNode }): ReactNode {
  return <p className="note">{children}</p>;
}

export function Problem({ error }: { error: Pick<ApiError, "message"> | undefined }): ReactNode {
  return (
    error && (
      <p className="problem" role="alert">
        <Icon name="Failed" />
        <span>{capitalized(error.message)}</span>
      </p>
    )
  );
}

/** Text in which backticks mark code. */
export function Prose({ text }: { text: string }): ReactNode {
  return text.split("`").map((part, index) => (index % 2 === 0 ? part : <code key={index}>{part}</code>));
}

/** Leaves out the facts that are absent. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => value !== undefined && value !== false)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function useWidth<Element extends HTMLElement>(): [RefObject<Element | null>, number] {
  const ref = useRef<Element>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(Math.floor(entry!.contentRect.width)));
    observer.observe(ref.current!);
    return () => observer.disconnect();
  }, []);
  return [ref, width];
}

/** A fault in drawing one view leaves the rest of the page working. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <main>
        <Empty title="This view could not be drawn">
          <p>{this.state.error.message}</p>
          <button onClick={() => location.reload()}>Reload</button>
        </Empty>
      </main>
    );
  }
}
