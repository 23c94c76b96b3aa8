#!/usr/bin/env node
/** The `sharedos` command, which comes in the platform's package. */

import { spawn } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { constants as os } from "node:os";
import { isatty } from "node:tty";
import { packaged } from "./platform.js";

const SIGNALS = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR2"] as const;

function fail(error: unknown): never {
  console.error(`sharedos: ${(error as Error).message}`);
  process.exit(127);
}

/** For a Node.js that cannot become the command. */
function standBy(command: string, words: string[]): void {
  const child = spawn(command, words, { stdio: "inherit" }).on("error", fail);
  for (const signal of SIGNALS) {
    // A terminal sends its keys' signals to both, and a second Ctrl-C would mean more than the first.
    const isShared = (signal === "SIGINT" || signal === "SIGQUIT") && isatty(0);
    process.on(signal, () => isShared || child.kill(signal));
  }
  child.on("exit", (status, signal) => {
    if (signal === null) process.exit(status);
    process.removeAllListeners(signal).kill(process.pid, signal);
    process.exit(128 + os.signals[signal]);
  });
}

try {
  const [command, words] = [packaged("sharedos"), process.argv.slice(2)];
  // A failed `execve` aborts the process.
  accessSync(command, constants.X_OK);
  const { execve } = process as { execve?: (file: string, words: string[], env: object) => never };
  if (execve === undefined) standBy(command, words);
  else execve(command, [command, ...words], process.env);
} catch (error) {
  fail(error);
}
