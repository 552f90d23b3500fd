import { setTimeout as sleep } from "node:timers/promises";
import { SUPERSEDED } from "../../src/store/store.js";
import { checkAlarms, isTrulyLate, type LateJob, type SeenProblem } from "./alarms.js";
import { check, type Violations } from "./checker.js";
import { Deploys } from "./deploys.js";
import { Faults } from "./faults.js";
import { pruneHarshly } from "./retention.js";
import { Senders } from "./senders.js";
import { buildSite, type Site, type StoreKind } from "./site.js";
import { MAX_LAG } from "./sources.js";
import type { Workload } from "./workload.js";

export interface Plan extends Workload {
  /** Starts on 0.1.0, whose processes the first deploy replaces. */
  upgrade?: boolean;
  /** Turns on SQLite's accepting thread. The stores otherwise have their default options. */
  thread?: boolean;
  /** New events and faults stop after this long, or once both counts are reached, but not during a deploy. */
  seconds?: number;
  deliveries?: number;
  faults?: number;
  /** New events a second. By default the senders go as fast as they are answered, which slows every restart. */
  rate?: number;
  onProgress?(line: string): void;
  signal?: AbortSignal;
}

export interface Result {
  figures: Record<string, number>;
  violations: Violations;
}

const CONNECTIONS = 192;
/** Senders hold back while workers are this far behind, so that the faults meet the work and not only the inbox. */
const BACKLOG = 3000;
/** New events a second even then, so that every release of a deploy gets some. */
const TRICKLE = 30;
const TICK = 30;
const FAULT_INTERVAL = 600;
const PROGRESS_INTERVAL = 10_000;
/** With no faults left, jobs are stuck when their number has not changed for this long. */
const STUCK_AFTER = 45_000;

