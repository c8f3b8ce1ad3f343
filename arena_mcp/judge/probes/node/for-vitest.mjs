// A vitest reporter, in the main process: records each test, and gives every test file the canary.
import { fileURLToPath } from "node:url";
import report from "./report.cjs";

const { canary, describe, namer, only, record, relative, root } = report;
const OUTCOMES = { pass: "passed", fail: "failed", skip: "skipped", todo: "expected_failure" };

export default class Recorder {
  onInit(vitest) {
    record("vitest", "started");
    for (const { config } of vitest.projects) {
      if (canary) config.setupFiles = [...config.setupFiles, fileURLToPath(new URL("vitest-canary.mjs", import.meta.url))];
      if (only.length) config.include = only.map((file) => `${root}/${file}`);
    }
  }

  // vitest 3 replaced these two with the two below.
  onCollected(files) {
    for (const file of files ?? []) this.report(file, false);
  }

  onFinished(files) {
    for (const file of files ?? []) this.report(file, true);
  }

  onTestModuleCollected(module) {
    this.report(module.task, false);
  }

  onTestModuleEnd(module) {
    this.report(module.task, true);
  }

  report(task, finished) {
    const file = relative(task.filepath);
    const name = namer(file);
    const walk = (suite, titles) => {
      for (const test of suite.tasks) {
        if (test.tasks) walk(test, [...titles, test.name]);
        else this.reportTest(test, { id: name([...titles, test.name]), file }, finished);
      }
    };
    walk(task, task.projectName ? [task.projectName] : []);
    if (finished) task.tasks = task.tasks.filter((test) => test.name !== canary);
    const error = task.result?.errors?.[0];
    if (finished && error) record("vitest", "unloaded", { file, ...describe(error) });
  }

  reportTest(test, fields, finished) {
    const outcome = OUTCOMES[test.mode] ?? OUTCOMES[test.result?.state] ?? "not_run";
    if (test.name === canary) {
      // The canary uses test.fails, which keeps it out of the exit status and inverts its result.
      const inverted = { passed: "failed", failed: "passed" }[outcome] ?? outcome;
      if (finished && outcome !== "not_run") record("vitest", inverted, { ...fields, message: test.meta?.held });
    } else if (finished) {
      const error = test.result?.errors?.[0];
      record("vitest", outcome === "passed" && test.fails ? "expected_failure" : outcome, { ...fields, ...(error && describe(error)) });
    } else {
      record("vitest", "not_run", fields);
    }
  }
}
