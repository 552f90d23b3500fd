import { NAME_ROWS, type NameRow, toNameRecord } from "../sql/names/read.js";
import { underStoredNames } from "../sql/names/update.js";
import { decodeRow, join, type Query, type Row, row, type Sql, sql } from "../sql/query.js";
import { OLD_ROUTE_GRACE, ROUTE_ROWS } from "../sql/queue/routes.js";
import { type PatternRow, patternRows, patternsAreInStep } from "../sql/unhandled/patterns.js";
import type { Declaration, Route, StoredRoutes } from "../store.js";

interface Snapshot {
  version: number;
  databaseId: string;
  environment: string | null;
  routes: Row[];
  /** Those that the next declaration of their handler ends, unless it has them. */
  oldRoutes: Row[];
  names: Row[];
  handlers: Row[];
  patterns: Row[];
  started: Row[];
}

const asJson = (query: Sql): Sql => sql`to_json(array(select to_json(found) from (${query}) found))`;

/** One statement, so that the version and the stamp belong to the rest. */
const SNAPSHOT = sql`
  select routes_version as version, database_id, environment,
    ${asJson(ROUTE_ROWS)} as routes,
    ${asJson(sql`select * from holdhook.routes where seen_at < holdhook.now() - ${OLD_ROUTE_GRACE}`)} as old_routes,
    ${asJson(NAME_ROWS)} as names,
    ${asJson(sql`select name, kind from holdhook.handlers`)} as handlers,
    ${asJson(patternRows(sql`1 = 1`))} as patterns,
    ${asJson(sql`select source from holdhook.sources where first_started_at is not null`)} as started
  from holdhook.meta`;

const decoded = <Shape>(found: Row[]): Shape[] => found.map(decodeRow) as Shape[];
const keyOf = ({ handler, source, types, laneGroup }: Route): string =>
  JSON.stringify([handler, source, types, laneGroup]);

/**
 * A declaration in two statements, for a config that the database knows as it is. It locks nothing: a change that
 * overtakes it raises the version, and the first accept then finds the routes stale.
 */
export function* confirmRoutes(declaration: Declaration, environment: string | null): Query<StoredRoutes | undefined> {
  const found = yield* row<Snapshot>(SNAPSHOT);
  if (found?.environment !== environment) return undefined;
  const routes = decoded<Route>(found.routes);
  const names = decoded<NameRow>(found.names).map(toNameRecord);
  if (declaration.judge?.(names, routes).length) return undefined;
  const own = declaration.judge ? underStoredNames(declaration, names) : declaration;
  if (!changesNothing(own, routes, found) || !(yield* markSeen(own.routes))) return undefined;
  const startedSources = decoded<{ source: string }>(found.started);
  return { version: found.version, databaseId: found.databaseId, routes, names, startedSources };
}

function changesNothing(own: Declaration, routes: Route[], found: Snapshot): boolean {
  const kinds = new Map(decoded<Declaration["handlers"][number]>(found.handlers).map((it) => [it.name, it.kind]));
  const [declared, stored] = [new Set(own.routes.map(keyOf)), new Set(routes.map(keyOf))];
  const wouldEnd = (old: Route): boolean =>
    !declared.has(keyOf(old)) && own.handlers.some(({ name }) => name === old.handler);
  const patterns = decoded<PatternRow>(found.patterns);
  return (
    own.handlers.every(({ name, kind }) => kinds.get(name) === kind) &&
    [...declared].every((key) => stored.has(key)) &&
    !decoded<Route>(found.oldRoutes).some(wouldEnd) &&
    patternsAreInStep(routes, patterns) &&
    patterns.every(({ owedAfter }) => owedAfter === null)
  );
}

/** False if a route is locked or gone: another process may be about to end it. Waiting for it could deadlock. */
function* markSeen(routes: Route[]): Query<boolean> {
  if (routes.length === 0) return true;
  const keys = routes.map((it) => sql`(${it.handler}, ${it.source}, ${it.types}, ${it.laneGroup})`);
  const marked = yield sql`
    update holdhook.routes set seen_at = holdhook.now() where (handler, source, types, lane_group) in (
      select handler, source, types, lane_group from holdhook.routes
      where (handler, source, types, lane_group) in (values ${join(keys)}) for update skip locked)
    returning 1 as one`;
  return marked.length === routes.length;
}
