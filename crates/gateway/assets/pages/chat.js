import { api, attempt, path } from "../lib/api.js";
import { address, h, param } from "../lib/dom.js";
import { isLive } from "../lib/format.js";
import { follow, refresh } from "../lib/live.js";
import { prose } from "../lib/prose.js";
import { t } from "../lib/words.js";
import { approvalCard, loadApprovals } from "../parts/approvals.js";
import { emptyState, select, statusName, waitingLine } from "../parts/basics.js";
import { composer, fillComposer } from "../parts/composer.js";
import { loadTranscript, loadTree } from "../parts/run-detail.js";
import { toolStrip } from "../parts/tool-strip.js";

const EXAMPLES = /** @type {const} */ (["Have a subagent sum up this workspace.", "Which subagents can you use?"]);
const name = param("session") || "web";
let prefix = "";
let isOpened = false;
let pages = 1;
let followsEnd = true;

/** @type {Transcript | undefined} */
let transcript;
/** @type {Approval[]} */
let approvals = [];
/** @type {Run[]} The live runs of the whole conversation, children included. */
let liveRuns = [];
/** @type {Run[]} The newest turn of each conversation. */
let conversations = [];
/** @type {Map<string, Run[]>} By turn. */
const trees = new Map();
/** @type {Map<string, boolean>} By `stripKey`. */
const openStrips = new Map();
/** @type {Map<string, string>} Messages whose turns have not begun, by turn. */
const queued = new Map();
/** @type {{after: number, text: string}[]} Commands and warnings, which are no part of the transcript. */
const notes = [];
/** @type {{run: string, text: string, after: number} | undefined} */
let draft;
/** What the deltas have come to. It outlasts the draft, since the next may add to it. */
let written = "";
/** That a run waits for disk space. The store cannot record this, so only an event says it. */
let lackOfSpace = "";

/** A call's id can come again in a later turn. */
const stripKey = (/** @type {string} */ turn, /** @type {string} */ call) => `${turn} ${call}`;
const lastPosition = () => transcript?.messages.at(-1)?.position ?? -1;

/** @param {Catalogue} catalogue */
export function start(catalogue) {
  prefix = `agent:${param("agent") || catalogue.agents[0]}:`;
  const write = (/** @type {{run_id: string, text: string, append: boolean}} */ { run_id, text, append }) => {
    written = append ? written + text : text;
    draft = { run: run_id, text: written, after: lastPosition() };
  };
  const discard = (/** @type {{run_id: string}} */ { run_id }) => {
    if (draft?.run === run_id) draft = undefined;
  };
  const notice = (/** @type {{text: string}} */ { text }) => {
    if (text.startsWith("Waiting for space")) lackOfSpace = text;
  };
  const goOn = () => {
    lackOfSpace = "";
  };
  const on = { delta: write, retrying: discard, notice, thinking: goOn, step: goOn, waiting: goOn, ended: goOn };
  follow(load, { session: prefix + name, on });
  attempt(async () => {
    conversations = (await api("GET", "/v1/sessions")).turns;
  });
}

async function load() {
  const session = prefix + name;
  const earlierDraft = draft;
  const [loaded, pending, all] = await Promise.all([
    loadTranscript(session, pages),
    loadApprovals(),
    api("GET", "/v1/runs", { query: { root: session, live: true } }),
  ]);
  transcript = loaded ?? { messages: [], notices: [], next: null, live: [] };
  approvals = pending.filter((request) => request.session_key === session || request.lineage.includes(session));
  liveRuns = all.runs;
  const { messages, live } = transcript;
  const isWritten = (/** @type {Message} */ message) =>
    message.role === "assistant" && message.position > (draft?.after ?? 0);
  const isOver = draft === earlierDraft && !live.some((turn) => turn.run_id === draft?.run);
  if (messages.some(isWritten) || isOver) draft = undefined;

  const busy = new Set(liveRuns.flatMap((run) => [run.run_id, run.parent_run]));
  const stale = new Set();
  for (const { run_id: turn, calls } of messages) {
    queued.delete(turn);
    for (const call of calls) {
      const id = stripKey(turn, call.id);
      if (busy.has(turn) && !openStrips.has(id)) openStrips.set(id, true);
      if (openStrips.get(id) && (trees.get(turn)?.some(isLive) ?? true)) stale.add(turn);
    }
  }
  await Promise.all([...stale].map(async (turn) => trees.set(turn, (await loadTree(turn)) ?? [])));
  return liveRuns.length > 0 || live.length > 0;
}

