import { expect, test } from "vitest";
import { eachStore } from "../../helpers/database.js";
import { openStore } from "./support.js";

const streak = (firstAt: number) => ({
  ...{ kind: "source" as const, name: "s", cause: "too-large" },
  ...{ failures: 2, firstAt, lastAt: firstAt, reason: `at ${firstAt}` },
});
const success = (succeededAt: number) => ({ kind: "source" as const, name: "s", succeededAt });

eachStore("what health reads", (kind) => {
  test("a probe leaves nothing behind", async () => {
    const { health, db } = await openStore(kind);
    await health.probe(100_000);
    expect(await db.query("select id from holdhook.probes")).toEqual([]);
  });

  test("streaks add up until a later success, whichever is saved first", async () => {
    const { health } = await openStore(kind);
    await health.addStreaks({ streaks: [streak(-300_000)], successes: [success(-400_000)] });
    await health.addStreaks({ streaks: [streak(-200_000)], successes: [] });
    expect((await health.streaks()).streaks).toMatchObject([{ failures: 4, reason: "at -200000" }]);
    await health.addStreaks({ streaks: [], successes: [success(-100_000)] });
    await health.addStreaks({ streaks: [streak(-200_000)], successes: [success(-400_000)] });
    expect((await health.streaks()).streaks).toEqual([]);
  });

  test("failed, abandoned and blocked jobs are found by handler", async () => {
    const { health, history, testing, db, running, release, claim } = await openStore(kind);
    const [a, b] = await running("a", "b");
    await release([a], "pending");
    await testing.advance(600_000);
    await release((await claim()).jobs, "pending");
    const [failing] = await health.failingHandlers();
    expect(failing).toMatchObject({ handler: "h", jobs: 1, worstJob: a.id });
    expect(failing.spanSinceSuccess).toBeGreaterThanOrEqual(600_000);
    const now = await history.now();
    expect(await health.abandonedJobs(now)).toMatchObject([{ handler: "h", jobs: 1 }]);
    await db.query(`insert into holdhook.lanes values (7, ${b.id})`);
    await db.query(`update holdhook.jobs set waits_for = 7 where id = ${a.id}`);
    expect(await health.blockedJobs(now + 1)).toMatchObject([{ handler: "h", jobs: 1, blocker: b.id }]);
  });

  test("a route counts as seen when it was last declared", async () => {
    const { health, history, queue, testing } = await openStore(kind);
    const route = { handler: "h", source: "s", types: "null", laneGroup: "h" };
    const declare = () => queue.declareRoutes({ handlers: [{ name: "h", kind: "handler" }], routes: [route] });
    await declare();
    await testing.advance(600_000);
    const moment = (await history.now()) - 300_000;
    expect(await health.routesSeenAfter(moment)).toEqual([]);
    await declare();
    expect(await health.routesSeenAfter(moment)).toEqual([route]);
  });

  test("pruning's progress, and the arrivals since a task was due", async () => {
    const { health, history, admin, queue, testing, accept } = await openStore(kind);
    await accept("a");
    await testing.advance(600_000);
    await accept("b");
    const now = await history.now();
    await admin.prune("payloads", { now, payloads: now + 1, identities: 0 }, 1);
    const { payloads, identities } = await health.pruningProgress();
    expect(await health.arrivalsWithout("task", 0)).toBe(payloads! - identities!);
    expect(payloads! - identities!).toBeGreaterThanOrEqual(600_000);
    await queue.claimTask("task", 60_000);
    expect(await health.arrivalsWithout("task", 0)).toBe(0);
  });
});
