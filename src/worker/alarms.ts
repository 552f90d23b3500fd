/** A job that is due later than this is found by polling. */
const LONGEST = 5000;
/** Times are rounded up to this many milliseconds, so that a flood of jobs shares a few timers. */
const STEP = 5;

/** Wakes the dispatcher when jobs that it has put off are due. */
export class Alarms {
  /** By the time at which each rings. */
  readonly #timers = new Map<number, NodeJS.Timeout>();

  constructor(private readonly wake: () => void) {}

  set(dueIn: number): void {
    const now = performance.now();
    const at = Math.ceil((now + dueIn + 1) / STEP) * STEP;
    if (dueIn >= LONGEST || this.#timers.has(at)) return;
    const ring = (): void => {
      this.#timers.delete(at);
      this.wake();
    };
    this.#timers.set(at, setTimeout(ring, Math.max(0, Math.ceil(at - now))).unref());
  }

  /** Test runners such as Deno's can report a timer that outlives `stop()` as a leak. */
  clear(): void {
    for (const timer of this.#timers.values()) clearTimeout(timer);
    this.#timers.clear();
  }
}