/** @param {string} message */
async function send(message) {
  const note = (/** @type {string} */ text) => notes.push({ after: lastPosition(), text });
  if (!isOpened) {
    const { warnings } = await api("POST", "/v1/sessions", { body: { name, agent: param("agent") } });
    warnings.forEach(note);
    isOpened = true;
  }
  const answer = await api("POST", path`/v1/sessions/${prefix + name}/messages`, { body: { message } });
  if (answer.run_id) queued.set(answer.run_id, message);
  else note(`${message.trim()}\n${answer.output}`);
  followsEnd = true;
  refresh();
}

/** @param {Message} message */
function bubble({ position: key, run_id: turn, role, text, calls, status }) {
  if (role === "user") return h("div.user.prose", { key }, text);
  if (status) return h("p.problem", { key }, statusName(status), text && `: ${text}`);
  const strip = (/** @type {ToolCall} */ call) => {
    const isOpen = openStrips.get(stripKey(turn, call.id)) ?? false;
    const toggle = () => {
      openStrips.set(stripKey(turn, call.id), !isOpen);
      refresh();
    };
    return toolStrip(call, turn, trees.get(turn) ?? [], isOpen, toggle);
  };
  return h("div.assistant", { key }, text && h("div.prose", null, prose(text)), calls.map(strip));
}

/** @param {Transcript} transcript */
function thread({ messages, notices, live, next }) {
  const rows = [
    ...messages.map((message) => ({ at: message.position, view: bubble(message) })),
    ...notices.map(({ position, text }) => ({ at: position, view: h("p.notice", { key: position }, text) })),
    ...notes.map(({ after, text }, index) => ({
      at: after + 0.5,
      view: h("pre.note", { key: `note ${index}` }, text),
    })),
  ];
  if (rows.length === 0 && live.length === 0) {
    const examples = EXAMPLES.map((example) => h("button", { onclick: () => fillComposer(t(example)) }, t(example)));
    const hint = t("The agent hands work to subagents, and you see each step as it happens.");
    return emptyState(t("What should get done?"), hint, h("div.examples", null, examples));
  }
  const showOlder = () => {
    pages++;
    refresh();
  };
  const waiting = live.filter((turn) => queued.has(turn.run_id));
  return [
    next !== null && h("button.quiet", { key: "older", onclick: showOlder }, t("Show older")),
    rows.sort((a, b) => a.at - b.at).map((row) => row.view),
    draft?.text && h("div.assistant.prose.draft", { "aria-hidden": "true" }, prose(draft.text)),
    live.length > 0 && !draft?.text && h("p.working", null, t(approvals.length ? "Waiting for you" : "Working")),
    live.map(waitingLine),
    lackOfSpace && h("p.notice", { role: "status" }, lackOfSpace),
    waiting.map((turn) => h("div.user.prose.queued", { key: turn.run_id }, queued.get(turn.run_id))),
    approvals.map(approvalCard),
  ];
}

function switcher() {
  const own = conversations.filter((turn) => turn.session_key.startsWith(prefix));
  const options = own.map((turn) => [turn.session_key.slice(prefix.length), turn.title]);
  if (!options.some(([other]) => other === name)) options.unshift([name, t("This conversation")]);
  const open = (/** @type {string} */ session) => location.assign(address({ session }));
  const onchange = (/** @type {FieldEvent} */ event) => open(event.target.value);
  return h(
    "div.switcher.row",
    null,
    select({ value: name, onchange, "aria-label": t("Conversation") }, options),
    h("button.quiet", { onclick: () => open(`web-${Date.now().toString(36)}`) }, t("New chat")),
  );
}

/** @param {Catalogue} catalogue */
export function view(catalogue) {
  const onscroll = (/** @type {Event & {target: Element}} */ { target }) => {
    followsEnd = target.scrollHeight - target.scrollTop - target.clientHeight < 40;
  };
  const ondraw = (/** @type {Element} */ element) => followsEnd && element.scrollTo(0, element.scrollHeight);
  return h(
    "div.chat",
    null,
    switcher(),
    h("div.scroller", { onscroll, ondraw }, h("div.thread", { role: "log" }, transcript && thread(transcript))),
    composer(catalogue.commands, send, liveRuns.length > 0 && (() => attempt(() => send("/stop")))),
  );
}
