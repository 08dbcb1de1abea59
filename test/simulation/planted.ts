/** Bugs that the simulation has to catch. Each replaces one piece of text, in a temporary copy of the source. */
export const PLANTED: Record<string, [file: string, right: string, wrong: string]> = {
  "acts before the commit": [
    "src/actors/host/run-host.ts",
    "this.inputs = this.takeInputs(this.inputs);\n    this.takeSteps();",
    "this.inputs = this.takeInputs(this.inputs);\nthis.takeSteps();\nfor (const each of this.run.changed) this.jobs.reconcile(each, false);",
  ],
  "writes past the fence": [
    "src/actors/host/run-host.ts",
    "body, this.revision, signal)",
    "body, this.revision && (await journal.last(logOf(this.run.id)).catch(() => this))!.revision, signal)",
  ],
  "acknowledges a message before it is applied": [
    "src/actors/intake/intake.ts",
    "private enqueue(message: InboxMessage, job: Job): void {",
    "private enqueue(message: InboxMessage, job: Job): void {\nmessage.acknowledge();",
  ],
  "applies a command each time that it is delivered": [
    "src/actors/intake/control.ts",
    "origin.sequence <= run.lastMessage ||",
    "",
  ],
  "decides a rejection afresh on a second delivery": [
    "src/actors/intake/intake.ts",
    "if (earlier) return",
    "if (false) return",
  ],
  "releases a token while its pod runs": [
    "src/machines/task/intent.ts",
    "attempt.owesToken && !attempt.active",
    "attempt.owesToken",
  ],
  "trusts the watch to report every deletion": [
    "src/actors/sightings.ts",
    'if (listing?.edge === "end") this.lookForUnlisted(listing);',
    "",
  ],
};
