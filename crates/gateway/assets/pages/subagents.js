import { ApiError, api, attempt, messageOf, path } from "../lib/api.js";
import { go, h, linkTo, param, redraw } from "../lib/dom.js";
import { follow } from "../lib/live.js";
import { t } from "../lib/words.js";
import { emptyState, warningList } from "../parts/basics.js";
import { grantPreview } from "../parts/grant.js";
import { profileFields } from "../parts/profile-form.js";
import { forgetTrial, loadTrial, trial } from "../parts/trial.js";

/** The fields that a profile and a task share. */
const SHARED = /** @type {const} */ ([
  "allowed_tools",
  "denied_tools",
  "skills",
  "prompt_includes",
  "temperature_tier",
  "max_loop_iterations",
  "model",
  "thinking",
]);
/** No slug can look like this. */
const NEW = "+";
/** @type {Profile} */
const BLANK = {
  ...{ id: "", slug: "", title: "", summary: "", content: "" },
  ...{ allowed_tools: [], denied_tools: [], skills: [], prompt_includes: [] },
  ...{ temperature_tier: null, max_loop_iterations: null, model: null, thinking: null },
  ...{ isolation: null, output_schema: null },
};
const query = { agent: param("agent") };

/** @type {{profiles: Profile[], warnings: string[]} | undefined} */
let listing;
/** @type {Profile | undefined} */
let saved;
/** @type {Profile | undefined} */
let draft;
/** @type {Explanation | string | undefined} */
let grant;
/** @type {ApiError | undefined} */
let refusal;
let previewTimer = 0;

const isDirty = () => JSON.stringify(draft) !== JSON.stringify(saved);
const mayLeave = () => !isDirty() || confirm(t("Discard your unsaved changes?"));

export function start() {
  addEventListener("popstate", choose);
  addEventListener("beforeunload", (event) => isDirty() && event.preventDefault());
  follow(loadTrial);
  attempt(() => loadProfiles().then(choose));
}

async function loadProfiles() {
  listing = await api("GET", "/v1/profiles", { query });
}

function choose() {
  const slug = param("profile");
  saved = slug === NEW ? BLANK : listing?.profiles.find((profile) => profile.slug === slug);
  [draft, grant, refusal] = [saved, undefined, undefined];
  forgetTrial();
  preview();
  redraw();
}

/** @param {Profile} profile */
function shared(profile) {
  return Object.fromEntries(SHARED.map((name) => [name, profile[name]]));
}

/** Shared too, but of no account to the grant, which is previewed while they are half typed. @param {Profile} profile */
function safeguards({ isolation, output_schema }) {
  return { isolation, output_schema };
}

async function preview() {
  const asked = draft;
  if (!asked) return;
  const body = { ...shared(asked), instructions: "preview" };
  const answer = await api("POST", "/v1/policy/explain", { query, body }).catch(messageOf);
  if (asked === draft) grant = answer;
  redraw();
}

/** @param {Partial<Profile>} fields */
function change(fields) {
  draft = draft && { ...draft, ...fields };
  clearTimeout(previewTimer);
  previewTimer = setTimeout(preview, 150);
}

/** @param {Profile} profile */
async function save(profile) {
  const { slug, title, summary, content } = profile;
  const settings = { ...shared(profile), ...safeguards(profile), summary };
  // To the API a blank field is one to leave as it is.
  const clear = Object.entries(settings).flatMap(([name, value]) => (value ? [] : [name]));
  const body = { ...settings, slug, title: title || slug, content, clear };
  try {
    const [method, url] = saved?.slug
      ? ["PATCH", path`/v1/profiles/${saved.id || saved.slug}`]
      : ["POST", "/v1/profiles"];
    const stored = await api(method, url, { query, body });
    await loadProfiles();
    go({ profile: stored.slug }, { replace: true });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    refusal = error;
  }
}

/** @param {Profile} profile */
async function remove(profile) {
  if (!confirm(t("Delete this subagent? Its past runs stay."))) return;
  await api("DELETE", path`/v1/profiles/${profile.id || profile.slug}`, { query });
  await loadProfiles();
  go({ profile: "" }, { replace: true });
}

/** @param {Profile} profile */
function item(profile) {
  const link = linkTo({ profile: profile.slug }, mayLeave);
  return h(
    "a.item",
    { key: profile.slug, ...link, "aria-current": profile.slug === param("profile") && "true" },
    h("span.row", null, h("strong.clip.grow", null, profile.title), h("code.clip", null, profile.slug)),
    h("span.muted.gist", null, profile.summary),
  );
}

/** @param {Profile} draft @param {Profile} saved @param {Catalogue} catalogue */
function editor(draft, saved, catalogue) {
  const isNew = saved === BLANK;
  const asTask = () =>
    isNew || isDirty()
      ? { ...shared(draft), ...safeguards(draft), title: draft.title, instructions: draft.content }
      : { slug: saved.slug };
  return h(
    "article.stack.detail",
    { key: param("profile") },
    h("a.back", linkTo({ profile: "" }, mayLeave), t("All subagents")),
    h(
      "header.row",
      null,
      h("h2.grow", null, isNew ? t("New subagent") : saved.title),
      h("span.muted", { role: "status" }, isDirty() ? t("Unsaved changes") : !isNew && t("Saved")),
      !isNew && h("button.danger", { onclick: () => attempt(() => remove(saved)) }, t("Delete")),
      h("button.primary", { form: "profile" }, t(isNew ? "Create" : "Save")),
    ),
    refusal && h("p.problem", { role: "alert" }, refusal.message),
    h(
      "div.workbench",
      null,
      h(
        "form.card.stack",
        { id: "profile", onsubmit: () => attempt(() => save(draft)) },
        profileFields({ draft, catalogue, change, invalid: refusal?.field }),
      ),
      h("div.stack", null, grantPreview(grant, catalogue), trial(asTask)),
    ),
  );
}

/** @param {Catalogue} catalogue */
export function view(catalogue) {
  const create = () => h("a.button.primary", linkTo({ profile: NEW }, mayLeave), t("New subagent"));
  const hint = t("A subagent is a role with only the tools that it needs. Choose one to edit and try it.");
  return h(
    "div.split",
    { class: draft && "has-choice" },
    h(
      "aside",
      null,
      h("div.filters.single", null, create()),
      h("div.items", null, listing?.profiles.map(item), warningList(listing?.warnings ?? [])),
    ),
    h("div.pane", null, draft && saved ? editor(draft, saved, catalogue) : emptyState(t("Choose a subagent"), hint)),
  );
}
