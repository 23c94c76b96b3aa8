// Usage: screenshot.mjs FILE  Takes the README's picture of the console.
import { Project } from "./harness.mjs";

const project = new Project();
try {
  project.addHistory();
  const page = await project.open({ viewport: { width: 1100, height: 760 }, deviceScaleFactor: 1.5 });
  await page.screenshot({ path: process.argv[2], fullPage: true });
} finally {
  await project.close();
}
