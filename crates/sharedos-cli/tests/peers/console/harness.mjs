// A project with some history, its console, and Chromium let in to it.
// SHAREDOS names the binary, and PEERS the folder that has the packages.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";

export const load = createRequire(`${process.env.PEERS}/`);

const SETTINGS = `
[servers.work]
command = "python3"
args = [${JSON.stringify(path.join(new URL(".", import.meta.url).pathname, "../work.py"))}]
sandbox = false

[servers.work.requires]
send_mail = [{ action = "send", resource = "mail:/{to:email}" }]
refund = [{ action = "refund", resource = "orders:/{order}", amount = "total" }]

[[label]]
name = "untrusted"
resources = ["files:/inbox"]

[[deny]]
name = "mail-after-untrusted"
after = ["untrusted"]
ask = true
resources = ["mail:/"]
`;

export class Project {
  constructor() {
    this.folder = fs.mkdtempSync(path.join(os.tmpdir(), "console-"));
    this.options = {
      cwd: path.join(this.folder, "storefront"),
      env: { ...process.env, XDG_STATE_HOME: path.join(this.folder, "state") },
      encoding: "utf8",
    };
    for (const file of ["README.md", ".env", "inbox/0412.eml", "src/cart.js"]) {
      fs.mkdirSync(path.dirname(this.path(file)), { recursive: true });
      fs.writeFileSync(this.path(file), "text\n");
    }
    this.ok("init");
  }

  path(file) {
    return path.join(this.options.cwd, file);
  }

  run(words, ...more) {
    return spawnSync(process.env.SHAREDOS, [...words.split(" "), ...more], this.options);
  }

  ok(words, ...more) {
    const ran = this.run(words, ...more);
    if (ran.status !== 0) throw new Error(`${words}: ${ran.stderr}`);
    return ran.stdout;
  }

  call(actor, tool, args) {
    return this.run(`call --as agent:${actor} ${tool}`, JSON.stringify(args));
  }

  // Two agents at work, each of which ends up waiting for an answer.
  addHistory() {
    fs.appendFileSync(this.path("sharedos.toml"), SETTINGS);
    this.ok("trust --yes");
    for (const actor of ["agent:claude", "agent:desk"]) {
      this.ok(`grant ${actor} @read,@write files:/`);
      this.ok(`grant ${actor} request sharedos:/escalation`);
    }
    this.ok("grant agent:claude run shell:/");
    this.ok("grant agent:desk call work:/tools");
    this.ok("grant agent:desk send mail:/");
    const parent = JSON.parse(this.ok("grant agent:desk refund orders:/ --amount 500 --per 1d --delegable 1 --json"));
    this.ok(`grant agent:intern refund orders:/ --amount 50 --uses 3 --from ${parent.id}`);

    for (const file of ["README.md", "src/cart.js", ".env", "missing"]) this.call("claude", "files.read", { path: file });
    this.call("desk", "work.refund", { order: "A-1093", total: 49.95 });
    this.call("desk", "files.read", { path: "inbox/0412.eml" });
    this.call("desk", "work.send_mail", { to: "bo@elsewhere.example", text: "Your refund of 49.95 is on its way." });
    this.call("claude", "files.create", { path: ".github/workflows/ci.yml", content: "on: pull_request\njobs:\n  test: { uses: ./test.yml }" });
  }

  async open(settings = {}) {
    this.console = spawn(process.env.SHAREDOS, ["console", "--no-open"], { ...this.options, stdio: ["ignore", "pipe", "ignore"] });
    const [link] = await once(createInterface(this.console.stdout), "line");
    const folders = process.env.PATH.split(":");
    const executablePath = folders.map((folder) => path.join(folder, "chromium")).find(fs.existsSync);
    if (!executablePath) throw new Error("there is no chromium; `cargo xtask test` installs it");
    this.browser = await load("playwright-core").chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
    const page = await this.browser.newPage(settings);
    await page.goto(link);
    return page;
  }

  async close() {
    await this.browser?.close();
    this.console?.kill();
    fs.rmSync(this.folder, { recursive: true, force: true });
  }
}
