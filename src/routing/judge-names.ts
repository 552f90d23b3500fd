import type { JudgeNames, NameKind, NameRecord, Route } from "../store/store.js";
import { patternsOverlap } from "../support/patterns.js";
import { type ConfiguredName, conflictOf, mayHaveLeftItsLine } from "./formerly.js";
import { newKeySpaces, recordedKeySpaces } from "./key-spaces.js";

/** Decides what the `declared` names of a config stand for, and whether any may be a rename that nobody has stated. */
export function judgeNames(config: readonly ConfiguredName[], declared: readonly ConfiguredName[]): JudgeNames {
  return (stored, routes) => {
    const judgement = new Judgement(stored, routes, config);
    // A handler is compared with those of its source, so sources are judged first.
    for (const kind of ["source", "handler"]) {
      for (const name of declared) if (name.kind === kind) judgement.declare(name);
    }
    const before = new Set(stored.map((record) => JSON.stringify(record)));
    return judgement.records.filter((record) => !before.has(JSON.stringify(record)));
  };
}

class Judgement {
  readonly records: NameRecord[];

  constructor(
    stored: NameRecord[],
    private readonly routes: Route[],
    private readonly config: readonly ConfiguredName[],
  ) {
    this.records = structuredClone(stored);
  }

  declare(it: ConfiguredName): void {
    const { kind, name, formerly = [] } = it;
    const own = this.#find(kind, name);
    const isNew = !own && formerly.every((former) => !this.#find(kind, former));
    // A wrong alias could never be undone, so a name with a conflict is not recorded. `Names` holds its jobs.
    if (formerly.length > 0 && conflictOf(it, this.config, (...args) => this.#find(...args))) return;
    const wasHeld = (own && this.#first(own).resembles.length > 0) ?? false;
    const resembles = isNew ? this.#likeNames(it) : [];
    const target = this.#target(it) ?? this.#add(kind, formerly[0] ?? name, undefined, resembles);
    for (const alias of [...formerly, name]) this.#link(kind, alias, target, alias === name);

    if (it.startsAfresh) this.#first(target).resembles = [];
    else if (it.formerly?.length === 0) this.#sayNew(this.#first(target));
    for (const record of this.#aliasesOf(target)) Object.assign(record, { type: it.type, forgotten: false });
    const added = newKeySpaces(it, this.config, (...args) => this.#find(...args));
    this.#first(target).keySpaces = recordedKeySpaces(it, this.#first(target).keySpaces, added);
    if (kind === "source" && wasHeld && this.#first(target).resembles.length === 0) this.#releaseHandlers();
  }

  #sayNew(record: NameRecord): void {
    record.resembles = record.resembles.filter((like) => mayHaveLeftItsLine(this.records, record.kind, like));
    record.saidNew = true;
  }

  /** Of the known names among its own and its former ones, the one that the others join: settled, then oldest. */
  #target({ kind, name, formerly = [] }: ConfiguredName): NameRecord | undefined {
    const held = (record: NameRecord): number => Number(this.#first(record).resembles.length > 0);
    return [name, ...formerly.toReversed()]
      .flatMap((it) => this.#find(kind, it) ?? [])
      .sort((a, b) => held(a) - held(b) || this.#first(a).position - this.#first(b).position)[0];
  }

  #link(kind: NameKind, name: string, target: NameRecord, isCurrent: boolean): void {
    const known = this.#find(kind, name);
    const { stored, scope } = target;
    if (!known) {
      // Messages and imported keys can stand under a handler's name that no process has declared.
      const added = Object.assign(this.#add(kind, name, target, []), { merging: kind === "handler" });
      if (!isCurrent) added.position = 0;
    } else if (known.stored !== stored) {
      for (const alias of this.#aliasesOf(known)) Object.assign(alias, { stored, scope, resembles: [], merging: true });
    }
  }

  /** The stored names that this config lacks, and of which `it` could be a rename. */
  #likeNames({ kind, type, takes }: ConfiguredName): string[] {
    const configured = this.config
      .filter((other) => other.kind === kind)
      .flatMap(({ name, formerly = [] }) => [name, ...formerly].map((it) => this.#storedName(kind, it)));
    const lacking = this.records.filter(
      (it) => it.kind === kind && it.name === it.stored && !it.forgotten && !configured.includes(it.stored),
    );
    // Format 1 did not record a source's provider.
    if (kind === "source") return lacking.filter((it) => (it.type ?? type) === type).map(({ name }) => name);
    if (!takes) return [];
    // A held source may itself be a rename, so the handlers of the sources that it resembles count too.
    const source = this.#find("source", takes.source);
    const sources = [takes.source, ...(source ? this.#first(source).resembles : [])];
    const overlaps = (route: Route): boolean =>
      sources.some((it) => this.#sameSource(it, route.source)) && patternsOverlap(takes.types, JSON.parse(route.types));
    return lacking.filter(({ name }) => this.#routesOf(name).some(overlaps)).map(({ name }) => name);
  }

  /** Once a source is settled, a handler that was held only because of the doubt about that source is free. */
  #releaseHandlers(): void {
    for (const held of this.records.filter(({ kind }) => kind === "handler")) {
      const own = this.#routesOf(held.name).flatMap(({ source }) => [
        source,
        ...(this.#find("source", source)?.resembles ?? []),
      ]);
      const elsewhere = ({ source }: Route): boolean => !own.some((it) => this.#sameSource(it, source));
      held.resembles = held.resembles.filter((like) => {
        const routes = this.#routesOf(like);
        return own.length === 0 || routes.length === 0 || !routes.every(elsewhere);
      });
    }
  }

  #add(kind: NameKind, name: string, aliasOf: NameRecord | undefined, resembles: string[]): NameRecord {
    const { stored = name, scope = name } = aliasOf ?? {};
    const position = this.records.reduce((last, it) => Math.max(last, it.position), 0) + 1;
    const record = {
      kind,
      name,
      stored,
      scope,
      type: null,
      resembles,
      keySpaces: [],
      saidNew: false,
      forgotten: false,
      merging: false,
      position,
    };
    this.records.push(record);
    return record;
  }

  #find(kind: NameKind, name: string): NameRecord | undefined {
    return this.records.find((it) => it.kind === kind && it.name === name);
  }

  /** The record of the stored name, which has the hold for all its aliases. */
  #first({ kind, stored }: NameRecord): NameRecord {
    return this.#find(kind, stored) as NameRecord;
  }

  #aliasesOf({ kind, stored }: NameRecord): NameRecord[] {
    return this.records.filter((it) => it.kind === kind && it.stored === stored);
  }

  #storedName(kind: NameKind, name: string): string {
    return this.#find(kind, name)?.stored ?? name;
  }

  #sameSource(one: string, other: string): boolean {
    return this.#storedName("source", one) === this.#storedName("source", other);
  }

  #routesOf(handler: string): Route[] {
    const stored = this.#storedName("handler", handler);
    return this.routes.filter((route) => this.#storedName("handler", route.handler) === stored);
  }
}
