// Judges G10: what the app told its operator, against what was wrong on purpose.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { firstNameOf } from "./releases.js";
import { MAX_LAG } from "./sources.js";

export interface SeenProblem {
  code: string;
  about?: string | null;
  message: string;
  /** When the rig heard of it, or when an alert says that it began. */
  at: number;
}

/** A job that took longer than `MAX_LAG` to come to its end. */
export interface LateJob {
  handler: string;
  createdAt: number;
  endedAt: number;
}

export interface Alarms {
  alerts: { type: string; data: SeenProblem }[];
  /** What each process's health said, once a second throughout, and then when all was over. */
  polls: SeenProblem[][];
  lastPolls: SeenProblem[][];
  /** In milliseconds: the longest time for which faults kept the database down, with hardly a break. */
  longestOutage: number;
  lateJobs: LateJob[];
}

/** holdhook tells of an outage after ten seconds. Processes need a moment to connect again after one. */
const TOLD_OUTAGE = 8000;

/** Health may take five seconds, and a freeze may then hold up its answer. */
const OLDEST_NEWS = 10_000;

/** Takes the app's alerts. */
export async function startAlertSink() {
  const alerts: Alarms["alerts"] = [];
  const server = createServer(async (request, response) => {
    const alert: any = await json(request).catch(() => undefined);
    if (alert) alerts.push({ type: alert.type, data: { ...alert.data, at: Date.parse(alert.data.since) } });
    response.end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { alerts, url, close: () => server.close().closeAllConnections() };
}

/** Whether it is an alarm of lateness, and the tables show a job of that handler that was late just then. */
export function isTrulyLate({ code, about, at }: SeenProblem, lateJobs: LateJob[]): boolean {
  if (code !== "lag" && code !== "blocked") return false;
  const handler = firstNameOf(about ?? "");
  return lateJobs.some(
    (job) => job.handler === handler && job.createdAt + MAX_LAG <= at && at <= job.endedAt + OLDEST_NEWS,
  );
}

/** `due` has the codes of the problems that the workload caused on purpose. Each must be told of, and no other but real lateness. */
export function checkAlarms({ alerts, polls, lastPolls, longestOutage, lateJobs }: Alarms, due: string[]) {
  const unfounded = (where: string, problems: SeenProblem[]) => {
    const untrue = problems.filter((problem) => !isTrulyLate(problem, lateJobs));
    const byCode = new Map(untrue.map(({ code, message }) => [code, `${where} ${code}: ${message}`]));
    return [...byCode].filter(([code]) => !due.includes(code)).map(([, text]) => text);
  };
  const alerted = alerts.filter(({ type }) => type === "health.failing").map(({ data }) => data);
  // While a fault keeps a process from the store, its health is right to say so.
  const polled = polls.flat().filter(({ code }) => code !== "store");
  const unexcused = alerted.filter(({ code }) => code !== "store" || longestOutage < TOLD_OUTAGE);
  const falseAlarms = [
    ...unfounded("an alert said", unexcused),
    ...unfounded("health said", polled),
    ...unfounded("at the end, health said", lastPolls.flat()),
  ];

  const lacks = (problems: SeenProblem[], code: string) => !problems.some((problem) => problem.code === code);
  const silent = [
    ...due.filter((code) => lacks(alerted, code)).map((code) => `no alert said ${code}`),
    ...due.filter((code) => lastPolls.some((poll) => lacks(poll, code))).map((code) => `health did not say ${code}`),
  ];
  if (!alerts.some(({ type }) => type === "health.test")) silent.push("the test alert did not arrive");
  return { falseAlarms, silent };
}
