import type {
  AuditEntry,
  Declaration,
  JudgeNames,
  NameKind,
  NameRecord,
  StoredNames,
  StoredRoutes,
} from "../../store.js";
import { recordActions } from "../admin/audit.js";
import { keyScopes } from "../history/workload.js";
import { type Query, sql } from "../query.js";
import { readRoutes, routesChanged } from "../queue/routes.js";
import { readNames } from "./read.js";

type Declare = (declaration: Declaration) => Query<StoredRoutes>;

/** Judges a process's names in the transaction that declares its routes, so that the next name is compared with both. */
export const judgingNames = (declare: Declare): Declare =>
  function* (declaration) {
    const { judge } = declaration;
    return yield* declare(judge ? underStoredNames(declaration, yield* applyJudgement(judge)) : declaration);
  };

export function underStoredNames(declaration: Declaration, names: NameRecord[]): Declaration {
  const find = (kind: NameKind, name: string): Pick<NameRecord, "stored" | "scope"> =>
    names.find((it) => it.kind === kind && it.name === name) ?? { stored: name, scope: name };
  const handlers = declaration.handlers.map((it) => ({ ...it, name: find("handler", it.name).stored }));
  const routes = declaration.routes.map((it) => ({
    ...it,
    handler: find("handler", it.handler).stored,
    source: find("source", it.source).stored,
    laneGroup: find("handler", it.laneGroup).scope,
  }));
  // A config that has two aliases of one handler cannot start, but it still accepts.
  return {
    ...declaration,
    handlers: uniqueBy(handlers, ({ name }) => name),
    routes: uniqueBy(routes, (route) => JSON.stringify(route)),
  };
}

function uniqueBy<Item>(items: Item[], keyOf: (item: Item) => string): Item[] {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}

export function* updateNames(
  judge: JudgeNames,
  entry: (AuditEntry & { target: string }) | undefined,
): Query<StoredNames> {
  yield* applyJudgement(judge);
  if (entry) yield* recordActions(entry, [{ target: entry.target }]);
  return yield* readNames();
}

/** Gives every record as it then is. */
function* applyJudgement(judge: JudgeNames): Query<NameRecord[]> {
  yield sql`select 1 from holdhook.meta for update`;
  const { names, routes } = yield* readRoutes();
  const changed = judge(names, routes);
  if (changed.length === 0) return names;
  const scopes = changed.some(({ name, scope }) => name !== scope) ? yield* keyScopes() : [];
  for (const record of changed) {
    const { kind, name, stored, type, resembles, keySpaces, saidNew, forgotten, merging, position } = record;
    const before = names.find((it) => it.kind === kind && it.name === name);
    const neverRan = !before || before.resembles.length > 0;
    // A handler that spelt out `scope: "billing"` and is now named "billing" has its keys under the new name already.
    const keysAreHere = neverRan && scopes.includes(name) && !scopes.includes(record.scope);
    const scope = keysAreHere ? name : record.scope;
    yield sql`
      insert into holdhook.names
        (kind, name, stored, scope, type, resembles, key_spaces, said_new, forgotten, merging, position)
      values (${kind}, ${name}, ${stored}, ${scope}, ${type}, ${JSON.stringify(resembles)},
        ${JSON.stringify(keySpaces)}, ${saidNew}, ${forgotten}, ${merging}, ${position})
      on conflict (kind, name) do update set stored = excluded.stored, scope = excluded.scope, type = excluded.type,
        resembles = excluded.resembles, key_spaces = excluded.key_spaces, said_new = excluded.said_new,
        forgotten = excluded.forgotten, merging = excluded.merging`;
  }
  // Two versions of a config may disagree about a type. They must not make each other's routes stale in turn.
  const withoutType = (record: NameRecord): string => JSON.stringify({ ...record, type: null });
  if (changed.some((record) => !names.map(withoutType).includes(withoutType(record)))) yield* routesChanged();
  return (yield* readNames()).names;
}
