import { outboxLane } from "../../support/digest.js";
import type { AuditEntry } from "./admin.js";
import type { Route } from "./inbox.js";
import type { Lease, NewMessage } from "./jobs.js";

/** Destinations share the handlers' names. */
export type NameKind = "source" | "handler";

/** One of the things that a handler's keys are stored under. Keys under another value do not count for it. */
export interface KeySpace {
  part: "source" | "scope" | "group" | "once";
  /** For `once`, a digest of the function's text. */
  value: string;
  /** A `once` that some process has, and no operator has confirmed. */
  unconfirmed?: true;
}

/** A name that some config has had. Those with one `stored` are aliases of each other. */
export interface NameRecord {
  kind: NameKind;
  name: string;
  /** The first name, which rows, identities and keys go on using. */
  stored: string;
  /** What the name stands for where it is a scope or a group. */
  scope: string;
  /** A source's provider, or "handler" or "destination". Null where it is not known. */
  type: string | null;
  /** The names of which it may be a rename. Its jobs are held while there are any. */
  resembles: string[];
  /** Those that a handler has had, oldest first. A version of it with another is held. */
  keySpaces: KeySpace[];
  /** Some config has given it `formerly: []`. */
  saidNew: boolean;
  forgotten: boolean;
  /** Rows may still stand under `name`, to be moved to `stored`. */
  merging: boolean;
  /** Greater for a later name. */
  position: number;
}

export interface StoredNames {
  /** That of the routes, which goes up with every new name, alias and hold too. */
  version: number;
  names: NameRecord[];
}

/** Gives the records to add or change. It may be asked more than once. */
export type JudgeNames = (names: NameRecord[], routes: Route[]) => NameRecord[];

export interface MergeProgress {
  /** "waiting" while a job is running under a name that is to be merged. */
  status: "more" | "waiting" | "done";
  /** Keys, calls and finished jobs that both names had. */
  clashes: number;
}

/** A claimed job that this version of its handler does not take. */
export interface UnwantedJob extends Lease {
  /** The same for all jobs with one handler, source and type. Not negative. */
  group: number;
  reason: string;
}

/** Jobs that wait for a version of their handler that takes them. */
export interface UnwantedGroup {
  group: number;
  handler: string;
  /** Both are null for messages. */
  source: string | null;
  type: string | null;
  /** Milliseconds since its first job was due. */
  waited: number;
}

/** The message for another name of its destination. */
export function addressedTo(message: NewMessage, destination: string): NewMessage {
  if (destination === message.destination) return message;
  return { ...message, destination, lane: message.key === null ? null : outboxLane(destination, message.key) };
}

/** What lets several versions of a config share one database. */
export interface NameOperations {
  read(): Promise<StoredNames>;
  /** An operator's change. A process's own names are judged by `declareRoutes`. */
  update(judge: JudgeNames, entry: (AuditEntry & { target: string }) | undefined): Promise<StoredNames>;
  /** Moves one batch of what stands under an alias to its stored name. */
  merge(): Promise<MergeProgress>;

  /** Makes jobs pending again, at no cost in attempts. No worker claims them until they are woken. */
  leaveUnwanted(jobs: UnwantedJob[]): Promise<void>;
  unwanted(): Promise<UnwantedGroup[]>;
  /** Makes a batch of these groups' jobs claimable, and says whether the batch was full. */
  wakeUnwanted(groups: number[]): Promise<boolean>;
}
