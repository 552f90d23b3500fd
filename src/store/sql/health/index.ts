import { randomBytes, randomUUID } from "node:crypto";
import type { HealthOperations, PruningProgress, Route } from "../../store.js";
import { operationsOn, type SqlDatabase } from "../database.js";
import { CLAIMABLE } from "../planner.js";
import { type Query, row, rows, scalar, sql } from "../query.js";
import { addStreaks, readStreaks } from "./streaks.js";
import { abandonedJobs, blockedJobs, failingHandlers, unwokenJobs } from "./stuck-jobs.js";

export function healthOperations(database: SqlDatabase): HealthOperations {
  const { reads, writes } = operationsOn(database);
  return {
    probe: operationsOn(database, "accept").writes(probe),
    addStreaks: writes(addStreaks),
    streaks: reads(readStreaks),
    failingHandlers: reads(failingHandlers),
    abandonedJobs: reads(abandonedJobs),
    blockedJobs: reads(blockedJobs),
    unwokenJobs: reads(unwokenJobs),
    nextMessagePublishedAt: reads(nextMessagePublishedAt),
    routesSeenAfter: reads(routesSeenAfter),
    pruningProgress: reads(pruningProgress),
    arrivalsWithout: reads(arrivalsWithout),
  };
}

function* probe(bytes: number): Query<void> {
  const id = randomUUID();
  // The bytes are random, so that the database cannot compress them.
  yield sql`insert into holdhook.probes (id, padding) values (${id}, ${randomBytes(bytes)})`;
  yield sql`delete from holdhook.probes where id = ${id}`;
}

function nextMessagePublishedAt({ handler }: { handler: string }): Query<number | null> {
  return scalar(sql`
    select (select case when message_id is not null then created_at end from holdhook.jobs
      where ${CLAIMABLE} and handler = ${handler} order by run_at limit 1) as value`);
}

function routesSeenAfter(moment: number): Query<Route[]> {
  return rows(sql`select handler, source, types, lane_group from holdhook.routes where seen_at > ${moment}`);
}

function* pruningProgress(): Query<PruningProgress> {
  const progress: PruningProgress = { payloads: null, identities: null };
  for (const phase of ["payloads", "identities"] as const) {
    const cursor = yield* row<{ moment: number }>(sql`select moment from holdhook.cursors where name = ${phase}`);
    progress[phase] = yield* scalar(
      sql`select min(received_at) as value from holdhook.events where received_at > ${cursor?.moment ?? 0}`,
    );
  }
  return progress;
}

function* arrivalsWithout(task: string, after: number): Query<number> {
  const periodic = yield* row<{ dueAt: number }>(sql`select due_at from holdhook.periodic where name = ${task}`);
  return yield* scalar(sql`
    select coalesce(max(received_at) - min(received_at), 0) as value from (
      select min(received_at) as received_at from holdhook.events where received_at > ${Math.max(after, periodic?.dueAt ?? 0)}
      union all select max(received_at) from holdhook.events) ends`);
}
