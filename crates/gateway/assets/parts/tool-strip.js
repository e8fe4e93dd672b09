import { path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { elapsed } from "../lib/format.js";
import { t } from "../lib/words.js";
import { mark, stepList, waitingLine } from "./basics.js";

/** @param {Run} run @param {Run[]} tree @returns {View} */
function child(run, tree) {
  const below = tree.filter((other) => other.parent_run === run.run_id);
  return h(
    "div.child",
    { key: run.run_id },
    h(
      "div.row",
      null,
      mark(run.status),
      h("a.clip", { href: path`/runs?run=${run.run_id}` }, run.title),
      h("span.muted.clip.grow", null, run.slug),
      h("span.figure", null, elapsed(run)),
    ),
    h(
      "div.below",
      null,
      stepList(run.steps),
      waitingLine(run),
      below.map((other) => child(other, tree)),
      run.error && h("p.problem", null, run.error),
      run.output && h("p.gist", null, run.output.slice(0, 400)),
    ),
  );
}

/**
 * One tool call of a turn, which opens into the children that it started.
 * @param {ToolCall} call
 * @param {string} turn
 * @param {Run[]} tree the turn's, if it is loaded
 * @param {boolean} isOpen
 * @param {() => void} toggle
 */
export function toolStrip(call, turn, tree, isOpen, toggle) {
  const children = tree.filter((run) => run.parent_run === turn && run.tool_call_id === call.id);
  const line = [
    mark(call.status),
    h("code", null, call.name),
    h("span.clip.grow", null, call.title !== call.name && call.title),
  ];
  if (!["subagent_run", "sessions_spawn"].includes(call.name) && children.length === 0) {
    return h("div.strip", { key: call.id }, h("div.line", null, line));
  }
  const none = tree.length > 0 && h("p.muted", null, t("No child has started."));
  return h(
    "div.strip",
    { key: call.id },
    h(
      "button.line",
      { onclick: toggle, "aria-expanded": String(isOpen) },
      line,
      children.length > 0 && h("span.count", null, children.length),
    ),
    isOpen && h("div.children", null, children.length ? children.map((run) => child(run, tree)) : none),
  );
}
