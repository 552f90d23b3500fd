import { holdhook } from "holdhook";
import { postgres } from "holdhook/postgres";
import { standardWebhooks } from "holdhook/providers";
import { sqlite } from "holdhook/sqlite";
import { testKit } from "holdhook/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { engineOf } from "../../src/engine/engine.js";
import { forSlack } from "../../src/operate/alerts/bodies.js";
import { listen } from "../helpers/app.js";
import { startApp } from "../helpers/child-app.js";
import { createDatabase, eachStore } from "../helpers/database.js";
import { stripeRequest } from "../helpers/deliveries.js";
import { createProject, runCli } from "../helpers/processes.js";
import { freePort } from "../helpers/programs.js";
import { until } from "../helpers/until.js";
import { alertSink, URL_TOKEN } from "./alert-sink.js";
import { breakableApp } from "./breakable.js";
import { later, operatedApp, operatedOn, problemsOf } from "./support.js";

const discardDead = (app: any) => app.run({ kind: "discard", filter: { state: "dead" } });

/** Gives a function that fires the intervals once, as 15 seconds would. The database's clock is not affected. */
function fakeIntervals() {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval", "Date"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  return () => vi.advanceTimersByTime(15_000);
}

eachStore("alerts", (kind) => {
  test("many jobs and processes give one alert when a problem begins, and one when it has stayed away", async () => {
    const sink = await alertSink();
    const app = await operatedApp(kind, { alerts: { url: sink.url } });
    const all = [app, ...[1, 2].map(() => operatedOn(app.db, { alerts: { url: sink.url } }))];
    for (const it of all) it.ledgerHandler().broken = true;
    const drainAll = () => Promise.all(all.map(({ hooks }) => hooks.drain()));
    await drainAll();
    for (const id of "abcdef") await app.deliver({ id });
    await drainAll();
    expect(sink.heard()).toEqual(["+dead"]);

    await discardDead(app);
    await drainAll();
    await app.process({ id: "again" });
    await discardDead(app);
    await testKit(app.hooks).advance("2m");
    await drainAll();
    await later(app, "2m");
    expect(sink.heard()).toEqual(["+dead", "-dead"]);
  });

  test("a step that was dropped after its job's commit gives one, though the job is done", async () => {
    const sink = await alertSink();
    const app = await operatedApp(kind, { alerts: { url: sink.url } });
    app.hooks.handle("twice", { source: "stripe" }, async (_event: any, ctx: any) => {
      await ctx.commit(() => {});
      await ctx.commit(() => {});
    });
    await app.process({ id: "a" });
    await later(app, "1m");
    expect([await app.states(), sink.heard()]).toEqual([["done"], ["+dropped-step, twice"]]);
  });

  test("they outlast their endpoint's outage, which shows in health without the URL, and arrive in order", async () => {
    const sink = await alertSink();
    sink.status = 404;
    const first = await operatedApp(kind, { alerts: { url: sink.url } });
    first.ledgerHandler().broken = true;
    await first.process({ id: "a" });
    await discardDead(first);
    await later(first, "2m");
    expect(await problemsOf(first)).toEqual([]);
    await later(first, "4m");
    const { problems } = await first.hooks.health();
    expect(problems).toMatchObject([{ code: "alerts", message: expect.stringContaining("404 (no_service") }]);
    const kept = JSON.stringify([problems, first.logs, await first.db.query("select * from holdhook.alerts")]);
    for (const part of URL_TOKEN.split("/")) expect(kept).not.toContain(part);
    await first.hooks.stop();

    sink.status = 200;
    const next = operatedOn(first.db, { alerts: { url: sink.url } });
    await later(next, "1m");
    expect([sink.refused, sink.heard(), await problemsOf(next)]).toEqual([3, ["+dead", "-dead"], []]);
  });

  test("one that a killed worker was sending is sent again under the same id", async () => {
    const ids: unknown[] = [];
    const url = await listen((req, res) => {
      if (ids.push(req.headers["webhook-id"]) === 1) worker.kill("SIGKILL");
      else res.end();
    });
    const alerts = { url, secret: `whsec_${"QUJD".repeat(8)}` };
    const app = await operatedApp(kind, { alerts });
    const dying = ({ hooks }: any) =>
      hooks.handle("credit", { source: "stripe", maxAttempts: 1 }, () => JSON.parse("{"));
    const worker = await startApp(app.db, dying, { options: { alerts } });
    await worker.deliver({ id: "a" });
    await worker.exited;
    await later(app, "1m");
    expect(ids).toEqual([expect.stringMatching(/^alert_/), ids[0]]);
  });

  test("an inline request says that the store is read-only before it answers, and that it is back", async () => {
    const sink = await alertSink();
    const app = await breakableApp(kind, { mode: "inline", alerts: { url: sink.url } });
    // As on a host that freezes it, there is no timer, which could take over a check that the answer should wait for.
    Object.assign(engineOf(app.hooks), { serverless: true });
    const handler = app.ledgerHandler();
    expect(await app.deliver({ id: "a" })).toBe(200);
    await app.setWritable(false);
    for (const id of "bc") expect(await app.deliver({ id })).toBe(503);
    expect(sink.heard()).toEqual(["+store"]);
    await app.setWritable(true);
    handler.broken = true;
    await app.deliver({ id: "b" });
    expect(sink.heard()).toEqual(["+store", "-store", "+dead"]);
  });
});

