import { addressedTo, type NameRecord, type NewMessage, type StoredNames } from "../../store.js";
import { CLAIMABLE } from "../planner.js";
import { column, type Query, rows, type Sql, scalar, sql } from "../query.js";

export type NameRow = Omit<NameRecord, "resembles" | "keySpaces" | "saidNew" | "forgotten" | "merging"> & {
  resembles: string;
  keySpaces: string;
  saidNew: number;
  forgotten: number;
  merging: number;
};

export function* readNames(): Query<StoredNames> {
  // The version is read first: if a name changes in between, the copy counts as stale.
  const version = yield* scalar<number>(sql`select routes_version as value from holdhook.meta`);
  return { version, names: yield* nameRecords() };
}

export const NAME_ROWS: Sql = sql`
  select kind, name, stored, scope, type, resembles, key_spaces, said_new, forgotten, merging, position
  from holdhook.names order by position, kind, name`;

export function* nameRecords(): Query<NameRecord[]> {
  return yield* toNameRecords(yield* rows<NameRow>(NAME_ROWS));
}

export function* toNameRecords(found: NameRow[]): Query<NameRecord[]> {
  const records: NameRecord[] = [];
  for (const it of found) {
    const merging = it.merging === 1 || (it.name !== it.stored && (yield* hasStrays(it)));
    const lists = { resembles: JSON.parse(it.resembles), keySpaces: JSON.parse(it.keySpaces) };
    records.push({ ...it, ...lists, saidNew: it.saidNew === 1, forgotten: it.forgotten === 1, merging });
  }
  return records;
}

/** A process that had not heard of an alias yet may have written under it after the merge. */
function* hasStrays({ kind, name }: NameRow): Query<boolean> {
  const first =
    kind === "source"
      ? sql`select min(source) as value from holdhook.events where source >= ${name}`
      : sql`select min(handler) as value from holdhook.jobs where ${CLAIMABLE} and handler >= ${name}`;
  return (yield* scalar<string | null>(first)) === name;
}

export function* underStoredName(message: NewMessage): Query<NewMessage> {
  const [stored = message.destination] = yield* column<string>(
    sql`select stored as value from holdhook.names where kind = 'handler' and name = ${message.destination}`,
  );
  return addressedTo(message, stored);
}
