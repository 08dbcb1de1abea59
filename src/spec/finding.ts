/** The result of one of `sortie doctor`'s checks. `unknown` is for what it could not see. */
export interface Finding {
  check: string;
  status: "ok" | "warning" | "problem" | "unknown";
  detail: string;
  /** With every status but `ok`. */
  fix?: string;
}

/** It is `ok` unless `fault` is given. */
export function finding(check: string, detail: string, fault?: false | [Finding["status"], fix: string]): Finding {
  return fault ? { check, status: fault[0], detail, fix: fault[1] } : { check, status: "ok", detail };
}
