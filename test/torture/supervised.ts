import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import type { SeenProblem } from "./alarms.js";
import type { Start } from "./flow.js";
import type { Release } from "./releases.js";

export interface Launch {
  program: string;
  release: Release;
}

/** How long a deploy lets a process finish its work before it kills it. */
const STOP_GRACE = 1500;

const heardNow = (problems: SeenProblem[]) => problems.map((problem) => ({ ...problem, at: Date.now() }));

/** A process that is started again whenever it ends, as a supervisor would. */
export class Supervised {
  /** What it printed each time that it ended without being told to. */
  readonly deaths: string[] = [];
  /** The problems that its health had, at each poll. */
  readonly polls: SeenProblem[][] = [];
  /** Of the handler with a rate, whether or not the run came to its end. */
  readonly starts: Start[] = [];
  printed = "";
  ready!: Promise<unknown>;
  #child!: ChildProcess;
  #toldToEnd = false;
  #stopped = false;

  constructor(
    private launch: Launch,
    private readonly settings: object,
    private readonly env: Record<string, string>,
  ) {
    this.#start();
  }

  signal(signal: "SIGSTOP" | "SIGCONT"): void {
    this.#child.kill(signal);
  }

  /** Resolves when its successor is ready. */
  async kill(): Promise<void> {
    const closed = once(this.#child, "close");
    if (this.#child.kill("SIGKILL")) await closed;
    await this.ready;
  }

  /** Ends it as a deploy does, and resolves when the other release is ready in its place. */
  async replace(launch: Launch): Promise<void> {
    const child = this.#child;
    this.launch = launch;
    this.#toldToEnd = true;
    const closed = once(child, "close");
    const impatience = setTimeout(() => child.kill("SIGKILL"), STOP_GRACE);
    child.kill("SIGTERM");
    await closed;
    clearTimeout(impatience);
    // Another fault may kill the successor before it is ready.
    while (!(await this.ready) && !this.#stopped && this.deaths.length === 0);
  }

  /** Has the process send the alerts that are due, and gives its health's problems. */
  lastPoll(): Promise<SeenProblem[]> {
    return new Promise((resolve, reject) => {
      const child = this.#child;
      const onClose = () => reject(new Error(`A process ended at its last poll: ${this.deaths.at(-1)}`));
      const onMessage = ({ lastPoll }: any) => {
        if (!lastPoll) return;
        child.off("message", onMessage).off("close", onClose);
        resolve(heardNow(lastPoll));
      };
      child.on("message", onMessage).on("close", onClose).send("last poll");
    });
  }

  stop(): Promise<void> {
    this.#stopped = true;
    return this.kill();
  }

  #start(): void {
    const { program, release } = this.launch;
    const env = { ...process.env, ...this.env };
    const stdio = ["ignore", "ignore", "pipe", "ipc"] as const;
    const args = [JSON.stringify({ ...this.settings, release })];
    const child = fork(program, args, { env, execArgv: [], stdio: [...stdio] });
    this.printed = "";
    child.stderr!.on("data", (chunk) => {
      this.printed = (this.printed + chunk).slice(-1500);
    });
    child.on("message", ({ poll }: any) => poll && this.polls.push(heardNow(poll)));
    child.on("message", ({ start }: any) => start && this.starts.push(start));
    this.#child = child;
    this.#toldToEnd = false;
    this.ready = Promise.race([once(child, "message").then(() => true), once(child, "close").then(() => false)]);
    child.on("close", (code, signal) => {
      const obeyed = this.#toldToEnd && (code === 0 || signal === "SIGTERM");
      if (signal !== "SIGKILL" && !obeyed) this.deaths.push(`${signal ?? `exit code ${code}`}: ${this.printed}`);
      if (!this.#stopped) this.#start();
    });
  }
}
