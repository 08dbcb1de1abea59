import { refOf } from "../support/fake-cluster.js";
import { ROUGH, type Faults, type Replica, type World } from "../support/world.js";
import type { Random } from "../support/world/random.js";

const HANDING_OVER_MS = 1500;

/** Each seed has some of the faults, since one that is always there can hide what another would show. */
export function faultsOf(random: Random): Faults {
  return Object.fromEntries(Object.entries(ROUGH).filter(() => random.chance(0.5)));
}

/** Each of these begins now, and ends by itself. */
export class Misfortunes {
  /** The calls that engines may still make before the next blow falls on the caller. */
  private fuse = Infinity;
  private endsAt = 0;

  constructor(
    private readonly world: World,
    private readonly replicas: number,
  ) {
    this.restaff();
    world.intercept = ({ replica, port, args }, proceed) => {
      const isRoutine = port === "journal" && args[0] === "lease";
      if (!isRoutine && this.fuse-- === 0) this.strike(replica);
      return proceed();
    };
  }

  /** In the middle of some work, where a blow at a random time would mostly find an engine idle. */
  lightFuse() {
    this.fuse = this.world.random.between(0, 25);
  }

  strikeLeader() {
    const { replicas, random } = this.world;
    const alive = replicas.filter(({ isAlive }) => isAlive);
    if (alive.length > 0) this.strike(alive.find(({ api }) => api) ?? random.pick(alive));
  }

  upsetCluster() {
    const { world } = this;
    const { cluster, random } = world;
    if (cluster.pods().length === 0 || random.chance(0.4))
      return cluster[random.pick(["expireWatches", "muteWatches", "breakWatches"] as const)]();
    const pod = random.pick(cluster.pods());
    // One that vanishes before the log has it leaves no trace, and so is created again.
    const isLogged = world.witness.adopted.has(pod.metadata.uid!);
    cluster[isLogged && random.chance(0.5) ? "vanish" : "remove"](refOf(pod));
  }

  /** Resolves once one engine leads, and goes on leading. */
  async end() {
    const { world } = this;
    this.fuse = Infinity;
    for (const replica of world.replicas) {
      replica.thaw();
      replica.reconnect();
    }
    await world.advance(Math.max(0, Math.min(this.endsAt - world.now, 0) + HANDING_OVER_MS));
  }

  private strike(replica: Replica) {
    const { clock, random } = this.world;
    const blow = random.pick(["crash", "crash", "stop", "freeze", "cut off"]);
    if (blow === "crash") replica.crash();
    if (blow === "stop") void replica.engine.stop().then(() => (replica.crash(), this.restaff()));
    if (blow === "freeze") replica.freeze();
    if (blow === "cut off") replica.cutOff();
    const endsAt = clock.now() + random.between(0, blow === "crash" ? 1000 : 6000);
    this.endsAt = Math.max(this.endsAt, endsAt);
    clock.at(endsAt, () => {
      replica.thaw();
      replica.reconnect();
      this.restaff();
    });
  }

  private restaff() {
    const { world } = this;
    while (world.replicas.filter(({ isAlive }) => isAlive).length < this.replicas) world.start();
  }
}
