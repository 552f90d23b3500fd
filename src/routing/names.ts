import type { NameKind, NameRecord, NewMessage, Store, StoredNames } from "../store/store.js";
import { addressedTo } from "../store/store.js";
import { ignore } from "../support/async.js";
import { configError } from "../support/errors.js";
import { type ConfiguredName, conflictOf, mayHaveLeftItsLine } from "./formerly.js";
import { type KeyChange, keyChanges } from "./key-spaces.js";

/** A name whose jobs wait until somebody says whether it is a rename. */
export interface Hold {
  kind: NameKind;
  name: string;
  resembles: string[];
  /** The like name that keeps `formerly: []` from settling it, if there is one. */
  saidNewToo: string | undefined;
}

export function describeHold({ kind, name, resembles, saidNewToo }: Hold): string {
  const [old] = resembles.slice(-1);
  const like = resembles.map((it) => `"${it}"`).join(" or ");
  const confirm = `run \`holdhook ${kind}s confirm ${name}\``;
  const ifNew =
    saidNewToo === undefined
      ? `give it formerly: [], or ${confirm}`
      : `${confirm}; formerly: [] is not enough, since "${saidNewToo}" had that line too`;
  return (
    `The new ${kind} "${name}" may be a rename of ${like}, so its jobs are held. ` +
    `If it is, give it formerly: "${old}", or run \`holdhook ${kind}s rename ${old} ${name}\`. ` +
    `If it is not, ${ifNew}.`
  );
}

interface View {
  /** These three are keyed by `keyOf`. */
  records: Map<string, NameRecord>;
  /** By stored name. */
  current: Map<string, string>;
  conflicts: Map<string, string>;
  keyChanges: KeyChange[];
  /** The config's handlers whose jobs may not start. */
  held: Set<string>;
  anyAlias: boolean;
}

const keyOf = (kind: NameKind, name: string): string => `${kind} ${name}`;

/**
 * This process's copy of what names stand for. The engine speaks the config's names, and `withNames` translates them on
 * their way to and from the store. Only code that hashes a name into an identity, a key or a lane has to ask here.
 */
export class Names {
  #stored: StoredNames | undefined;
  #view: View | undefined;
  /** When the copy was asked for, on the clock of `performance.now()`. */
  #readAt = -Infinity;
  #receivedAt = -Infinity;
  #reading: Promise<void> | undefined;

  constructor(
    private readonly store: Store,
    readonly config: () => ConfiguredName[],
    /** The handlers whose `once` has another text than is on record, but gives the same keys. */
    private readonly sameOnce = new Set<string>(),
  ) {}

  /** The stored name of a source. */
  source(name: string): string {
    return this.stored("source", name);
  }

  /** The stored name of a handler or destination. */
  handler(name: string): string {
    return this.stored("handler", name);
  }

  /** The stored name of a scope or an order group, which follows the handler whose name it is. */
  scope(name: string): string {
    return (this.anyAlias && this.find("handler", name)?.scope) || name;
  }

  stored(kind: NameKind, name: string): string {
    return (this.anyAlias && this.find(kind, name)?.stored) || name;
  }

