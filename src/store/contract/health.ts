import { DAY } from "../../support/time-units.js";
import type { Route } from "./inbox.js";

/** What can fail again and again: a source's deliveries, or a periodic task. */
export type StreakKind = "source" | "task";

/** Failures of one cause, with no success after the first of them. */
export interface Streak {
  kind: StreakKind;
  name: string;
  /** One of a fixed set, so that strangers cannot add rows. */
  cause: string;
  failures: number;
  firstAt: number;
  lastAt: number;
  /** Of the latest failure. */
  reason: string;
}

export interface Success {
  kind: StreakKind;
  name: string;
  succeededAt: number;
}

export interface Streaks {
  streaks: Streak[];
  /** A name may have several, of which the latest counts. */
  successes: Success[];
}

/** A source's refusals that are further apart than this do not add up. */
export const REFUSAL_MEMORY = DAY;

/** Begins the reason of a deferral that is a failure, and no wait on purpose. */
export const DESTINATION_DOWN = "DESTINATION_DOWN: ";

/** A handler's jobs that have failed and are to be tried again. The spans run from a first failure to a last. */
export interface FailingHandler {
  handler: string;
  jobs: number;
  /** Of the failures since the handler last finished a job. */
  spanSinceSuccess: number;
  /** The job that has been failing for longest, and its span. */
  worstJob: number;
  worstSpan: number;
}

/** Some of a handler's jobs, and since when the first of them has been waiting. */
export interface WaitingJobsOf {
  handler: string;
  jobs: number;
  since: number;
}

export interface BlockedJobs extends WaitingJobsOf {
  /** The job that they wait for. Null if the lane is free, and nobody has woken them. */
  blocker: number | null;
}

export interface PruningProgress {
  /** When the oldest event arrived that each phase has not yet passed. */
  payloads: number | null;
  identities: number | null;
}

/** What shows whether work is getting done. */
export interface HealthOperations {
  /** Commits a write of this many bytes that leaves nothing behind, on the connections that deliveries use. */
  probe(bytes: number): Promise<void>;
  /** Its times are relative to now, so zero or less. A success ends the streaks that began before it. */
  addStreaks(added: Streaks): Promise<void>;
  streaks(): Promise<Streaks>;
  /** Judges by a sample of each handler's jobs. */
  failingHandlers(): Promise<FailingHandler[]>;
  /** Running jobs whose lease ran out before this moment. */
  abandonedJobs(before: number): Promise<WaitingJobsOf[]>;
  /** For each lane, the jobs due before this moment that wait in it, longest first. Not those behind a deferral or a limit. */
  blockedJobs(before: number): Promise<BlockedJobs[]>;
  /** Handlers whose jobs still wait for a limit that needed a look before this moment. */
  unwokenJobs(before: number): Promise<Omit<WaitingJobsOf, "jobs">[]>;
  /** When the message was published that is the next due for a destination. Null if the name's next job is no message. */
  nextMessagePublishedAt(of: { handler: string }): Promise<number | null>;
  /** The routes that some process has declared after this moment. */
  routesSeenAfter(moment: number): Promise<Route[]>;
  pruningProgress(): Promise<PruningProgress>;
  /** For how long events kept arriving after this moment, and after a periodic task was last due. */
  arrivalsWithout(task: string, after: number): Promise<number>;
}
