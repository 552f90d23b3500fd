import { expect, test, vi } from "vitest";
import { engineOf } from "../../src/engine/engine.js";
import { countHistory } from "../../src/operate/counting.js";
import { operatedApp } from "./support.js";

const WORK = 50;

test("counting a long history on SQLite rests between stretches for as long as it worked", async () => {
  const app = await operatedApp("sqlite");
  await app.deliver({ id: "a" });
  const { store } = engineOf(app.hooks);
  const { nextStretch } = store.admin;
  let workedUntil = Number.NaN;
  vi.spyOn(store.admin, "nextStretch").mockImplementationOnce(async (age) => {
    const stretch = await nextStretch(age);
    workedUntil = performance.now() + WORK;
    while (performance.now() < workedUntil);
    return { ...stretch!, full: true };
  });
  await countHistory(store, () => true);
  expect(performance.now() - workedUntil).toBeGreaterThan(0.9 * WORK);
});
