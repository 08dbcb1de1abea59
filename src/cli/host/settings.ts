import { readState, type Backend } from "../../client/state.js";
import { newToken, writeState } from "./files.js";

/** What a state directory remembers from one start to the next. */
export interface Settings {
  token: string;
  backend?: Backend;
  /** Of the last `sortie up`, so that a temporary engine knows the same pools, plugins and store. */
  configFile?: string;
  natsPort?: number;
  httpPort?: number;
}

const SETTINGS_FILE = "settings.json";

export function readSettings(stateDir: string): Settings {
  return readState<Settings>(stateDir, SETTINGS_FILE) ?? { token: newToken() };
}

export function writeSettings(stateDir: string, settings: Settings): void {
  writeState(stateDir, SETTINGS_FILE, settings);
}
