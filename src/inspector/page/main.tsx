import { useState, type ReactNode } from "react";
import { createRoot } from "react-dom/client";
import type { Session } from "../api/general.js";
import { keepToken, takeTokenFromAddress, useData, useTrouble } from "./api.js";
import { Machines } from "./machines.js";
import { Pools } from "./pools.js";
import { runLink, usePlace } from "./router.js";
import { RunPage } from "./run/page.js";
import { Runs } from "./runs.js";
import { SessionContext, useSession } from "./session.js";
import { Submit } from "./submit.js";
import { Boundary, Empty, Prose } from "./ui/blocks.js";
import { Icon } from "./ui/icons.js";

const THEME_KEY = "sortie.theme";

function App(): ReactNode {
  const { data: session } = useData<Session>("api/session");
  const trouble = useTrouble();
  const { segments } = usePlace();
  return (
    <SessionContext value={session ?? { role: "viewer" }}>
      <TopBar isKnown={session !== undefined} />
      {trouble?.isPassing && (
        <div className="banner" role="alert">
          <Icon name="unplugged" />
          <b>Disconnected.</b>
          {trouble.code === "Unavailable" ? "No engine answers." : trouble.message} What you see may be out of date.
          Check that Sortie is running; the page reconnects by itself.
        </div>
      )}
      <Boundary key={segments.join("/")}>
        {trouble?.code === "Unauthorized" ? <SignIn /> : session && <Page />}
      </Boundary>
    </SessionContext>
  );
}

function Page(): ReactNode {
  const { file } = useSession();
  const [section = "runs", namespace, name] = usePlace().segments;
  if (section === "machines") return <Machines id={namespace} />;
  if (section === "runs" && namespace && name) return <RunPage run={{ namespace, name }} />;
  if (file) return <RunPage run={file.run} />;
  if (section === "runs") return <Runs />;
  if (section === "pools") return <Pools />;
  if (section === "submit") return <Submit />;
  return (
    <main>
      <Empty title="There is no such page">
        <a className="button" href="#/runs">
          See the runs
        </a>
      </Empty>
    </main>
  );
}

function TopBar({ isKnown }: { isKnown: boolean }): ReactNode {
  const { role, file } = useSession();
  const [section = "runs"] = usePlace().segments;
  const link = (to: string, label: string, href = `#/${to}`): ReactNode => (
    <a href={href} aria-current={section === to ? "page" : undefined}>
      {label}
    </a>
  );
  return (
    <header className="top-bar">
      <a className="brand" href="#/">
        <Icon name="logo" />
        Sortie
      </a>
      {isKnown && (
        <nav aria-label="Sections">
          {file ? link("runs", "Run", runLink(file.run)) : link("runs", "Runs")}
          {!file && link("pools", "Pools")}
          {link("machines", "Machines")}
        </nav>
      )}
      <span className="spacer" />
      {isKnown && role === "viewer" && <span className="tag">{file ? `Offline: ${file.name}` : "Read-only"}</span>}
      <button className="quiet" aria-label="Switch between light and dark" title="Light or dark" onClick={switchTheme}>
        <Icon name="theme" />
      </button>
      {role === "operator" && (
        <a className="button" href="#/submit">
          <Icon name="plus" />
          Submit
        </a>
      )}
    </header>
  );
}

function SignIn(): ReactNode {
  const [token, setToken] = useState("");
  const signIn = (): void => {
    keepToken(token.trim());
    location.reload();
  };
  return (
    <main>
      <Empty title="This page needs a token">
        <p>
          <Prose text="Run `sortie inspect` to open it with one, or paste one here." />
        </p>
        <form className="row" onSubmit={(event) => (event.preventDefault(), signIn())}>
          <input
            type="password"
            aria-label="Token"
            placeholder="Token"
            autoComplete="off"
            required
            value={token}
            onChange={(event) => setToken(event.target.value)}
          />
          <button className="primary">Continue</button>
        </form>
      </Empty>
    </main>
  );
}

function switchTheme(): void {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(THEME_KEY, (dataset.theme = isDark ? "light" : "dark"));
}

takeTokenFromAddress();
document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "";
createRoot(document.getElementById("app")!).render(<App />);
