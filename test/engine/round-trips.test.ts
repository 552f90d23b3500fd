import { postgres } from "holdhook/postgres";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { PATIENT } from "../attempt/support.js";
import { appOn, createApp, record } from "../helpers/app.js";
import { createDatabase, postgresUrl } from "../helpers/database.js";
import { hasPgBouncer, startPgBouncer } from "../helpers/pgbouncer.js";
import { COUNTED_HANDLERS, countingProxy } from "../helpers/round-trips.js";
import { latch, until } from "../helpers/until.js";
import { inline } from "./support.js";

const INLINE = { ...inline(600_000), environment: "production" };

/** Gives a new instance on a database that one with the same config has used, after which `prepare` has run. */
async function secondInstance([keys, handler], prepare = async (_db) => {}) {
  const db = await createDatabase("postgres");
  const proxy = await countingProxy(db.target);
  onTestFinished(proxy.close);
  const [first, second] = [0, 1].map(() => appOn(db, { ...INLINE, store: postgres(proxy.url) }));
  for (const { hooks } of [first, second]) hooks.handle("work", { source: "stripe", ...keys }, handler);
  expect(await first.deliver({ id: "first" })).toBe(200);
  await first.hooks.stop();
  await prepare(db);
  proxy.take();
  // Timers save counts and renew leases, and would do so within a request on a slow machine.
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const cost = async (id: string) => {
    expect(await second.deliver({ id })).toBe(200);
    const { roundTrips, connections } = proxy.take();
    return { roundTrips, connections };
  };
  return { ...second, cost };
}

describe.skipIf(!postgresUrl)("an inline request on PostgreSQL", () => {
  test.each([
    ["`ctx.commit`, no key", 5, 2],
    ["`once` and `ctx.commit`", 6, 2],
    ["`order` and `ctx.commit`", 6, 2],
    ["`once` and `ctx.call`", 6, 1],
  ])("with %s takes %i round trips, and four more in a new process", async (title, roundTrips, connections) => {
    const { cost, jobs } = await secondInstance(COUNTED_HANDLERS[title]);
    expect(await cost("cold")).toEqual({ roundTrips: roundTrips + 4, connections });
    expect(await cost("warm")).toEqual({ roundTrips, connections: 0 });
    // By now every periodic look is due again.
    const now = performance.now.bind(performance);
    const later = vi.spyOn(performance, "now").mockImplementation(() => now() + 60_000);
    onTestFinished(() => later.mockRestore());
    expect(await cost("later")).toEqual({ roundTrips, connections: 0 });
    expect((await jobs()).map(({ state }) => state)).toEqual(["done", "done", "done", "done"]);
  });

  test("takes no more for jobs that wait for their retry", async () => {
    const { cost } = await secondInstance(COUNTED_HANDLERS["`once` and `ctx.commit`"], (db) =>
      db.query(`insert into holdhook.jobs (event_seq, handler, created_at, run_at)
        values (1, 'work', holdhook.now(), holdhook.now() + 3600000)`),
    );
    expect(await cost("cold")).toEqual({ roundTrips: 10, connections: 2 });
  });

  test("in a new process, runs a job that a jump of the clock has stranded", async () => {
    const { cost, jobs } = await secondInstance(COUNTED_HANDLERS["`ctx.commit`, no key"], (db) =>
      db.query(`insert into holdhook.jobs (event_seq, handler, created_at, run_at, reason)
        values (1, 'work', holdhook.now() + 86400000, holdhook.now() + 86400000, 'It failed.')`),
    );
    await cost("cold");
    expect((await jobs()).map(({ state }) => state)).toEqual(["done", "done", "done"]);
  });

  test("is not held up by a report that has the shared connection", async () => {
    const { hooks, db, deliver, ledger } = await createApp("postgres", INLINE);
    hooks.handle("credit", PATIENT, ({ id }, ctx) => ctx.commit((tx) => record(tx, id)));
    await deliver({ id: "a" });
    const [locked, done] = [latch(), latch()];
    const other = appOn(db, { ...INLINE, store: postgres(db.target) });
    other.hooks.handle("credit", PATIENT, (_, ctx) =>
      ctx.commit(async (tx) => {
        await tx.query("lock holdhook.quarantine");
        locked.open();
        await done.opened;
      }),
    );
    const locking = other.deliver({ id: "lock" });
    await locked.opened;
    const reports = [0, 1, 2, 3].map(() => hooks.operate.quarantine());
    const waiting = "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
    await until(async () => (await db.query(waiting)).length >= 3);
    expect([await deliver({ id: "b" }), await ledger()]).toEqual([200, ["a", "b"]]);
    done.open();
    await Promise.all([locking, ...reports]);
  });

  test.skipIf(!hasPgBouncer)("behind PgBouncer, applies each of many twins' effects once", async () => {
    const { db, ledger } = await createApp("postgres");
    const { hooks, deliver, logs } = appOn(db, { ...INLINE, store: postgres(await startPgBouncer(db.target)) });
    hooks.handle("credit", { ...PATIENT, once: ({ subject }) => subject }, ({ subject }, ctx) =>
      ctx.commit((tx) => record(tx, subject)),
    );
    const events = Array.from({ length: 24 }, (_, index) => ({ id: `evt_${index % 12}`, subject: `in_${index % 3}` }));
    const statuses = await Promise.all(events.map((event) => deliver(event)));
    expect([new Set(statuses), await ledger(), logs]).toEqual([new Set([200]), ["in_0", "in_1", "in_2"], []]);
  });
});

test.skipIf(!postgresUrl)("a health check takes no more round trips after many renames", async () => {
  const db = await createDatabase("postgres");
  const proxy = await countingProxy(db.target);
  onTestFinished(proxy.close);
  const costWith = async (formerNames: number) => {
    const formerly = Array.from({ length: formerNames }, (_, index) => `work-${index}`);
    const deployed = appOn(db);
    deployed.hooks.handle("work", { source: "stripe", formerly }, () => {});
    await deployed.hooks.drain();
    const { hooks } = appOn(db, { store: postgres(proxy.url) });
    await hooks.health();
    proxy.take();
    expect(await hooks.health()).toMatchObject({ ok: true });
    await hooks.stop();
    return proxy.take().roundTrips;
  };
  // The margin is for a slow machine, on which the names are read again during the check.
  expect((await costWith(1)) + 20).toBeGreaterThan(await costWith(50));
});
