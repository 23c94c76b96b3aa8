/** The optional package that holds this platform's native module and command. */

import { createRequire } from "node:module";
import { Unavailable } from "./errors.js";

const PLATFORMS = ["darwin-arm64", "darwin-x64", "linux-arm64-gnu", "linux-x64-gnu"];

/** Where one of its files is. `PATH` is never searched, since an agent may have written there. */
export function packaged(file: "sharedos" | "sharedos.node"): string {
  const platform = `${process.platform}-${process.arch}${process.platform === "linux" ? "-gnu" : ""}`;
  if (!PLATFORMS.includes(platform)) {
    throw new Unavailable(`sharedos has no build for ${platform}; use ${PLATFORMS.join(", ")}`);
  }
  try {
    return createRequire(import.meta.url).resolve(`@sharedos/${platform}/${file}`);
  } catch (cause) {
    throw new Unavailable(
      `the package @sharedos/${platform} is missing; install sharedos again on this platform ` +
        "without --omit=optional, and keep it out of any bundle (on Linux it needs glibc)",
      { cause },
    );
  }
}
