import { portContracts } from "../support/port-contracts.js";
import { useNats } from "./support.js";

const rig = useNats();

portContracts(() => rig.ports);