  /** What users see for any alias: the config's name, or else the latest. */
  current(kind: NameKind, name: string): string {
    return (this.anyAlias && this.#see().current.get(keyOf(kind, this.stored(kind, name)))) || name;
  }

  find(kind: NameKind, name: string): NameRecord | undefined {
    return this.#see().records.get(keyOf(kind, name));
  }

  known(kind: NameKind): string[] {
    return (this.#stored?.names ?? []).flatMap((it) => (it.kind === kind ? it.name : []));
  }

  /** The message as it is stored: in the queue and the lane of its destination's stored name. */
  address(message: NewMessage): NewMessage {
    return addressedTo(message, this.handler(message.destination));
  }

  get anyAlias(): boolean {
    return this.#see().anyAlias;
  }

  get loaded(): boolean {
    return this.#stored !== undefined;
  }

  get merging(): boolean {
    return this.#stored?.names.some(({ merging }) => merging) ?? false;
  }

  /** Whether a handler of this config must wait: it or its source is in doubt, or is still being merged. */
  isHeld(handler: string): boolean {
    return this.#see().held.has(handler);
  }

  /** Whether it is held until an operator acts, and not just for a merge. */
  isInDoubt(handler: string): boolean {
    return this.isHeld(handler) && !this.merging;
  }

  get anyHeld(): boolean {
    return this.#see().held.size > 0;
  }

  /** Those of every config that uses the database. */
  holds(records: NameRecord[] = this.#stored?.names ?? []): Hold[] {
    return records
      .filter(({ resembles, forgotten }) => resembles.length > 0 && !forgotten)
      .map(({ kind, name, resembles }) => {
        const saidNewToo = resembles.find((like) => mayHaveLeftItsLine(records, kind, like));
        return {
          kind,
          name: this.current(kind, name),
          resembles: resembles.map((like) => this.current(kind, like)),
          saidNewToo: saidNewToo && this.current(kind, saidNewToo),
        };
      });
  }

  /** Where this config contradicts the aliases that are stored. */
  conflicts(): string[] {
    return [...new Set(this.#see().conflicts.values())];
  }

  /** The handlers of this config whose earlier keys would not count. */
  keyChanges(): KeyChange[] {
    return this.#see().keyChanges;
  }

  clearOnce(handler: string): void {
    this.sameOnce.add(handler);
    this.#view = undefined;
  }

  refuseConflicts(): void {
    const conflicts = this.conflicts();
    if (conflicts.length > 0) throw configError(conflicts.join(" "));
  }

  /** Reads the names, unless the copy is younger than `maxAge` milliseconds. It declares nothing. */
  async refresh(maxAge = 0): Promise<void> {
    if (performance.now() - this.#readAt < maxAge) return;
    // Callers that accept an older copy share one read.
    if (maxAge > 0 && this.#reading) return this.#reading;
    this.#reading = this.learn(() => this.store.names.read())
      .then(ignore)
      .finally(() => {
        this.#reading = undefined;
      });
    return this.#reading;
  }

  /** Runs a store operation that gives the names, and keeps them. */
  async learn<Result extends StoredNames | undefined>(operation: () => Promise<Result>): Promise<Result> {
    const askedAt = performance.now();
    const result = await operation();
    if (!result) return result;
    // A lower version is an answer that was overtaken, unless none came meanwhile: then the database was restored.
    if (result.version >= (this.#stored?.version ?? 0) || this.#receivedAt < askedAt) {
      this.#stored = { version: result.version, names: result.names };
      this.#readAt = askedAt;
      this.#receivedAt = performance.now();
      this.#view = undefined;
    }
    return result;
  }

  configChanged(): void {
    this.#view = undefined;
  }

  /** The next use of the store reads the names again. */
  forget(): void {
    this.#stored = undefined;
    this.#view = undefined;
    this.#readAt = -Infinity;
  }

  #see(): View {
    this.#view ??= viewOf(this.#stored?.names ?? [], this.config(), this.sameOnce);
    return this.#view;
  }
}

function viewOf(stored: NameRecord[], config: ConfiguredName[], sameOnce: Set<string>): View {
  const records = new Map(stored.map((record) => [keyOf(record.kind, record.name), record]));
  const find = (kind: NameKind, name: string): NameRecord | undefined => records.get(keyOf(kind, name));
  const conflicts = new Map<string, string>();
  const mayConflict = stored.some((it) => it.name !== it.stored) || config.some((it) => it.formerly?.length);
  for (const it of mayConflict ? config : []) {
    const conflict = conflictOf(it, config, find);
    if (conflict) conflicts.set(keyOf(it.kind, it.name), conflict);
  }

  // A command may run with a config that is not deployed yet. It must find what the app will find.
  for (const { kind, name, type, formerly = [] } of config) {
    const [first] = formerly;
    if (first === undefined || find(kind, name) || conflicts.has(keyOf(kind, name))) continue;
    const known = formerly.map((former) => find(kind, former)).findLast((record) => record !== undefined);
    const { stored: to = first, scope = first } = known ?? {};
    const record = {
      kind,
      name,
      type,
      stored: to,
      scope,
      resembles: [],
      keySpaces: [],
      saidNew: false,
      forgotten: false,
      merging: false,
      position: 0,
    };
    records.set(keyOf(kind, name), record);
  }

  const storedKey = (kind: NameKind, name: string): string => keyOf(kind, find(kind, name)?.stored ?? name);
  const latestLast = [...stored].sort((a, b) => a.position - b.position);
  const current = new Map([...latestLast, ...config].map(({ kind, name }) => [storedKey(kind, name), name]));
  const unsettled = new Set(
    stored.filter((it) => it.merging || it.resembles.length > 0).map((it) => keyOf(it.kind, it.stored)),
  );
  const waits = (kind: NameKind, name: string): boolean =>
    unsettled.has(storedKey(kind, name)) || conflicts.has(keyOf(kind, name));
  const held = config.filter(
    ({ kind, name, takes }) => kind === "handler" && (waits(kind, name) || (takes && waits("source", takes.source))),
  );
  const anyAlias = [...records.values()].some(({ name, stored: to }) => name !== to);
  const changes = keyChanges(config, find).filter(({ handler, part }) => part !== "once" || !sameOnce.has(handler));
  const heldNames = new Set([...held.map(({ name }) => name), ...changes.map(({ handler }) => handler)]);
  return { records, current, conflicts, keyChanges: changes, held: heldNames, anyAlias };
}
