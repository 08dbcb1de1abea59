import { expect, onTestFinished, test } from "vitest";
import { startBundledNats, startBundledStore } from "../deploy/servers.js";
import { scratch } from "../operations/servers.js";
import { kubectl, render } from "../support/chart.js";
import { BUSYBOX, startCluster } from "../support/cluster.js";
import { eventually, LONG } from "../support/engine.js";
import { freePort } from "../support/free-port.js";
import { buildImage } from "./image.js";

test.runIf(LONG)(
  "the chart's engine pods, on the Dockerfile's image, run a workflow from kubectl through the chart's NATS and store",
  async () => {
    // A cluster of its own, since any other test's engine could take the resource.
    const cluster = await startCluster({ node: true });
    onTestFinished(() => cluster.stop());
    const k = (line: string, input?: object) => kubectl(cluster, line.split(" "), input && JSON.stringify(input));
    await cluster.importImage(await buildImage("local/sortie:1", scratch()));

    const api = new URL(cluster.api.server);
    const env = [
      { name: "KUBERNETES_SERVICE_HOST", value: api.hostname },
      { name: "KUBERNETES_SERVICE_PORT", value: api.port },
    ];
    const rendered = await render({ engine: { env } }, { flags: ["--include-crds"] });
    const [nats, endpoint] = [await startBundledNats(rendered), await startBundledStore(rendered)];

    // This cluster routes no Services, so the pods use the host's network, each with a port of its own.
    const { all, find } = rendered;
    find("Secret", "sortie").data.natsUrl = btoa(nats.url);
    const { data } = find("ConfigMap", "sortie");
    data["config.json"] = data["config.json"].replace("http://sortie-store.sortie.svc:8333", endpoint);
    const { metadata, spec } = find("Deployment", "sortie").spec.template;
    const pods = [];
    for (const name of ["first", "second"]) {
      const moved = JSON.stringify(spec)
        .replaceAll("8080", String(await freePort()))
        .replace("0.0.0.0", "127.0.0.1")
        .replaceAll('"httpGet":{', '"httpGet":{"host":"127.0.0.1",');
      const own = { ...metadata, name, namespace: "sortie" };
      pods.push({ apiVersion: "v1", kind: "Pod", metadata: own, spec: { ...JSON.parse(moved), hostNetwork: true } });
    }
    await k("create namespace sortie");
    const items = [...all.filter(({ kind }) => kind !== "Deployment" && kind !== "StatefulSet"), ...pods];
    await k("create -f -", { apiVersion: "v1", kind: "List", items });
    await k("-n sortie wait pods --all --for=condition=Ready --timeout=5m");

    const task = (script: string, files: object) => ({
      task: {
        pod: { hostNetwork: true, containers: [{ name: "main", image: BUSYBOX, command: ["sh", "-c", script] }] },
        files,
      },
    });
    const nodes = {
      write: task('cd "$SORTIE_FILES"; mkdir -p made/empty; echo 7 > made/seven', { out: { made: "made" } }),
      read: task('cd "$SORTIE_FILES"; ls got/empty && echo "{\\"read\\": $(cat got/seven)}" > "$SORTIE_OUTPUT"', {
        in: { got: "${{ nodes.write.outputs.made }}" },
      }),
    };
    const workflow = { nodes, outputs: { read: "${{ nodes.read.outputs.read }}" } };
    await k("apply -f -", { apiVersion: "sortie.dev/v1", kind: "Workflow", metadata: { name: "w" }, spec: workflow });
    await k("wait workflow/w --for=condition=Finished --timeout=5m");
    expect(JSON.parse(await k("get workflow w -o json")).status).toMatchObject({ outputs: { read: 7 } });

    // The standby takes over from a leader that is stopped as a rolling update stops it.
    const leads = async (pod: string) => (await k(`-n sortie logs ${pod}`)).includes('"leading"');
    const [leader, standby] = (await leads("first")) ? ["first", "second"] : ["second", "first"];
    expect(await k(`-n sortie logs ${leader}`)).not.toMatch(/"level":"(warn|error)"/);
    await k(`-n sortie delete pod ${leader}`);
    await eventually(async () => expect(await leads(standby)).toBe(true));
    expect(await k(`-n sortie exec ${standby} -- sortie list`)).toMatch(/w .*Succeeded/);
  },
  1_200_000,
);