test("a process that only receives tells of late jobs, and of an outage that is more than a moment", async () => {
  const tick = fakeIntervals();
  const sink = await alertSink();
  const app = await breakableApp("sqlite", { alerts: { url: sink.url } });
  app.ledgerHandler();
  await app.deliver({ id: "a" });
  await testKit(app.hooks).advance("6m");
  tick();
  await until(
    async () => sink.posts.length === 1 && (await app.db.query("select id from holdhook.alerts")).length === 0,
  );

  await app.setWritable(false);
  tick();
  await app.hooks.health();
  await app.hooks.health();
  expect(sink.heard()).toEqual(["+lag, credit"]);
  tick();
  await until(() => sink.posts.length === 2);
  await app.setWritable(true);
  tick();
  await until(() => sink.posts.length === 3);
  expect(sink.heard()).toEqual(["+lag, credit", "+store", "-store"]);
});

test("two brief outages that each meet a check are not told of as one long one", async () => {
  const tick = fakeIntervals();
  const sink = await alertSink();
  const app = await breakableApp("sqlite", { alerts: { url: sink.url } });
  const goodChecks = vi.spyOn(engineOf(app.hooks).store.alerts, "recordProblems");
  await app.deliver({ id: "a" });
  for (const outages of [1, 2]) {
    await app.setWritable(false);
    tick();
    await app.hooks.health();
    await app.hooks.health();
    await app.setWritable(true);
    await until(() => goodChecks.mock.calls.length === outages);
  }
  expect(sink.heard()).toEqual([]);
});

test("a store that takes writes is told of only when its checks have failed for a minute", async () => {
  fakeIntervals();
  const sink = await alertSink();
  const app = await operatedApp("sqlite", { alerts: { url: sink.url } });
  await app.hooks.start();
  vi.spyOn(engineOf(app.hooks).store.health, "streaks").mockRejectedValue(new Error("read ECONNRESET"));
  const checkAfter = async (milliseconds: number) => {
    vi.setSystemTime(Date.now() + milliseconds);
    await app.hooks.drain();
    return sink.heard();
  };
  expect([await checkAfter(0), await checkAfter(20_000), await checkAfter(41_000)]).toEqual([[], [], ["+store"]]);
});

test("on a serverless host a refusal is saved before the answer, and a late job is told of within a request", async () => {
  vi.stubEnv("AWS_LAMBDA_FUNCTION_NAME", "webhooks");
  onTestFinished(() => void vi.unstubAllEnvs());
  const sink = await alertSink();
  const store = sqlite((await createDatabase("sqlite")).target, { persistentDisk: true });
  const instance = () => operatedOn({ newStore: () => store } as any, { mode: "inbox", alerts: { url: sink.url } });
  const first = instance();
  first.ledgerHandler();
  await first.deliver({ id: "a" });
  await testKit(first.hooks).advance("6m");
  await first.send(stripeRequest({ id: "b" }, "whsec_another_secret"));
  expect((await store.health.streaks()).streaks).toMatchObject([{ cause: "signature" }]);
  expect(sink.heard()).toEqual([]);
  await instance().deliver({ id: "c" });
  expect(sink.heard()).toEqual([expect.stringMatching(/^\+.*credit$/)]);
});

