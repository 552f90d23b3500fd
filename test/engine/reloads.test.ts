import { github } from "holdhook/providers";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { allIn, appOn, createApp } from "../helpers/app.js";
import { latch, until } from "../helpers/until.js";
import { anotherPart } from "./another-part.js";

beforeEach(() => {
  vi.stubEnv("NODE_ENV", "development");
  onTestFinished(() => void vi.unstubAllEnvs());
});

const isRunning = ({ hooks }) => hooks["~engine"]().worker.started;
const nextTurn = () => new Promise(setImmediate);

function withHandler<App extends { hooks: any }>(
  app: App,
  name = "credit",
  run: () => unknown = () => {},
  source = "stripe",
) {
  app.hooks.handle(name, { source, ...(name !== "credit" && { formerly: [] }) }, run);
  return app;
}

async function startedApp(run?: () => unknown) {
  const app = withHandler(await createApp("sqlite"), "credit", run);
  await app.hooks.start();
  return app;
}

test("a new version takes the next job at once, while the old one finishes what it is running", async () => {
  const [began, mayEnd] = [latch(), latch()];
  const ran: string[] = [];
  const old = await startedApp(async () => {
    began.open();
    await mayEnd.opened;
    ran.push("old");
  });
  await old.deliver({ id: "evt_1" });
  await began.opened;
  const current = withHandler(appOn(old.db), "credit", () => ran.push("new"));
  await current.hooks.start();
  await current.deliver({ id: "evt_2" });
  await until(() => ran.length === 1);
  mayEnd.open();
  await until(allIn(current, "done", 2));
  expect([ran, isRunning(old)]).toEqual([["new", "old"], false]);
});

test("a handler that the edit removed is named", async () => {
  const old = await startedApp();
  const current = withHandler(appOn(old.db), "refund");
  await current.hooks.start();
  expect(current.logs).toContainEqual(expect.objectContaining({ level: "warn", handlers: ["credit"] }));
});

test("objects that are no versions of each other all keep running", async () => {
  const first = withHandler(await createApp("sqlite"));
  const besideIt = withHandler(appOn(first.db), "mail");
  await first.hooks.start();
  await besideIt.hooks.start();
  const otherDatabase = await startedApp();
  const sources = { github: github({ secret: "secret" }) };
  const otherSource = withHandler(appOn(first.db, { sources }), "label", undefined, "github");
  await otherSource.hooks.start();
  vi.stubEnv("NODE_ENV", "production");
  await withHandler(appOn(first.db)).hooks.start();
  expect([first, besideIt, otherDatabase, otherSource].map(isRunning)).toEqual([true, true, true, true]);
});

test("an object that another file builds takes over only if it has one of the handlers", async () => {
  const first = withHandler(appOn((await createApp("sqlite")).db));
  await first.hooks.start();
  await withHandler(anotherPart(first.db), "mail").hooks.start();
  await first.deliver({ id: "evt_1" });
  await until(allIn(first, "done", 2));
  expect(isRunning(first)).toBe(true);
  await withHandler(anotherPart(first.db)).hooks.start();
  await until(() => !isRunning(first));
});

test("under Next.js the newest version starts by itself, even after one that could not", async () => {
  vi.stubEnv("NEXT_RUNTIME", "nodejs");
  const first = await startedApp();
  const broken = withHandler(appOn(first.db, { environment: undefined }));
  await until(() => broken.logs.some(({ message }) => /cannot start/.test(message)));
  const [second, third] = [withHandler(appOn(first.db)), withHandler(appOn(first.db))];
  await until(() => isRunning(third) && !isRunning(second));
  expect([first, broken].map(isRunning)).toEqual([false, false]);
});

test("under Next.js nothing starts for a version with no handlers, or after a stop", async () => {
  vi.stubEnv("NEXT_RUNTIME", "nodejs");
  const first = await startedApp();
  const start = vi.spyOn(Object.getPrototypeOf(first.hooks["~engine"]()), "start");
  onTestFinished(() => start.mockRestore());
  appOn(first.db);
  await nextTurn();
  await first.hooks.stop();
  withHandler(appOn(first.db));
  await nextTurn();
  expect(start).not.toHaveBeenCalled();
});
