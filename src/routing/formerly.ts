import type { KeySpace, NameKind, NameRecord } from "../store/store.js";
import { configError } from "../support/errors.js";
import { checkName } from "../support/options.js";

/** A source, handler or destination, as far as its name is concerned. */
export interface ConfiguredName {
  kind: NameKind;
  name: string;
  /** A source's provider, or "handler" or "destination". */
  type: string;
  /** Empty where the config says that the name is new, and undefined where it does not say. */
  formerly: readonly string[] | undefined;
  /** Set for a handler of events. */
  takes?: { source: string; types: readonly string[] | null; matches(type: string): boolean } | undefined;
  keySpaces?: KeySpace[] | undefined;
  /** An operator has said that it is new, so keys under other names and its earlier key spaces need not count. */
  startsAfresh?: boolean;
}

export type FindName = (kind: NameKind, name: string) => NameRecord | undefined;

/** Reads a `formerly` option, and checks it and the name against the others of its kind. */
export function checkedFormerly(
  name: string,
  option: unknown,
  others: readonly Pick<ConfiguredName, "name" | "formerly">[],
): readonly string[] | undefined {
  const formerly = option === undefined ? undefined : [...new Set([option].flat() as string[])];
  for (const former of formerly ?? []) {
    checkName(former, `former`);
    if (former === name) throw configError(`"${name}" has its own name as formerly; give the name that it had before.`);
  }
  for (const other of others) {
    if (formerly?.includes(other.name)) throw stillInConfig(name, other.name);
    if (other.formerly?.includes(name)) throw stillInConfig(other.name, name);
    const shared = formerly?.find((former) => other.formerly?.includes(former));
    if (shared) throw configError(`"${other.name}" and "${name}" are both formerly "${shared}"; ${SPLIT}.`);
  }
  return formerly;
}

const SPLIT = "only one can take a name over, and handlers share effect keys through scope";

function stillInConfig(name: string, former: string): Error {
  return configError(`"${name}" is formerly "${former}", which is still in the config; ${SPLIT}.`);
}

/**
 * Whether `formerly: []` proves nothing against this like name. That name had the line too, and a rename that changes
 * only the name carries it over.
 */
export function mayHaveLeftItsLine(records: readonly NameRecord[], kind: NameKind, like: string): boolean {
  const stored = records.find((it) => it.kind === kind && it.name === like)?.stored;
  return records.some((it) => it.kind === kind && it.stored === stored && it.saidNew);
}

/** What is wrong with a name that only the database can show, if anything. */
export function conflictOf(it: ConfiguredName, config: readonly ConfiguredName[], find: FindName): string | undefined {
  const known = (named: ConfiguredName): NameRecord[] =>
    [named.name, ...(named.formerly ?? [])].flatMap((name) => find(named.kind, name) ?? []);
  const own = known(it);
  for (const other of config) {
    if (other.kind !== it.kind || other.name === it.name) continue;
    const shared = known(other).find(({ stored }) => own.some((record) => record.stored === stored));
    if (!shared) continue;
    const both = [it.name, other.name].sort().join('" and "');
    return `"${both}" both stand for the ${it.kind} that was first named "${shared.stored}", and a rename is lasting; give the new one a name that was never used, and no former name.`;
  }
  const unlike = own.find(({ name, type }) => it.kind === "handler" && name !== it.name && type && type !== it.type);
  return (
    unlike &&
    `"${unlike.name}" was a ${unlike.type}, so the ${it.type} "${it.name}" cannot take its jobs; remove its formerly.`
  );
}
