import { writeFile } from "node:fs/promises";
import { generatedFiles } from "./schema/files.js";

for (const { url, content } of await generatedFiles()) await writeFile(url, content);
