import { github, stripe } from "holdhook/providers";
import { expect, test, vi } from "vitest";
import { appOn, record } from "../helpers/app.js";
import { eachStore } from "../helpers/database.js";
import { STRIPE_SECRET } from "../helpers/deliveries.js";
import { until } from "../helpers/until.js";
import { byInvoice, emptyDatabase, version } from "./support.js";

const CASES = {
  handler: {
    renamed: { handler: "book" },
    stated: { formerly: "credit" },
    confirmed: { formerly: [] },
    rename: { kind: "rename", from: "credit", to: "book" },
    confirm: { kind: "confirm", handler: "book" },
    advice: 'give it formerly: "credit", or run `holdhook handlers rename credit book`',
  },
  source: {
    renamed: { source: "live" },
    stated: { sourceWas: "stripe" },
    confirmed: { sourceWas: [] },
    rename: { kind: "rename-source", from: "stripe", to: "live" },
    confirm: { kind: "confirm-source", source: "live" },
    advice: "give it formerly: [], or run `holdhook sources confirm live`",
  },
};

eachStore("a name that may be a rename", (kind) => {
  for (const [what, { renamed, stated, confirmed, rename, confirm, advice }] of Object.entries(CASES)) {
    test.each([
      ["formerly", byInvoice],
      ["the command", undefined],
    ])(`a ${what} is held, and settling it by %s runs each event once`, async (how, once) => {
      const db = await emptyDatabase(kind);
      const [old, app] = [version(db, { once }), version(db, { ...renamed, once })];
      await old.process("before");
      await app.process("before", "both", "only-new", ...(once ? ["same-invoice before"] : []));
      expect(await app.ledger()).toEqual(["before"]);
      const held = (await app.hooks.health()).problems.filter(({ code }) => code === "held");
      expect(held).toMatchObject([{ message: expect.stringContaining(advice) }]);
      await old.process("both");
      await old.accept("pending-in-both", "only-old");
      await app.accept("pending-in-both");

      const settled = how === "formerly" ? version(db, { ...renamed, ...stated, once }) : app;
      if (how !== "formerly") await version(db, { ...renamed, once }).run(rename);
      await settled.hooks.drain();
      const all = ["before", "both", "only-new", "only-old", "pending-in-both"];
      expect(await app.ledger()).toEqual(all);
      for (const it of [old, app]) await it.process(...all);
      await settled.run({ kind: "backfill", handler: renamed.handler ?? "credit" });
      await settled.run({ kind: "replay", filter: { state: "skipped" } });
      await settled.hooks.drain();
      expect([await app.ledger(), await app.problems(), await old.problems()]).toEqual([all, [], []]);
    });

    test(`a ${what} that is confirmed as new runs its held jobs, by the line or by the command`, async () => {
      for (const byLine of [true, false]) {
        const db = await emptyDatabase(kind);
        await version(db).process("a");
        const app = version(db, renamed);
        await app.process("b a");
        expect(await app.ledger()).toEqual(["a"]);
        if (byLine) await version(db, { ...renamed, ...confirmed }).accept("b a");
        else await version(db, renamed).run(confirm);
        await app.hooks.drain();
        expect(await app.ledger()).toEqual(["a", "a"]);
        expect(await app.problems()).not.toContain("held");
      }
    });

    test(`a formerly: [] that stays on a ${what} does not let its rename through`, async () => {
      const ledgers = { rename: ["a", "b"], confirm: ["a", "a", "b"] };
      for (const action of [rename, confirm]) {
        const db = await emptyDatabase(kind);
        await version(db, confirmed).process("a");
        const app = version(db, { ...renamed, ...confirmed });
        await app.process("again a", "b");
        expect(await app.ledger()).toEqual(["a"]);
        expect((await app.hooks.health()).problems).toMatchObject([
          { code: "held", message: expect.stringMatching(/not, run `holdhook \w+ confirm.*had that line too\.$/) },
        ]);
        await version(db, { ...renamed, ...confirmed }).run(action);
        const restarted = version(db, { ...renamed, ...confirmed });
        await restarted.hooks.drain();
        const expected = action === rename ? ledgers.rename : ledgers.confirm;
        expect([await app.ledger(), await restarted.problems()]).toEqual([expected, []]);
      }
    });

    test(`a ${what} that ran as new and is then found to be a rename repeats nothing more`, async () => {
      const db = await emptyDatabase(kind);
      const sent: string[] = [];
      const open = (options) => {
        const { source = "stripe", handler = "credit", formerly } = options;
        const app = version(db, { ...options, handler: null });
        app.hooks.handle(handler, { source, formerly, once: byInvoice, maxAttempts: 1 }, async (event, ctx) => {
          await ctx.call("pay", { onUnknown: "park" }, () => void sent.push(byInvoice(event)));
          if (event.id === "dies") throw new Error("after the call");
        });
        return app;
      };
      await open({}).process("a");
      await open({ ...renamed, ...confirmed }).process("b", "dies c");
      const app = open({ ...renamed, ...stated });
      await app.process("a", "b", "a2 a", "b2 b", "c2 c");
      expect(sent.sort()).toEqual(["a", "b", "c"]);
    });

    test(`doctor finds a renamed ${what} before the deploy, and a worker logs the hold once`, async () => {
      const db = await emptyDatabase(kind);
      await version(db).process("a");
      const namesCheck = async (options) =>
        (await version(db, options).hooks.operate.doctor()).find(({ name }) => name === "names");
      expect(await namesCheck(renamed)).toMatchObject({ status: "fail", message: expect.stringContaining(advice) });
      expect(await namesCheck({ ...renamed, ...stated })).toMatchObject({ status: "ok" });
      const app = version(db, renamed);
      for (const id of ["b", "c"]) await app.process(id);
      expect(app.logs).toMatchObject([{ level: "warn", message: expect.stringContaining(advice) }]);
    });

    test(`after a rollback, the old config settles a held ${what} and runs what it accepted`, async () => {
      const db = await emptyDatabase(kind);
      const old = version(db, { once: undefined, app: { health: { maxLag: 0 } } });
      await old.process("a");
      await version(db, renamed).process("a", "b");
      await old.hooks.drain();
      expect(await old.problems()).not.toContain("unwanted");
      await old.run(rename);
      await old.hooks.drain();
      expect([await old.ledger(), await old.problems()]).toEqual([["a", "b"], []]);
    });

    test(`a misspelt formerly does not let a ${what} through`, async () => {
      const db = await emptyDatabase(kind);
      await version(db).process("a");
      const typo = Object.fromEntries(Object.keys(stated).map((option) => [option, "typo"]));
      const app = version(db, { ...renamed, ...typo });
      await app.process("again a", "b");
      expect([await app.ledger(), await app.problems()]).toEqual([["a"], expect.arrayContaining(["held"])]);
      await version(db, { ...renamed, ...stated }).hooks.drain();
      expect(await app.ledger()).toEqual(["a", "b"]);
    });
  }

  test("a source and its handler that are renamed together are both held, and settled one by one", async () => {
    const db = await emptyDatabase(kind);
    await version(db).process("a");
    const app = version(db, { source: "live", handler: "book" });
    await app.process("a", "again a", "b");
    await app.run(CASES.source.rename);
    await app.hooks.drain();
    expect(await app.ledger()).toEqual(["a"]);
    await app.run(CASES.handler.rename);
    await app.hooks.drain();
    expect([await app.ledger(), await app.problems()]).toEqual([["a", "b"], []]);
  });

  test("a second service confirms its source once, and its running worker goes on", async () => {
    const db = await emptyDatabase(kind);
    await version(db).process("a");
    const second = version(db, { source: "connect", handler: "payout" });
    await second.hooks.start();
    await second.accept("b");
    await version(db).run({ kind: "confirm-source", source: "connect" });
    await until(async () => (await second.ledger()).length === 2);
    expect(await second.problems()).toEqual([]);
  });

  test("nothing is held for an added handler, other types, another provider or a forgotten name", async () => {
    const db = await emptyDatabase(kind);
    const types = ["invoice.*"];
    await version(db, { types }).process("a");
    const beside = version(db, { types });
    beside.hooks.handle("audit", { source: "stripe", types }, (_, ctx) => ctx.commit((tx) => record(tx, "audit")));
    await beside.process("b");
    const unlike = version(db, { handler: "refund", types: ["charge.*"] });
    await unlike.process({ id: "c", subject: "c", type: "charge.refunded" });
    const elsewhere = appOn(db, { sources: { github: github({ secret: STRIPE_SECRET }) } });
    await elsewhere.hooks.drain();
    for (const handler of ["credit", "audit"]) await unlike.run({ kind: "forget", handler });
    await version(db, { handler: "book", types }).process("d");
    await elsewhere.hooks.operate.run({ kind: "forget-source", source: "stripe" }, { actor: "operator" });
    await version(db, { source: "other", handler: "fresh" }).process("e");
    expect([await beside.ledger(), await beside.problems()]).toEqual([["a", "audit", "b", "c", "d", "e"], []]);
  });

  test("a name is judged once: removing its neighbour later holds nothing", async () => {
    const db = await emptyDatabase(kind);
    const secret = STRIPE_SECRET;
    const both = appOn(db, { sources: { stripe: stripe({ secret }), live: stripe({ secret }) } });
    for (const name of ["credit", "book"]) both.hooks.handle(name, { source: "live" }, () => {});
    await both.hooks.drain();
    const app = version(db, { source: "live", handler: "book" });
    await app.process("a");
    expect(await app.ledger()).toEqual(["a"]);
  });

  test("after a rollback, forgetting the held name clears the problem, and deploying it again holds it again", async () => {
    const db = await emptyDatabase(kind);
    const old = version(db);
    await old.process("a");
    await version(db, { handler: "book" }).hooks.drain();
    await old.run({ kind: "forget", handler: "book" });
    expect(await old.problems()).toEqual([]);
    await version(db, { handler: "book" }).process("again a");
    expect([await old.ledger(), await old.problems()]).toEqual([["a"], ["held"]]);
  });

  test("in inline mode a held delivery is accepted, and a later request finishes the merge", async () => {
    const db = await emptyDatabase(kind);
    const app = { mode: "inline" };
    await version(db, { app }).accept("a");
    await version(db, { app, source: "live" }).accept("a", "b");
    const settled = version(db, { app, source: "live", sourceWas: "stripe" });
    await settled.accept("a", "b", "c");
    expect(await settled.ledger()).toEqual(["a", "b", "c"]);
  });

  test("a twin that was claimed just before its process heard of the rename does not run", async () => {
    const db = await emptyDatabase(kind);
    const store = db.newStore();
    const [old, app] = [version(db, { once: undefined, app: { store } }), version(db, { source: "live" })];
    await old.process("a");
    await app.accept("a");
    const { claim } = store.queue;
    vi.spyOn(store.queue, "claim").mockImplementationOnce(async (request) => {
      const claimed = await claim(request);
      await version(db, { source: "live", sourceWas: "stripe" }).accept("b");
      await old.accept("c");
      return claimed;
    });
    for (const _ of [1, 2]) await old.hooks.drain();
    expect(await old.ledger()).toEqual(["a", "b", "c"]);
  });

  test("a merge that fails keeps no other handler from working", async () => {
    const db = await emptyDatabase(kind);
    await version(db).process("a");
    const store = db.newStore();
    store.names.merge = () => Promise.reject(new Error("no room"));
    const app = version(db, { handler: "book", formerly: "credit", app: { store } });
    app.hooks.handle("audit", { source: "stripe" }, (_, ctx) => ctx.commit((tx) => record(tx, "audit")));
    await app.process("b");
    expect([await app.ledger(), app.logs]).toMatchObject([["a", "audit"], [{ error: "Error: no room" }]]);
  });

  test("a backlog of several batches is merged whole, though the command is stopped halfway", async () => {
    const db = await emptyDatabase(kind);
    const ids = Array.from({ length: 230 }, (_, index) => `evt_${1000 + index}`);
    const [old, app] = [version(db, { once: undefined }), version(db, { source: "live", once: undefined })];
    await Promise.all(ids.slice(0, 220).map((id) => old.accept(id)));
    await Promise.all(ids.slice(10).map((id) => app.accept(id)));
    await app.hooks.operate.run(CASES.source.rename, { actor: "operator", signal: AbortSignal.abort() });
    await app.hooks.drain();
    expect(await app.ledger()).toEqual(ids);
  });
});