test("the cron route says that the store is out of reach, once", async () => {
  const sink = await alertSink();
  const store = postgres(`postgres://app:hunter22@127.0.0.1:${await freePort()}/db`);
  const { hooks } = await operatedApp("sqlite", { store, alerts: { url: sink.url, name: "shop" } });
  const request = new Request("http://127.0.0.1/cron", { headers: { authorization: "Bearer the-cron-secret" } });
  for (const _ of "12") expect((await hooks.cron({ secret: "the-cron-secret" })(request)).status).toBe(503);
  expect(sink.heard()).toEqual(["+store"]);
  expect(sink.posts[0].body).toMatch(/holdhook \(shop\).*ECONNREFUSED/);
  expect(sink.posts[0].body).not.toContain("hunter22");
});

test("a process on another environment's database says so, and leaves that one's alerts and callbacks alone", async () => {
  const [ours, theirs] = [await alertSink(), await alertSink()];
  theirs.status = 503;
  const production = await operatedApp("sqlite", {
    ...{ environment: "production", alerts: { url: theirs.url }, onDead: () => JSON.parse("{") },
  });
  production.ledgerHandler().broken = true;
  await production.process({ id: "a" });
  await testKit(production.hooks).advance("2m");
  const onDead = vi.fn();
  const staging = operatedOn(production.db, { environment: "staging", alerts: { url: ours.url }, onDead });
  await expect(staging.hooks.drain()).rejects.toThrow("belongs to");
  expect([ours.heard(), onDead.mock.calls]).toEqual([["+environment"], []]);
});

test("with a secret, an alert is JSON that a Standard Webhooks receiver accepts", async () => {
  const secret = `whsec_${"QUJD".repeat(8)}`;
  const pager = await operatedApp("sqlite", { sources: { alerts: standardWebhooks({ secret }) } });
  const heard: any[] = [];
  pager.hooks.handle("page", { source: "alerts" }, (event: any) => void heard.push(event.payload));
  const app = await operatedApp("sqlite", { alerts: { url: await listen(pager.hooks.node("alerts")), secret } });
  await app.process("not json");
  await app.hooks.testAlert();
  await pager.hooks.drain();
  expect(heard.sort((a, b) => a.type.localeCompare(b.type))).toMatchObject([
    { type: "health.failing", data: { code: "quarantined", about: null, message: expect.stringContaining("1 deliv") } },
    { type: "health.test" },
  ]);
});

test("for Slack, a sender's text is no mention or link, and a long one is cut between characters", () => {
  const alert = { uid: "1", state: "failing", code: "reconcile", beganAt: 0, createdAt: 0 } as const;
  const body: any = forSlack({ ...alert, about: "<!channel>", message: "<https://x.test|pay> &".repeat(200) }, "");
  expect(JSON.stringify(body)).not.toMatch(/[<>]/);
  expect(body).toMatchObject({ mrkdwn: false, blocks: [{ text: { type: "plain_text", text: body.text } }] });
  expect(body.text.length).toBeLessThanOrEqual(3000);
  expect(body.text).not.toMatch(/&(?!amp;|lt;|gt;)/);
});

test("a bad setting is refused without being shown, and a missing variable stops the start and fails health", async () => {
  const app = await operatedApp("sqlite", { alerts: { url: undefined } });
  await expect(app.hooks.start()).rejects.toThrow("alerts.url has no value");
  expect(await problemsOf(app)).toEqual(["alerts"]);
  const unsigned = operatedOn(app.db, { alerts: { url: "http://127.0.0.1:1/", secret: undefined } });
  await expect(unsigned.hooks.testAlert()).rejects.toThrow("alerts.secret has no value");
  await expect(operatedOn(app.db).hooks.testAlert()).rejects.toThrow("alerts: { url }");
  const build = (alerts: any) => () => holdhook({ store: app.db.newStore(), sources: {}, alerts });
  expect(build({ url: `hooks.slack.test/${URL_TOKEN}` })).toThrow(/^alerts.url must be a whole http.* URL\.$/);
  expect(build("http://127.0.0.1:1/")).toThrow("must be an object");
  expect(build({ uri: "" })).toThrow('did you mean "url"');
});

test("`holdhook alerts test` posts to the URL of a YAML config, and fails if that refuses", async () => {
  const sink = await alertSink();
  const cwd = createProject({
    "holdhook.yaml": `store: app.db\nsources: {}\nalerts:\n  url: \${ALERTS_URL}\n`,
    ".env": `ALERTS_URL=${sink.url}\n`,
  });
  expect(await runCli(["alerts", "test"], { cwd })).toMatchObject({ code: 0 });
  expect(JSON.parse(sink.posts[0].body).text).toContain("test alert");
  sink.status = 403;
  expect(await runCli(["alerts", "test"], { cwd })).toMatchObject({ code: 1, stderr: expect.stringContaining("403") });
});
