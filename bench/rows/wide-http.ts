import type { Bench } from "../rig/bench.js";
import { httpDoor } from "../rig/doors.js";
import { CONFIG, goWide } from "../rig/features.js";
import type { Figure } from "../rig/report.js";
import { startSortie } from "../rig/sortie.js";

export default async function (bench: Bench): Promise<Figure[]> {
  const sortie = await startSortie(bench, { config: CONFIG });
  return goWide(bench, sortie, "HTTP", httpDoor(sortie));
}
