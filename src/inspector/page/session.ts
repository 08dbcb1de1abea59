import { createContext, useContext, useEffect } from "react";
import type { Session } from "../api/general.js";

export const SessionContext = createContext<Session>({ role: "viewer" });

export function useSession(): Session {
  return useContext(SessionContext);
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · Sortie`), [title]);
}
