import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import { run } from "./version.js";

/** These releases have a nats-server before 2.10, or none. */
const BORROWS_FROM: Record<string, string> = { bullseye: "trixie", bookworm: "trixie" };
const KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";

/** Nothing on any other system, Debian's derivatives included. */
export async function debianCodename(): Promise<string | undefined> {
  const release = await readFile("/etc/os-release", "utf8").catch(() => "");
  return /^ID=debian$/m.test(release) ? /^VERSION_CODENAME=(\w+)$/m.exec(release)?.[1] : undefined;
}

/** Needs no root and leaves the system's apt alone: it asks the machine's own mirror through a private apt state. */
export async function unpackDebianPackage(
  codename: string,
  scratch: string,
  suite = BORROWS_FROM[codename] ?? codename,
): Promise<string> {
  await mkdir(join(scratch, "lists/partial"), { recursive: true });
  await writeFile(
    join(scratch, "sources.list"),
    `deb [signed-by=${KEYRING}] ${await mirror(codename)} ${suite} main\n`,
  );
  // The system's hooks would act on the system's own state.
  const hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"];
  await writeFile(join(scratch, "apt.conf"), hooks.map((hook) => `#clear APT::Update::${hook};\n`).join(""));

  const settings = [
    `Dir::Etc::SourceList=${scratch}/sources.list`,
    "Dir::Etc::SourceParts=-",
    `Dir::State::Lists=${scratch}/lists`,
    `Dir::Cache=${scratch}`,
    `APT::Sandbox::User=${userInfo().username}`,
    "APT::Update::Error-Mode=any",
    "Acquire::Languages=none",
  ];
  const options = ["-qq", "-c", "apt.conf", ...settings.flatMap((setting) => ["-o", setting])];
  for (const step of [["update"], ["download", `nats-server/${suite}`]]) {
    await run("apt-get", [...options, ...step], { cwd: scratch }).catch((error: Error & { stderr?: string }) => {
      throw new Error(`apt-get ${step.join(" ")} failed: ${error.stderr || error.message}`);
    });
  }

  const packages = (await readdir(scratch)).filter((name) => name.endsWith(".deb"));
  await run("dpkg-deb", ["--extract", ...packages, "package"], { cwd: scratch });
  return join(scratch, "package/usr/sbin/nats-server");
}

async function mirror(codename: string): Promise<string> {
  const { stdout } = await run("apt-get", ["update", "--print-uris"]);
  const suites = `${codename}|oldstable|stable|testing|unstable|sid`;
  // Other vendors' repositories use the same suite names, but not this layout.
  const index = new RegExp(`^'(\\S+/debian(?:\\.list)?)/dists/(?:${suites})/main/`, "m");
  const address = index.exec(stdout)?.[1];
  if (!address) throw new Error("apt's sources name no Debian mirror");
  return address;
}
