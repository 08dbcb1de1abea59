import { expect, test, vi } from "vitest";
import { assign, createMachine } from "xstate";
import { MachineActor } from "../../src/actors/run/actor.js";

function threeBornTogether() {
  const note = vi.fn(({ context, event }) => ({ heard: [...context.heard, event.word.text] }));
  const machine = createMachine({ context: { heard: [] }, on: { said: { actions: assign(note) } } });
  const input = {};
  const actors = Array.from({ length: 3 }, () => new MachineActor(machine, input));
  const tellInTurn = (...words: string[]) =>
    actors.forEach((actor, index) => actor.send({ type: "said", word: { text: words[index] } }));
  return { note, tellInTurn, heard: () => actors.map(({ snapshot }) => snapshot.context.heard.join("")) };
}

test("actors that were born together make one transition for an event that all of them hear", () => {
  const { note, tellInTurn, heard } = threeBornTogether();
  tellInTurn("a", "a", "a");
  tellInTurn("b", "b", "b");
  expect([heard(), note.mock.calls.length]).toEqual([["ab", "ab", "ab"], 2]);
});

test("they part at the first event that differs, and each goes on from its own state", () => {
  const { tellInTurn, heard } = threeBornTogether();
  tellInTurn("a", "a", "x");
  tellInTurn("b", "y", "y");
  tellInTurn("c", "c", "c");
  expect(heard()).toEqual(["abc", "ayc", "xyc"]);
});
