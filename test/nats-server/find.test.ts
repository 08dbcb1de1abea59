import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findNatsServer } from "../../src/adapters/nats/server/index.js";
import { RELEASE } from "../../src/adapters/nats/server/release.js";

const BUILD = `nats-server-${RELEASE}-${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;

function fakeServer(folder: string, version: string) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "nats-server"), `#!/bin/sh\necho nats-server: ${version}\n`, { mode: 0o755 });
  return join(folder, "nats-server");
}

/** An empty cache, a PATH with only what unpacks an archive, and a mirror on loopback. */
async function machine() {
  const root = mkdtempSync(join(tmpdir(), "sortie-find-"));
  const bin = join(root, "bin");
  mkdirSync(bin);
  for (const tool of ["tar", "gzip"]) {
    symlinkSync(execFileSync("sh", ["-c", `command -v ${tool}`], { encoding: "utf8" }).trim(), join(bin, tool));
  }
  fakeServer(join(root, BUILD), RELEASE);
  const archive = execFileSync("tar", ["-czf", "-", BUILD], { cwd: root });

  const mirror = { checksum: createHash("sha256").update(archive).digest("hex"), fault: "", downloads: 0 };
  const server = createServer(({ url }, response) => {
    if (url === `/${RELEASE}/SHA256SUMS`) return response.end(`0  ${BUILD}.zip\n${mirror.checksum}  ${BUILD}.tar.gz\n`);
    if (url !== `/${RELEASE}/${BUILD}.tar.gz` || mirror.fault === "absent") return response.writeHead(404).end();
    mirror.downloads++;
    if (!mirror.fault) return response.end(archive);
    return response.write(archive.subarray(0, 20), () => mirror.fault === "cut" && response.destroy());
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  vi.stubEnv("SORTIE_NATS_MIRROR", `http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  vi.stubEnv("XDG_CACHE_HOME", join(root, "my caché"));
  vi.stubEnv("PATH", bin);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close().closeAllConnections();
    rmSync(root, { recursive: true, force: true });
  });
  return { root, bin, mirror };
}

test("the first server on PATH that is new enough is used", async () => {
  const { root, mirror } = await machine();
  const programs = ["v2.9.10", "v2.10.0", "v3.0.0"].map((version) => fakeServer(join(root, version), version));
  vi.stubEnv("PATH", programs.map(dirname).join(":"));
  const notify = vi.fn();
  expect(await findNatsServer(notify)).toBe(programs[1]);
  expect(notify).not.toHaveBeenCalled();
  expect(mirror.downloads).toBe(0);
});

test("otherwise the release is fetched once, however many ask, and that is said once", async () => {
  const { root, bin, mirror } = await machine();
  fakeServer(bin, "v2.9.10");
  const notify = vi.fn();
  const [program, ...others] = await Promise.all([1, 2, 3].map(() => findNatsServer(notify)));

  expect([...others, await findNatsServer(notify)]).toEqual([program, program, program]);
  expect(program).toContain(join(root, "my caché"));
  expect(readFileSync(program!, "utf8")).toContain(RELEASE);
  expect(mirror.downloads).toBe(1);
  expect(notify.mock.calls).toEqual([[expect.stringContaining(dirname(program!))]]);
});

test.each([
  [{ checksum: "0".repeat(64) }, "has the checksum"],
  [{ fault: "absent" }, "HTTP 404"],
  [{ fault: "cut" }, ".tar.gz: "],
])("a download with %o says why and what to do, and leaves nothing to be found", async (fault, cause) => {
  const { root, mirror } = await machine();
  Object.assign(mirror, fault);
  const finding = findNatsServer(() => {});
  await expect(finding).rejects.toThrow(cause);
  await expect(finding).rejects.toThrow("put it on PATH");
  expect(readdirSync(join(root, "my caché/sortie", `${process.platform}-${process.arch}`))).toEqual([]);
});

test("a process that is killed in mid-download leaves no obstacle", async () => {
  const { mirror } = await machine();
  mirror.fault = "stall";
  const source = new URL("../../src/adapters/nats/server/index.ts", import.meta.url);
  const script = `import(${JSON.stringify(source)}).then((server) => server.findNatsServer(() => {}))`;
  const child = spawn(process.execPath, ["--import", "tsx", "-e", script]);
  onTestFinished(() => void child.kill("SIGKILL"));
  await vi.waitFor(() => expect(mirror.downloads).toBe(1), { timeout: 30_000 });
  child.kill("SIGKILL");
  await once(child, "exit");

  mirror.fault = "";
  const program = await findNatsServer(() => {});
  expect(readdirSync(dirname(program))).toEqual(["nats-server"]);
});
