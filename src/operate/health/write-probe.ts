import type { Engine } from "../../engine/engine.js";
import { withTimeout } from "../../support/async.js";
import { formatDuration } from "../../support/duration.js";
import { HoldhookError } from "../../support/errors.js";

const TIMEOUT = 3000;
/** A full database can often still take a few bytes, in a page that it already has. */
const DELIVERY_SIZED = 64 * 1024;

/** Finds out whether the store would take a delivery, by writing to it. */
export class WriteProbe {
  /** On the clock of `Date.now()`. */
  succeededAt: number = -Infinity;
  /** A large write each time would fill the database's log, so one is made only at first and after trouble. */
  readonly #kept: { inDoubt: boolean };
  #probing: Promise<string | undefined> | undefined;

  constructor(private readonly engine: Pick<Engine, "store" | "monitor">) {
    this.#kept = engine.monitor.memory.keep("write probe", () => ({ inDoubt: true }));
    engine.monitor.on("refused", ({ cause }) => {
      this.#kept.inDoubt ||= cause === "not-stored";
    });
  }

  /** Gives why the write failed, if it did. Callers at one time share a write. */
  failure(): Promise<string | undefined> {
    this.#probing ??= this.#probe().finally(() => {
      this.#probing = undefined;
    });
    return this.#probing;
  }

  async #probe(): Promise<string | undefined> {
    const { store, monitor } = this.engine;
    const bytes = this.#kept.inDoubt ? DELIVERY_SIZED : 0;
    this.#kept.inDoubt = false;
    try {
      await withTimeout(store.health.probe(bytes), TIMEOUT, () => {
        throw new HoldhookError("STORE_TIMEOUT", `A write got no answer in ${formatDuration(TIMEOUT)}.`);
      });
      this.succeededAt = Date.now();
      return undefined;
    } catch (error) {
      this.#kept.inDoubt = true;
      return monitor.errorText.summary(error);
    }
  }
}
