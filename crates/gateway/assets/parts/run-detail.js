import { api, attempt, path, unlessMissing } from "../lib/api.js";
import { h, linkTo } from "../lib/dom.js";
import { cost, elapsed, isLive, moment, tokens } from "../lib/format.js";
import { refresh } from "../lib/live.js";
import { prose } from "../lib/prose.js";
import { t } from "../lib/words.js";
import { badge, mark, outcome, statusName, waitingLine } from "./basics.js";
import { timeline } from "./timeline.js";

/** @typedef {{run: Run, tree: Run[], messages: Message[], hasOlder: boolean, tools: string[]}} Detail */

const ROLES = /** @type {const} */ ({ user: "Input", assistant: "Model", runtime: "Runtime", failure: "Outcome" });
let transcriptPages = 1;
let steered = "";

/** @param {string} id @returns {Promise<Run[] | undefined>} */
export async function loadTree(id) {
  return (await api("GET", path`/v1/runs/${id}/tree`).catch(unlessMissing))?.runs;
}

/** The newest `pages` of a session's messages. @param {string} session @param {number} pages @returns {Promise<Transcript | undefined>} */
export async function loadTranscript(session, pages, query = {}) {
  const load = (/** @type {number | null} */ before) =>
    api("GET", path`/v1/sessions/${session}/messages`, { query: { ...query, before } });
  const all = await load(null).catch(unlessMissing);
  for (let page = 1; page < pages && all?.next; page++) {
    const older = await load(all.next);
    all.messages.unshift(...older.messages);
    all.notices.unshift(...older.notices);
    all.next = older.next;
  }
  return all;
}

/** A run within its whole tree. @param {string} id @returns {Promise<Detail | undefined>} */
export async function loadDetail(id) {
  let tree = await loadTree(id);
  while (tree?.[0].parent_run) {
    const above = await loadTree(tree[0].parent_run);
    if (!above?.some((run) => run.run_id === id)) break;
    tree = above;
  }
  const run = tree?.find((run) => run.run_id === id);
  if (!tree || !run) return undefined;
  const [transcript, session] = await Promise.all([
    loadTranscript(run.session_key, transcriptPages, { run: id, detail: true }),
    api("GET", path`/v1/sessions/${run.session_key}`).catch(unlessMissing),
  ]);
  const messages = [...(transcript?.messages ?? [])];
  for (const notice of transcript?.notices ?? []) messages.push({ ...notice, run_id: id, role: "runtime", calls: [] });
  messages.sort((a, b) => a.position - b.position);
  return { run, tree, messages, hasOlder: !!transcript?.next, tools: session?.tools ?? [] };
}

/** @param {Run} run */
function facts(run) {
  const fact = (/** @type {string} */ name, /** @type {string} */ value) =>
    h("div", null, h("dt", null, name), h("dd", null, value));
  const { tree_usage: all, worktree } = run;
  return h(
    "dl.facts.card",
    null,
    fact(t("Model"), run.model || "–"),
    fact(t("Duration"), elapsed(run)),
    fact(t("Tokens in → out"), tokens(run.usage)),
    fact(t("Cost"), cost(run.usage)),
    all && fact(t("With all below"), `${tokens(all)}${all.cost_usd === undefined ? "" : ` · ${cost(all)}`}`),
    worktree?.removed && fact(t("Worktree"), t("Unchanged, and removed")),
    worktree?.removed === false && [
      fact(t("Branch"), worktree.branch),
      fact(t("Changes"), String(worktree.changes)),
      fact(t("Worktree"), worktree.path),
    ],
  );
}

/** @param {Run} run */
function steerForm(run) {
  const onsubmit = (/** @type {Event & {target: HTMLFormElement}} */ { target }) =>
    attempt(async () => {
      await api("POST", path`/v1/runs/${run.run_id}/steer`, { body: { message: new FormData(target).get("message") } });
      target.reset();
      steered = run.run_id;
    });
  const hint = t(
    steered === run.run_id ? "Sent. The run reads it before its next step." : "Tell this run to change course…",
  );
  const input = h("input.grow", { name: "message", required: true, placeholder: hint, "aria-label": t("Steer") });
  return h("form.row", { onsubmit }, input, h("button", null, t("Steer")));
}

/** @param {Message} message */
function entry(message) {
  const call = (/** @type {ToolCall} */ call) =>
    h(
      "details.call",
      { key: call.id },
      h(
        "summary",
        null,
        mark(call.status),
        h("code", null, call.name),
        h("span.clip", null, call.title !== call.name && call.title),
      ),
      h("pre", null, call.arguments),
      call.result !== undefined && h("pre", null, call.result),
    );
  const text =
    message.role === "assistant" ? prose(message.text) : message.text || (message.status && statusName(message.status));
  return h(
    "li",
    { key: message.position, "data-role": message.role },
    h("span.role", null, t(ROLES[message.role])),
    h("div.said", null, message.text || message.status ? h("div.prose", null, text) : null, message.calls.map(call)),
  );
}

function showOlder() {
  transcriptPages++;
  refresh();
}

/** @param {Detail} detail */
export function runDetail({ run, tree, messages, hasOlder, tools }) {
  const kill = () =>
    confirm(t("Kill this run and all below it?")) &&
    attempt(() => api("POST", path`/v1/runs/${run.run_id}/kill`).then(refresh));
  const hasLiveWork = isLive(run) || tree.some((other) => other.parent_run === run.run_id && isLive(other));
  const hasOutcome = run.output || run.error || run.partial || run.warnings.length > 0;
  return h(
    "article.stack.detail",
    { key: run.run_id },
    h("a.back", linkTo({ run: "" }), t("All runs")),
    h(
      "header.row",
      null,
      h(
        "div.grow",
        null,
        h("h2", null, run.title),
        h("p.muted", { title: run.run_id }, `${run.slug} · ${moment(run.created_at)} · ${run.run_id.slice(0, 8)}`),
      ),
      badge(run.status),
      hasLiveWork && h("button.danger", { onclick: kill }, t("Kill")),
    ),
    run.kind !== "turn" && run.task !== run.title && h("p.gist", null, run.task),
    waitingLine(run),
    facts(run),
    isLive(run) && steerForm(run),
    timeline(tree, run.run_id),
    hasOutcome &&
      h("section.card.stack", null, h("h3", null, t("Outcome"), run.reason && ` · ${run.reason}`), outcome(run)),
    messages.length > 0 &&
      h(
        "section.card.stack",
        null,
        h("h3", null, t("Transcript")),
        hasOlder && h("button.quiet", { onclick: showOlder }, t("Show older")),
        h("ol.transcript", null, messages.map(entry)),
      ),
    h(
      "section.card.stack",
      null,
      h("h3", null, t("Granted tools")),
      tools.length
        ? h(
            "div.chips",
            null,
            tools.map((tool) => h("code", null, tool)),
          )
        : h("p.muted", null, t("No tools")),
    ),
  );
}
