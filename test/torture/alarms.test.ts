import { expect, test } from "vitest";
import { checkAlarms } from "./alarms.js";
import { MAX_LAG } from "./sources.js";

const lateJobs = [{ handler: "credit", createdAt: 0, endedAt: 2 * MAX_LAG }];
const alerts = [{ type: "health.test", data: { code: "test", message: "", at: 0 } }];

test.each([
  ["while a job of that handler is late", {}, false],
  ["under the handler's later name", { about: "credit-12" }, false],
  ["before the job is late", { at: MAX_LAG - 1 }, true],
  ["long after the job has ended", { at: 3 * MAX_LAG }, true],
  ["about another handler", { about: "refund" }, true],
  ["with a code that blames something else", { code: "unwanted" }, true],
])("the checker judges an alarm of lateness by the tables: %s", (_, change, isFalse) => {
  const problem = { code: "lag", about: "credit", message: "late", at: MAX_LAG + 1, ...change };
  const { falseAlarms } = checkAlarms({ alerts, polls: [[problem]], lastPolls: [], longestOutage: 0, lateJobs }, []);
  expect(falseAlarms).toHaveLength(isFalse ? 1 : 0);
});
