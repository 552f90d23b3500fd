import { clearUnchangedOnce } from "../../attempt/compare-once.js";
import { anyWants } from "../../routing/claim-filter.js";
import { describeHold } from "../../routing/names.js";
import type { Route, UnwantedGroup } from "../../store/store.js";
import { formatDuration } from "../../support/duration.js";
import { typeMatcher } from "../../support/patterns.js";
import type { Facts } from "./checks.js";
import type { Problem } from "./problem.js";

/** Jobs that wait because of a deploy: for somebody to say what a name means, or for a version that takes them. */
export async function nameProblems({ engine, now, maxLag }: Facts): Promise<Problem[]> {
  const { names } = engine.router;
  await clearUnchangedOnce(engine);
  const holds = names.holds();
  // An older version leaves a held source's jobs too. Those need the hold settled, and must not be discarded.
  const unwanted = (await engine.store.names.unwanted()).filter(
    ({ waited, handler, source }) =>
      waited > maxLag && !holds.some(({ kind, name }) => name === (kind === "source" ? source : handler)),
  );
  const recentRoutes = unwanted.length > 0 ? await engine.store.health.routesSeenAfter(now - maxLag) : [];
  const isTaken = (jobs: UnwantedGroup): boolean =>
    anyWants(names.config(), jobs) || recentRoutes.some((route) => leadsTo(route, jobs));
  return [
    ...holds.map(
      (hold): Problem => ({ code: "held", about: `${hold.kind} ${hold.name}`, message: describeHold(hold) }),
    ),
    ...names.conflicts().map((message): Problem => ({ code: "held", message })),
    ...names
      .keyChanges()
      .map(({ handler, part, message }): Problem => ({ code: "held", about: `${part} of ${handler}`, message })),
    ...unwanted.map((jobs) => (isTaken(jobs) ? lateProblem(jobs) : unwantedProblem(jobs))),
  ];
}

function leadsTo(route: Route, { handler, source, type }: UnwantedGroup): boolean {
  return route.handler === handler && route.source === source && typeMatcher(JSON.parse(route.types))(type as string);
}

/** A deploy sets jobs aside for a moment, and they may be late already. Some version takes them, so none is to be discarded. */
function lateProblem({ handler, waited }: UnwantedGroup): Problem {
  return {
    code: "lag",
    about: handler,
    message:
      `A job of "${handler}" has been due for ${formatDuration(waited)}, and waits for a worker whose version takes it; ` +
      "finish the deploy, or start one.",
  };
}

function unwantedProblem({ handler, source, type, waited }: UnwantedGroup): Problem {
  const what = type === null ? "messages" : `${JSON.stringify(type)} from "${source}"`;
  // The type is the sender's text, and an operator will paste the command into a shell.
  const word = type === null || /^\w[\w./:-]*$/.test(type) ? type : `'${type.replaceAll("'", "'\\''")}'`;
  const discard = `holdhook discard --handler ${handler}${type === null ? "" : ` --source ${source} --type ${word}`}`;
  return {
    code: "unwanted",
    about: `${handler} (${what})`,
    message:
      `Jobs of "${handler}" have waited ${formatDuration(waited)} for a version of it that takes ${what}; ` +
      `deploy one, or give them up with \`${discard}\`.`,
  };
}
