// What names stand for, and which handlers are owed which events.
import { type Config, MINUTE, type Part, ROLES, roleOf, rolesIn, TYPES, type Types } from "../config.js";

const OLD_ROUTE_GRACE = 5 * MINUTE;
const HOLDS = ["no", "maybe", "yes"] as const;

/** A source, handler or destination as the database knows it. All its aliases share one object. */
export interface Identity {
  role: string;
  firstName: string;
  /** "maybe" where the docs leave it open. */
  held: (typeof HOLDS)[number];
  /** Some config has given it `formerly: []`. */
  saidNew?: boolean;
  forgotten: boolean;
  paused: boolean;
}

export interface Route {
  handler: string;
  source: string;
  types: Types;
  seenAt: number;
}

export interface Names {
  /** By name, oldest first. */
  identities: Map<string, Identity>;
  routes: Route[];
  /** Roles that have at some time been stored as two, after a rename without `formerly`. */
  split: Set<string>;
}

/** Oldest first. */
export const identitiesOf = ({ identities }: Names, role: string) =>
  [...new Set(identities.values())].filter((it) => it.role === role);

export const same = ({ identities }: Names, one: string, other: string) =>
  one === other || (identities.has(one) && identities.get(one) === identities.get(other));

/** The routes on which an event of this type goes from a source of this name. */
export const routesFor = (names: Names, source: string, type: string) =>
  names.routes.filter((route) => same(names, route.source, source) && TYPES[route.types].takes.includes(type));

const knownAs = ({ identities }: Names, { name, formerly = [] }: Part) =>
  [...formerly, name].flatMap((it) => identities.get(it) ?? []);

/** What a process does when it starts, and every few seconds after that. Gives the routes that are new. */
export function declare(names: Names, config: Config, now: number): Route[] {
  const roles = rolesIn(config);
  for (const role of roles) {
    const part = config[role];
    const known = knownAs(names, part);
    const identity = known.length > 0 ? merge(names, known) : newIdentity(names, config, role);
    for (const name of [...(part.formerly ?? []), part.name]) names.identities.set(name, identity);
    if (part.formerly?.length === 0) sayNew(names, identity);
    identity.forgotten = false;
  }
  return roles.flatMap((role) => (ROLES[role].source ? declareRoute(names, config, role, now) : []));
}

/** The line does not settle a likeness to a name that had it too. */
function sayNew({ identities }: Names, identity: Identity): void {
  const { kind } = ROLES[identity.role];
  const inDoubt = [...identities.values()].some((it) => it !== identity && it.saidNew && ROLES[it.role].kind === kind);
  Object.assign(identity, { held: inDoubt && identity.held !== "no" ? "maybe" : "no", saidNew: true });
}

function newIdentity(names: Names, config: Config, role: string): Identity {
  const { name, formerly } = config[role];
  if (identitiesOf(names, role).length > 0) names.split.add(role);
  return { role, firstName: formerly?.[0] ?? name, held: judge(names, config, role), forgotten: false, paused: false };
}

function declareRoute(names: Names, config: Config, role: string, now: number): Route[] {
  const { name, types } = config[role];
  const route = { handler: name, source: config[ROLES[role].source!].name, types, seenAt: now };
  const own = names.routes.filter(({ handler }) => same(names, handler, name));
  const isEqual = (it: Route) => it.types === types && same(names, it.source, route.source);
  const ended = own.filter((it) => isEqual(it) || it.seenAt < now - OLD_ROUTE_GRACE);
  names.routes = [...names.routes.filter((it) => !ended.includes(it)), route];
  return own.some(isEqual) ? [] : [route];
}

/** Whether a name that the database has never seen is held: is a like one stored, which this config lacks? */
function judge(names: Names, config: Config, role: string, among = Object.keys(ROLES)): Identity["held"] {
  const { kind, source } = ROLES[role];
  const { formerly, types } = config[role];
  if (kind === "destination") return "no";
  const configured = rolesIn(config).flatMap((it) => knownAs(names, config[it]));
  const lacking = among
    .filter((it) => ROLES[it].kind === kind)
    .flatMap((it) => identitiesOf(names, it))
    .filter((it) => !it.forgotten && !configured.includes(it));
  if (lacking.length === 0) return "no";
  // It says that it is new, or names a predecessor that this database has never seen.
  if (formerly) return "maybe";
  if (!source) return "yes";
  const overlapping = names.routes.filter(
    (route) =>
      lacking.includes(names.identities.get(route.handler)!) &&
      TYPES[route.types].takes.some((type) => TYPES[types].takes.includes(type)),
  );
  const sourceNames = [config[source].name, ...(config[source].formerly ?? [])];
  if (overlapping.some((route) => sourceNames.some((it) => same(names, it, route.source)))) return "yes";
  const sourceInDoubt = knownAs(names, config[source]).some(({ held }) => held !== "no");
  return sourceInDoubt || lacking.some((it) => names.split.has(it.role)) ? "maybe" : "no";
}

/** Makes several identities one: the settled one, or else the oldest. */
export function merge(names: Names, some: Identity[]): Identity {
  const all = [...new Set(names.identities.values())].filter((it) => some.includes(it));
  const [target] = all.toSorted((a, b) => HOLDS.indexOf(a.held) - HOLDS.indexOf(b.held));
  target.saidNew = all.some(({ saidNew }) => saidNew);
  for (const [name, identity] of names.identities) if (all.includes(identity)) names.identities.set(name, target);
  return target;
}

export function forget(names: Names, identity: Identity): void {
  Object.assign(identity, { forgotten: true, paused: false });
  names.routes = names.routes.filter(({ handler }) => names.identities.get(handler) !== identity);
}

/**
 * holdhook cannot see a rename if the old name is forgotten, takes other types, or was lost with a restore. The docs
 * ask for `formerly` there, so this gives the config as a developer who follows them would deploy it.
 */
export function withNeededFormerly(names: Names, config: Config): Config {
  const result = { ...config };
  for (const role of rolesIn(config)) {
    const part = config[role];
    if (knownAs(names, part).length > 0) continue;
    const stored = [...names.identities.keys()].filter((name) => roleOf(name) === role);
    const noticed = ROLES[role].kind === "destination" || judge(names, result, role, [role]) === "yes";
    if (stored.length > 0 && !noticed) result[role] = { ...part, formerly: stored };
    if (stored.length === 0 && part.name !== role) result[role] = { ...part, formerly: [role] };
  }
  return result;
}
