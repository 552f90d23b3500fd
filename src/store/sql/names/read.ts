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

/**
 * An alias is also merging if it has rows again: a process that had not heard of it yet may have written them after the
 * merge. Aliases last for good, so this is one statement however many there are.
 */
export const NAME_ROWS: Sql = sql`
  select kind, name, stored, scope, type, resembles, key_spaces, said_new, forgotten, position, case
    when merging = 1 then 1
    when name = stored then 0
    when kind = 'source' and name = (select min(source) from holdhook.events where source >= n.name) then 1
    when kind = 'handler'
      and name = (select min(handler) from holdhook.jobs where ${CLAIMABLE} and handler >= n.name) then 1
    else 0 end as merging
  from holdhook.names n order by position, kind, name`;

export function* nameRecords(): Query<NameRecord[]> {
  return (yield* rows<NameRow>(NAME_ROWS)).map(toNameRecord);
}

export function toNameRecord(it: NameRow): NameRecord {
  const lists = { resembles: JSON.parse(it.resembles), keySpaces: JSON.parse(it.keySpaces) };
  return { ...it, ...lists, saidNew: it.saidNew === 1, forgotten: it.forgotten === 1, merging: it.merging === 1 };
}

export function* underStoredName(message: NewMessage): Query<NewMessage> {
  const [stored = message.destination] = yield* column<string>(
    sql`select stored as value from holdhook.names where kind = 'handler' and name = ${message.destination}`,
  );
  return addressedTo(message, stored);
}
