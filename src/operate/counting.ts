/**
 * Totals are counted from the history, some time after it is written. A read adds the records that have yet to be
 * counted, so it is exact whenever counting last ran. Counting only keeps those records few.
 */
import { setTimeout as sleep } from "node:timers/promises";
import type { Engine } from "../engine/engine.js";
import type { Store } from "../store/store.js";
import { ignore, withTimeout } from "../support/async.js";

const COUNTING_INTERVAL = 5000;
const STOP_GRACE = 2000;
/**
 * On PostgreSQL, records commit out of order. So only those this old are counted: all with lower ids have begun by
 * then.
 */
const SETTLED_AFTER = { sqlite: 0, postgres: 5000 };

type GoOn = () => boolean | Promise<boolean>;

/** With `onlyIfBehind`, it writes nothing unless a full stretch of records is waiting to be counted. */
export async function countHistory(store: Store, goOn: GoOn, onlyIfBehind = false): Promise<void> {
  while (await goOn()) {
    const began = performance.now();
    const stretch = await store.admin.nextStretch(SETTLED_AFTER[store.kind]);
    if (!stretch || (onlyIfBehind && !stretch.full)) return;
    // An accept that is slow to commit may have a lower seq than the stretch's last.
    if (stretch.to.eventSeq > stretch.from.eventSeq) await store.unhandled.awaitAccepts();
    await store.admin.countStretch(stretch);
    if (!stretch.full) return;
    // SQLite blocks the process, and Node takes only one new connection in a turn. So deliveries get half of the time.
    if (store.kind === "sqlite") await sleep(performance.now() - began);
  }
}

/** Speeds up a read of the counts. The read is exact without it, so a failure, as on a read-only store, is ignored. */
export function catchUpCounting(store: Store): Promise<void> {
  return countHistory(store, nextTurn, true).catch(ignore);
}

const nextTurn = (): Promise<boolean> => new Promise((resolve) => setImmediate(resolve, true));

/** Counts a little after this process has accepted or worked. Where no timer can be trusted, pruning does it. */
export function countAsWorkGoes(engine: Engine): void {
  const { monitor, store } = engine;
  let timer: NodeJS.Timeout | undefined;
  let counting: Promise<void> | undefined;
  let stopping = false;
  const count = (): void => {
    timer = undefined;
    counting ??= countHistory(store, async () => (await nextTurn()) && !stopping && !monitor.muted)
      .catch((error: unknown) => monitor.log.debug({ error: monitor.errorText.summary(error) }, "Counting failed"))
      .finally(() => (counting = undefined));
  };
  const schedule = (): void => {
    if (timer || engine.serverless) return;
    timer = setTimeout(count, COUNTING_INTERVAL).unref();
  };
  monitor.on("accepted", schedule).on("attempt", schedule);
  engine.use({
    // Counting would open the store again once it is closed.
    async stop() {
      clearTimeout(timer);
      timer = undefined;
      stopping = true;
      if (counting) await withTimeout(counting, STOP_GRACE, ignore);
      stopping = false;
    },
  });
}
