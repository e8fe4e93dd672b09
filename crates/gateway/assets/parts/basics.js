import { h } from "../lib/dom.js";
import { prose } from "../lib/prose.js";
import { t } from "../lib/words.js";

const STATUS_NAMES = /** @type {const} */ ({
  queued: "Queued",
  running: "Running",
  waiting: "Waiting",
  success: "Succeeded",
  done: "Done",
  error: "Failed",
  timeout: "Timed out",
  killed: "Killed",
  unknown: "Unknown",
});

/** @param {keyof typeof STATUS_NAMES} status */
export function statusName(status) {
  return t(STATUS_NAMES[status]);
}

/** @param {Status} status */
export function badge(status) {
  return h("span.badge", { "data-status": status }, statusName(status));
}

/** A status as a sign, whose shape differs as well as its colour. @param {keyof typeof STATUS_NAMES} status */
export function mark(status) {
  return h("span.mark", {
    "data-status": status,
    role: "img",
    "aria-label": statusName(status),
    title: statusName(status),
  });
}

/** @param {string} title @param {string} hint @param {...Content} more */
export function emptyState(title, hint, ...more) {
  return h("div.empty", null, h("h2", null, title), h("p", null, prose(hint)), more);
}

/** @param {string[]} warnings */
export function warningList(warnings) {
  return (
    warnings.length > 0 &&
    h(
      "ul.warnings",
      null,
      warnings.map((warning) => h("li", null, warning)),
    )
  );
}

/** @param {Step[]} steps */
export function stepList(steps) {
  const row = (/** @type {Step} */ step) =>
    h(
      "li",
      null,
      mark(step.status),
      h("code", null, step.name),
      h("span.clip", null, step.title !== step.name && step.title),
    );
  return steps.length > 0 && h("ol.steps", null, steps.map(row));
}

/** What a run came to. @param {RunResult} run */
export function outcome(run) {
  return [
    run.error && h("p.problem", null, run.error),
    run.structured === undefined
      ? run.output && h("div.prose.answer", null, prose(run.output))
      : h("pre.answer", null, JSON.stringify(run.structured, null, 2)),
    run.partial && h("div.prose.answer", null, h("h4", null, t("Partial work")), prose(run.partial)),
    warningList(run.warnings),
  ];
}

/** @param {Record<string, any>} props @param {string[][]} options each a value and its label */
export function select(props, options) {
  return h(
    "select",
    props,
    options.map(([value, label]) => h("option", { value }, label)),
  );
}

/** What a run waits for in an outage, if it is in one. @param {Run} run */
export function waitingLine(run) {
  return run.waiting_for && h("p.notice", { role: "status" }, `${t("Waiting for")} ${run.waiting_for}`);
}