export async function torture(kind: StoreKind, plan: Plan): Promise<Result> {
  const cleanUps: (() => unknown)[] = [];
  try {
    return await run(await buildSite(kind, plan, (cleanUp) => cleanUps.unshift(cleanUp)), plan);
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}

async function run(site: Site, plan: Plan): Promise<Result> {
  const { seed } = plan;
  const started = performance.now();
  const senders = new Senders(plan, Array(CONNECTIONS).fill(site.entrances).flat());
  const deploys = new Deploys(site, seed, senders.ledger);
  const faults = new Faults(site, deploys, seed);
  try {
    await torment(site, plan, senders, faults, deploys);
    await faults.over();
  } finally {
    await senders.finish();
  }
  plan.signal?.throwIfAborted();
  await workOff(site);
  const seconds = Math.round((performance.now() - started) / 1000);

  const { processes, alerts } = site;
  const lastPolls = await pollUntilAlertsAreSent(site);
  const polls = processes.flatMap(({ polls }) => polls);
  for (const supervised of processes) await supervised.stop();
  const { ledger } = senders;
  const { query, remote } = site;
  const starts = processes.flatMap(({ starts }) => starts);
  const violations = await check({
    workload: plan,
    auditedFrom: deploys.auditedFrom,
    query,
    senders: ledger,
    remote: remote.ledger,
    starts,
  });
  const lateJobs = await findLateJobs(site);
  Object.assign(
    violations,
    checkAlarms(
      { alerts, polls, lastPolls, longestOutage: faults.longestOutage, lateJobs },
      plan.healthy ? [] : await problemsDue(site),
    ),
  );
  violations.broken.push(...processes.flatMap(({ deaths }) => deaths), ...ledger.wronglyRefused);
  if (site.kind === "sqlite") {
    const [{ integrity_check: verdict }] = await query("pragma integrity_check");
    if (verdict !== "ok") violations.lost.push(`the file is damaged: ${verdict}`);
  }
  const [{ slowest }] = await query("select max(finished_at - created_at) as slowest from holdhook.finished_jobs");
  const figures = {
    seconds,
    "deliveries answered with 2xx": ledger.deliveries,
    "deliveries answered with 503": ledger.refused,
    "deliveries with no answer": ledger.unanswered,
    "events stored": await count(site, "holdhook.events"),
    "  with once, order, calls, steps or limits": await count(
      site,
      "holdhook.events where source like 'stripe%' and type not like 'product.%'",
    ),
    "duplicates recognised": await count(site, "holdhook.duplicates"),
    "jobs rescued after a lost lease": await count(site, "holdhook.attempts where outcome = 'crashed'"),
    "jobs dead, as their handler meant": await count(
      site,
      "holdhook.jobs where state = 'dead' and reason like '%poison%'",
    ),
    "jobs parked on an unknown outcome": await count(site, "holdhook.jobs where state = 'parked'"),
    "delayed messages sent": remote.ledger.reminders.size,
    "delayed messages cancelled": await count(site, "cancels"),
    "remote acted and hung up": remote.ledger.hangUps,
    ...(plan.upgrade && { "jobs that 0.1.0 had not finished": deploys.unfinishedAtUpgrade }),
    "jobs done by the added handler": await count(site, "audits"),
    "steps committed": await count(site, "holdhook.steps where kind = 'step'"),
    "sleeps begun": await count(site, "holdhook.steps where kind = 'sleep'"),
    "runs under a concurrency limit": await count(site, "payouts where began is not null"),
    "starts under a rate limit": starts.length,
    "jobs superseded": await count(site, `holdhook.finished_jobs where reason = '${SUPERSEDED}'`),
    "jobs filtered out": await count(site, "holdhook.finished_jobs where reason like '%`when`%'"),
    "longest time to finish a job, in seconds": Math.round(Number(slowest) / 1000),
    "jobs that were late": lateJobs.length,
    "polls of health": polls.length,
    "  that rightly found a job late": polls.filter((poll) => poll.some((it) => isTrulyLate(it, lateJobs))).length,
    alerts: alerts.filter(({ type }) => type === "health.failing").length,
    "longest outage of the database, in seconds": Math.round(faults.longestOutage / 1000),
    faults: faults.total,
    ...Object.fromEntries([...faults.counts].map(([name, times]) => [`  ${name}`, times])),
  };
  violations.stuck.push(...(await pruneHarshly(site)));
  const pruned = await count(site, "holdhook.events where body_id is null");
  return { figures: { ...figures, "payloads pruned afterwards": pruned }, violations };
}

async function torment(site: Site, plan: Plan, senders: Senders, faults: Faults, deploys: Deploys): Promise<void> {
  const { seconds = Infinity, deliveries, faults: wanted, rate = Infinity, onProgress, signal } = plan;
  const started = performance.now();
  const mostWaiting = Math.min(BACKLOG, 3 * rate);
  let behind = false;
  let looking: Promise<unknown> | undefined;
  for (let tick = 1, reported = 0; !signal?.aborted; tick++) {
    const elapsed = performance.now() - started;
    const sent = senders.ledger.deliveries;
    const counted = (deliveries ?? wanted) !== undefined && sent >= (deliveries ?? 0) && faults.total >= (wanted ?? 0);
    if ((elapsed > seconds * 1000 || counted) && !deploys.underWay) break;
    // With both counts given, the faults are spread evenly over the deliveries.
    const due = deliveries && wanted ? (sent / deliveries) * wanted : elapsed / FAULT_INTERVAL;
    // Beyond the count, faults keep pace with the deploy. By the clock, a slow machine would get more and never finish.
    if (faults.total < Math.min(due, (wanted ?? Infinity) + deploys.replaced / 2)) faults.strikeNext();
    senders.limit = Math.min(senders.limit, senders.ledger.events) + ((behind ? TRICKLE : rate) * TICK) / 1000;
    if (tick % 15 === 0) {
      looking ??= backlog(site)
        .then((jobs) => {
          behind = jobs >= mostWaiting;
        })
        .catch(() => {})
        .finally(() => {
          looking = undefined;
        });
    }
    if (elapsed - reported > PROGRESS_INTERVAL) {
      reported = elapsed;
      const progress = `${Math.round(elapsed / 1000)} s, ${sent} deliveries, ${faults.total} faults`;
      onProgress?.(`${site.kind}: ${progress}; alerts so far: ${alertedCodes(site).join(", ") || "none"}`);
    }
    await sleep(TICK);
  }
  await looking;
}

function alertedCodes({ alerts }: Site): string[] {
  return [...new Set(alerts.map(({ data }) => data.code))];
}

async function workOff(site: Site): Promise<void> {
  for (let last = Infinity, changed = performance.now(); performance.now() - changed < STUCK_AFTER; await sleep(200)) {
    const jobs = await backlog(site, 10_000_000).catch(() => last);
    if (jobs === 0) return;
    if (jobs !== last) changed = performance.now();
    last = jobs;
  }
}

/** An alert that a killed process had claimed holds up the others until that claim runs out. */
async function pollUntilAlertsAreSent(site: Site): Promise<SeenProblem[][]> {
  for (const started = performance.now(); ; await sleep(500)) {
    const polls = await Promise.all(site.processes.map((supervised) => supervised.lastPoll()));
    if ((await count(site, "holdhook.alerts")) === 0 || performance.now() - started > STUCK_AFTER) return polls;
  }
}

/** The checker has made sure that these rows are the ones that the workload asked for. */
async function problemsDue(site: Site): Promise<string[]> {
  const causes = {
    dead: await count(site, "holdhook.jobs where state = 'dead'"),
    parked: await count(site, "holdhook.jobs where state = 'parked'"),
    quarantined: await count(site, "holdhook.quarantine"),
  };
  return Object.entries(causes).flatMap(([code, rows]) => (rows > 0 ? [code] : []));
}

async function findLateJobs({ query }: Site): Promise<LateJob[]> {
  const rows = await query(`
    select * from (
      select handler, created_at, finished_at as ended_at from holdhook.finished_jobs
      union all select j.handler, j.created_at, max(a.ended_at)
      from holdhook.jobs j join holdhook.attempts a on a.job_id = j.id group by j.id, j.handler, j.created_at
    ) as ended where ended_at - created_at > ${MAX_LAG}`);
  return rows.map((row) => ({
    handler: row.handler,
    createdAt: Number(row.created_at),
    endedAt: Number(row.ended_at),
  }));
}

function backlog(site: Site, most = BACKLOG): Promise<number> {
  return count(site, `(select 1 from holdhook.jobs where state in ('pending', 'running') limit ${most}) as waiting`);
}

async function count({ query }: Site, rows: string): Promise<number> {
  return Number((await query(`select count(*) as n from ${rows}`))[0].n);
}
