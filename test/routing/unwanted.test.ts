import { testKit } from "holdhook/testing";
import { expect, test } from "vitest";
import { appOn } from "../helpers/app.js";
import { eachStore } from "../helpers/database.js";
import { until } from "../helpers/until.js";
import { emptyDatabase, version } from "./support.js";

const NARROW = { types: ["invoice.paid"] };
const WIDE = { types: ["invoice.paid", "charge.*"] };
const charge = (id: string, type = "charge.failed") => ({ id, subject: id, type });

eachStore("a job that this version of its handler does not take", (kind) => {
  test("waits however long it takes, at no cost, shows in health, and runs once a version takes it", async () => {
    const db = await emptyDatabase(kind);
    const old = version(db, NARROW);
    await version(db, WIDE).accept(charge("a"), "b");
    await old.hooks.drain();
    expect(await old.problems()).toEqual([]);
    for (const time of ["10m", "60d"]) {
      await testKit(old.hooks).advance(time);
      await version(db, NARROW).hooks.drain();
      expect(await old.jobs()).toMatchObject([{ state: "pending", attempts: 0 }, ...(time === "10m" ? [{}] : [])]);
      expect(await old.problems()).toEqual(["unwanted"]);
    }
    expect(await old.attempts()).toEqual([]);
    await version(db, WIDE).hooks.drain();
    expect([await old.ledger(), await old.problems()]).toEqual([["a", "b"], []]);
  });

  test("is not claimed again by the worker that left it, and is taken up by one that is running", async () => {
    const db = await emptyDatabase(kind);
    const store = db.newStore();
    const { claim } = store.queue;
    let claimed = 0;
    store.queue.claim = async (request) => {
      const result = await claim(request);
      claimed += result.jobs.length;
      return result;
    };
    const [old, wide] = [version(db, { ...NARROW, app: { store } }), version(db, WIDE)];
    await wide.accept(charge("a"));
    for (const _ of [1, 2, 3]) await old.hooks.drain();
    expect(claimed).toBe(1);

    await wide.hooks.start();
    await until(async () => (await old.ledger()).length === 1);
  });

  test("is only late for a version that takes it, whose health does not offer to discard it", async () => {
    const db = await emptyDatabase(kind);
    const [old, wide] = [version(db, NARROW), version(db, WIDE)];
    await wide.accept(charge("a"));
    await testKit(old.hooks).advance("10m");
    await old.hooks.drain();
    expect(await old.problems()).toEqual(["unwanted"]);
    expect((await wide.hooks.health()).problems).toEqual([
      {
        code: "lag",
        about: "credit",
        message: expect.stringMatching(/due for 10m.*finish the deploy, or start one\.$/),
      },
    ]);
    await wide.hooks.drain();
    expect([await wide.ledger(), await wide.problems()]).toEqual([["a"], []]);
  });

  test("is only late for every version while one that takes it has just been seen", async () => {
    const db = await emptyDatabase(kind);
    const old = version(db, NARROW);
    await version(db, WIDE).accept(charge("a"));
    await testKit(old.hooks).advance("10m");
    await old.hooks.drain();
    await version(db, { ...WIDE, source: "live", sourceWas: "stripe", handler: "book", formerly: "credit" }).accept(
      "b",
    );
    expect(await old.problems()).toEqual(["lag"]);
    await testKit(old.hooks).advance("10m");
    await old.hooks.drain();
    expect(await old.problems()).toEqual(["unwanted"]);
  });

  test("is given up by the command that health names, and by nothing else", async () => {
    const db = await emptyDatabase(kind);
    const old = version(db, { ...NARROW, app: { health: { maxLag: 0 } } });
    await version(db, WIDE).accept(charge("a"), charge("b", "charge.it's; odd"));
    await old.hooks.drain();
    expect((await old.hooks.health()).problems.map(({ message }) => message.split("`")[1]).sort()).toEqual([
      "holdhook discard --handler credit --source stripe --type 'charge.it'\\''s; odd'",
      "holdhook discard --handler credit --source stripe --type charge.failed",
    ]);
    await old.run({ kind: "replay", filter: { id: "a" } });
    await old.hooks.drain();
    await old.run({ kind: "discard", filter: { handler: "credit", source: "stripe", type: "charge.it's; odd" } });
    expect(await old.jobs()).toMatchObject([{ state: "pending" }, { state: "discarded" }]);
  });

  test("also waits when the name has gone to a destination", async () => {
    const db = await emptyDatabase(kind);
    await version(db).accept("a");
    const { hooks, ledger } = appOn(db);
    hooks.destination("credit", () => {});
    await hooks.drain();
    await version(db).hooks.drain();
    expect(await ledger()).toEqual(["a"]);
  });

  test("does not fail an inline delivery", async () => {
    const db = await emptyDatabase(kind);
    const wide = version(db, WIDE);
    await wide.hooks.drain();
    await version(db, { ...NARROW, app: { mode: "inline" } }).accept(charge("a"));
    await wide.hooks.drain();
    expect(await wide.ledger()).toEqual(["a"]);
  });
});
