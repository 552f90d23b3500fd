import type { Engine } from "../engine/engine.js";
import { ignore, withTimeout } from "../support/async.js";
import { type Duration, toMillis } from "../support/duration.js";
import { configError } from "../support/errors.js";
import { refuseUnknownOptions } from "../support/options.js";
import type { PeriodicTask } from "../worker/periodic.js";
import { Alerter } from "./alerts/alerter.js";
import { type CallbackOptions, Callbacks } from "./alerts/callbacks.js";
import { AlertEndpoint, type AlertOptions } from "./alerts/endpoint.js";
import { Watch } from "./alerts/watch.js";
import { type Health, healthOf } from "./health/health.js";
import { WriteProbe } from "./health/write-probe.js";
import { createMetrics } from "./metrics.js";
import { warnIfNoWorker } from "./no-worker.js";
import { createOperate, type Operate } from "./operator.js";
import { PRUNING_INTERVAL, PRUNING_TASK, pruneExpired, type RetentionOptions, toRetention } from "./retention.js";
import { Tally } from "./tally.js";

const SAVE_GRACE = 2000;

export interface OperateOptions extends CallbackOptions {
  retention?: RetentionOptions;
  health?: {
    /** How long work may be late, or keep failing, before that is a problem. Default: 5 minutes. */
    maxLag?: Duration;
  };
  /** Posts when a problem of health begins, and when it clears. */
  alerts?: AlertOptions | undefined;
}

export interface OperateMethods {
  /** Search, timelines, replay and the rest of what the CLI and the dashboard do. */
  operate: Operate;
  /** Whether somebody is needed, and why. It never rejects. Keep it off public routes. */
  health(): Promise<Health>;
  /** In Prometheus's text format. Keep it off public routes. */
  metrics(): Promise<string>;
  /** Posts a test alert, and rejects if it is not taken. */
  testAlert(): Promise<void>;
}

export const OPERATE_OPTIONS: string[] = ["retention", "health", "alerts", "onDead", "onParked"];

export function useOperate(engine: Engine, options: OperateOptions): OperateMethods {
  const retention = toRetention(options.retention);
  refuseUnknownOptions(options.health ?? {}, ["maxLag"], "health");
  const maxLag = toMillis(options.health?.maxLag ?? "5m", "health.maxLag");
  const tally = new Tally(engine);
  const callbacks = new Callbacks(engine, options);
  const alertEndpoint =
    options.alerts === undefined ? undefined : new AlertEndpoint(options.alerts, engine.monitor.errorText);
  const settings = { maxLag, retention, alertEndpoint, callbackStates: callbacks.states };
  const probe = new WriteProbe(engine);
  const health = (): Promise<Health> => healthOf({ engine, settings, tally, probe });
  const alerter = alertEndpoint && new Alerter(engine, alertEndpoint, health, probe);
  if (alerter || callbacks.states.length > 0) engine.use(new Watch(engine, callbacks, alerter));

  warnIfNoWorker(engine, maxLag);

  const pruning: PeriodicTask = {
    name: PRUNING_TASK,
    every: PRUNING_INTERVAL,
    async run(signal) {
      // A run ends when the next is due, so that one that cannot catch up shows in health.
      const deadline = performance.now() + PRUNING_INTERVAL;
      const goOn = (): boolean => !signal.aborted && performance.now() < deadline;
      await engine.store.unhandled.reviewPatterns();
      // A drain has no time to spare for being gentle.
      const { finished } = await pruneExpired(engine.store, retention, goOn, engine.worker.started);
      return finished ? "done" : "unfinished";
    },
  };
  engine.use({
    tasks: () => [pruning],
    wrapStore: (store) => ({
      ...store,
      testing: { ...store.testing, advance: (millis) => Tally.flushAll().then(() => store.testing.advance(millis)) },
    }),
    beforeReturn: async (from) => {
      if (from === "drain") await withTimeout(tally.flush(), SAVE_GRACE, ignore);
      else if (engine.serverless && !engine.perRequest) await withTimeout(tally.flushRefusals(), SAVE_GRACE, ignore);
    },
    stop: () => (engine.perRequest ? tally.flushInTurn() : withTimeout(tally.flush(), SAVE_GRACE, ignore)),
  });
  return {
    health,
    async testAlert() {
      if (!alerter) throw configError("There is nowhere to send an alert; add `alerts: { url }` to the config.");
      await alerter.sendTest();
    },
    operate: createOperate(engine, retention, () => tally.flush()),
    metrics: createMetrics(engine.monitor, health),
  };
}
