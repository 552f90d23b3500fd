import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { Engine } from "../../engine/engine.js";
import type { Alert, SeenProblem } from "../../store/store.js";
import { HoldhookError } from "../../support/errors.js";
import { MINUTE } from "../../support/time-units.js";
import { HEALTH_TIMEOUT, type Health } from "../health/health.js";
import type { Problem } from "../health/problem.js";
import type { WriteProbe } from "../health/write-probe.js";
import { type AlertEndpoint, POST_TIMEOUT } from "./endpoint.js";

/** A problem that comes and goes, or that only some processes see, stays one problem until it is gone for this long. */
const RESOLVE_AFTER = MINUTE;
const CLAIM_LEASE = 2 * POST_TIMEOUT;
const FIRST_PAUSE = 5000;
const LONGEST_PAUSE = MINUTE;
const LONGEST_RETRY_AFTER = 10 * MINUTE;
/** Health answers within its time limit, unless the process was frozen meanwhile. */
const FROZEN_AFTER = HEALTH_TIMEOUT + 2000;
/** A check makes many reads, so a few broken connections can fail several checks in a row of a store that works. */
const GRACE_WHILE_WRITABLE = MINUTE;
const MOST_UNSAVED = 100;

/** Turns changes of health into alerts, and delivers them in order, at least once. */
export class Alerter {
  /** With the store down, nothing can be stored or agreed with other processes. Each keeps its own record of that. */
  readonly #own: { outage?: { beganAt: number; alert?: Alert } | undefined; unsaved: Alert[] };

  constructor(
    private readonly engine: Pick<Engine, "store" | "monitor">,
    readonly endpoint: AlertEndpoint,
    private readonly health: () => Promise<Health>,
    private readonly probe: WriteProbe,
  ) {
    this.#own = engine.monitor.memory.keep("alerts", () => ({ unsaved: [] }));
  }

  get storeIsDown(): boolean {
    return this.#own.outage !== undefined;
  }

  get outageIsUntold(): boolean {
    return this.storeIsDown && !this.#own.outage?.alert;
  }

  /** An outage of the store gets an alert once it has lasted for `grace` milliseconds with no good write. */
  async check(grace: number, signal: AbortSignal): Promise<void> {
    const started = Date.now();
    const { problems } = await this.health();
    if (signal.aborted || this.engine.monitor.muted || Date.now() - started > FROZEN_AFTER) return;
    // Another environment's database is as good as none: the alerts in it are not this process's to record or send.
    const outage = problems.find(({ code }) => code === "store" || code === "environment");
    if (outage) return this.#tellOfOutage(outage, grace, signal);

    const { alerts } = this.engine.store;
    const told = this.#own.outage?.alert;
    if (told) this.#own.unsaved.push({ ...told, uid: randomUUID(), state: "resolved", createdAt: Date.now() });
    this.#own.outage = undefined;
    if (this.#own.unsaved.length > 0) await alerts.add(this.#own.unsaved);
    this.#own.unsaved = [];
    await alerts.recordProblems(byCause(problems), RESOLVE_AFTER);
    await this.sendQueued(signal);
  }

  async sendQueued(signal: AbortSignal): Promise<void> {
    const { store, monitor } = this.engine;
    while (!signal.aborted) {
      const alert = await store.alerts.claim(CLAIM_LEASE);
      if (!alert) return;
      const failure = await this.endpoint.post(alert, signal);
      // The store is closing. The claim runs out, and the next process sends the alert.
      if (signal.aborted) return;
      if (failure) {
        monitor.report("An alert could not be delivered", failure.error);
        const pause = Math.min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** (alert.tries - 1));
        const asked = Math.min(LONGEST_RETRY_AFTER, failure.retryAfter);
        return store.alerts.putOff(alert.uid, Math.max(pause, asked), failure.error);
      }
      await store.alerts.remove(alert.uid);
    }
  }

  /** Needs no store. Throws unless the endpoint takes it. */
  async sendTest(): Promise<void> {
    const now = Date.now();
    const problem = { code: "test", about: "", message: "This is a test alert. Real ones will arrive here too." };
    const alert: Alert = { ...problem, uid: randomUUID(), state: "test", beganAt: now, createdAt: now };
    const failure = await this.endpoint.post(alert, new AbortController().signal);
    if (failure) throw new HoldhookError("ALERT_NOT_DELIVERED", `The test alert was not delivered: ${failure.error}`);
  }

  async #tellOfOutage({ code, message }: Problem, grace: number, signal: AbortSignal): Promise<void> {
    const now = Date.now();
    this.#own.outage ??= { beganAt: now };
    const { beganAt } = this.#own.outage;
    const takesWrites = code === "store" && now - this.probe.succeededAt < grace;
    if (!this.#own.outage.alert && now - beganAt >= (takesWrites ? GRACE_WHILE_WRITABLE : grace)) {
      const problem = { code, about: "", message: `Seen by process ${process.pid} on ${hostname()}. ${message}` };
      this.#own.outage.alert = { ...problem, uid: randomUUID(), state: "failing", beganAt, createdAt: now };
      this.#own.unsaved = [...this.#own.unsaved, this.#own.outage.alert].slice(-MOST_UNSAVED);
    }
    for (const alert of [...this.#own.unsaved]) {
      const failure = await this.endpoint.post(alert, signal);
      if (failure) return this.engine.monitor.report("An alert could not be delivered", failure.error);
      this.#own.unsaved = this.#own.unsaved.filter((it) => it !== alert);
    }
  }
}

/** An alert that says that alerts are not arriving could only arrive once it is no longer true. */
function byCause(problems: Problem[]): SeenProblem[] {
  const causes = new Map<string, SeenProblem>();
  for (const { code, about = "", message } of problems) {
    if (code === "alerts") continue;
    const earlier = causes.get(`${code} ${about}`);
    causes.set(`${code} ${about}`, { code, about, message: earlier ? `${earlier.message} ${message}` : message });
  }
  return [...causes.values()];
}
