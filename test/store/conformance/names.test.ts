import { expect, test } from "vitest";
import { mapKeyOf } from "../../../src/store/store.js";
import { eachStore } from "../../helpers/database.js";
import { keyOf, openStore } from "./support.js";

const FIRST = { kind: "handler", name: "first", stored: "first", scope: "first", type: "handler" } as const;
const SETTLED = { resembles: [], keySpaces: [], saidNew: false, forgotten: false, merging: false, position: 1 };

eachStore("names", (kind) => {
  test("an alias makes routes stale, and what stands under it is merged once no job of it runs", async () => {
    const { names, queue, history, running, accept, intend, finish } = await openStore(kind);
    const route = { handler: "h", source: "s", types: "null", laneGroup: "h" };
    const { version } = await queue.declareRoutes({ handlers: [{ name: "h", kind: "handler" }], routes: [route] });
    const [job] = await running("a");
    await accept("b");
    await names.update(
      () => [
        { ...FIRST, ...SETTLED },
        { ...FIRST, ...SETTLED, name: "h", merging: true },
      ],
      undefined,
    );
    expect((await names.read()).version).toBeGreaterThan(version);
    expect(await names.merge()).toMatchObject({ status: "waiting" });

    await intend(job);
    const key = keyOf("k");
    await finish([job], { effect: key, mark: { ...key, version: 1, eventSeq: job.eventSeq, refetched: false } });
    while ((await names.merge()).status !== "done");
    expect(await history.keyScopes()).toEqual(["first"]);
    expect([...(await history.usedEffects([keyOf("k", "first")])).keys()]).toEqual([mapKeyOf(keyOf("k", "first"))]);
    expect(await history.findJobs({}, undefined, 10, false)).toMatchObject(Array(2).fill({ handler: "first" }));
    expect((await queue.readRoutes()).routes).toMatchObject([{ handler: "first", laneGroup: "first" }]);

    const merging = async () => (await names.read()).names.some((it) => it.merging);
    expect(await merging()).toBe(false);
    await accept("written under the alias");
    expect(await merging()).toBe(true);
  });

  test("an unwanted job is passed by until its group is woken", async () => {
    const { names, queue, running, claim } = await openStore(kind);
    const [a, b] = await running("a", "b");
    await names.leaveUnwanted([
      { ...a, group: 0, reason: "no" },
      { ...b, group: 7, reason: "no" },
    ]);
    expect([await queue.wakeStalledLanes(), (await claim()).jobs]).toEqual([false, []]);
    expect((await names.unwanted()).map(({ group, handler, source }) => [group, handler, source]).sort()).toEqual([
      [0, "h", "s"],
      [7, "h", "s"],
    ]);
    await names.wakeUnwanted([7]);
    expect((await claim()).jobs).toMatchObject([{ id: b.id, attempt: 1 }]);
  });
});
