//! From the settings of an agent file to a profile.

use std::fmt::Display;

use subagent_protocol::Tier;

use crate::diagnostic::quoted;
use crate::fields::{Fields, Key, is_comma, scalar};
use crate::profile::slugify;
use crate::{Profile, export, tool_rules};

pub(crate) const HOOKS_ARE_OFF: &str =
    "`hooks` run only while the file is in a workspace, and `subagent trust` has covered them";

/// The providers of bare model ids.
const PROVIDERS: &[(&str, &str)] = &[
    ("claude-", "anthropic"),
    ("gpt-", "openai"),
    ("gemini-", "google"),
    ("deepseek-", "deepseek"),
];

pub(crate) fn profile(
    fields: &Fields,
    body: &str,
    file_stem: &str,
    is_known_model: &dyn Fn(&str) -> bool,
    warnings: &mut Vec<String>,
) -> Result<Profile, String> {
    if fields.text(Key::Format).as_deref() == Some(export::FORMAT) {
        return export::read(fields, body);
    }
    if fields.text(Key::Kind).is_some_and(|kind| kind.eq_ignore_ascii_case("remote")) {
        return Err("a remote agent has no role to import".into());
    }
    fields.check_strays(|_| true)?;
    let is_copilot =
        [".agent", ".chatmode"].iter().any(|end| file_stem.to_lowercase().ends_with(end));
    let (allowed_tools, denied_tools) = tool_rules::read(fields, is_copilot, warnings)?;
    for field in &fields.0 {
        match field.key {
            Some(_) if field.is_hooks() => warnings.push(HOOKS_ARE_OFF.to_owned()),
            Some(Key::Unenforced) => warnings.push(format!("`{}` is not enforced", field.name)),
            None => warnings.push(format!("the setting {} is ignored", quoted(&field.name))),
            Some(_) => {}
        }
    }

    let name = fields.text(Key::Name).or_else(|| fields.text(Key::Slug));
    let name = name.unwrap_or_else(|| file_stem.to_owned());
    let slug = slug(&fields.text(Key::Slug).unwrap_or_else(|| name.clone()), file_stem)?;
    let summary = fields.text(Key::Summary).unwrap_or_default();
    let body = Some(body.to_owned()).filter(|body| !body.is_empty());
    let names = |key| fields.get(key).map_or(Ok(Vec::new()), |field| field.names(is_comma));
    let includes = names(Key::Includes)?.into_iter().map(|name| name.parse());
    let skills = match fields.get(Key::Skills) {
        // Codex's table says which skills the agent can discover. It loads none.
        Some(field) if field.value.get("config").is_some() => {
            warnings.push("`skills.config` is ignored: a child has only the skills that its profile or call names".into());
            Vec::new()
        }
        _ => names(Key::Skills)?,
    };
    let mut settings = Settings { fields, warnings };
    let profile = Profile {
        title: fields
            .text(Key::Title)
            .unwrap_or_else(|| if name.eq_ignore_ascii_case(&slug) { slug.clone() } else { name }),
        slug,
        content: body.or_else(|| fields.text(Key::Content)).unwrap_or_else(|| summary.clone()),
        summary,
        allowed_tools,
        denied_tools,
        skills,
        prompt_includes: includes.collect::<Result<_, _>>().map_err(|error| format!("{error}"))?,
        temperature_tier: settings
            .get(Key::Tier, str::parse)
            .or_else(|| settings.get(Key::Temperature, nearest_tier)),
        max_loop_iterations: settings.get(Key::Iterations, |text| {
            text.parse().ok().filter(|count| *count > 0).ok_or("use a whole number, 1 or more")
        }),
        model: settings.get(Key::Model, |name| model(name, is_known_model)).flatten(),
        thinking: settings.get(Key::Thinking, |level| {
            if level.eq_ignore_ascii_case("none") { "off" } else { level }.parse()
        }),
        isolation: settings.get(Key::Isolation, str::parse),
        output_schema: settings.get(Key::OutputSchema, |text| serde_json::from_str(text)).flatten(),
        check: command(fields)?,
        ..Profile::default()
    };
    profile.validate().map_err(|error| error.to_string())?;
    Ok(profile)
}

/// A check that is not understood fails the file, since its runs would otherwise succeed unchecked.
fn command(fields: &Fields) -> Result<Option<String>, String> {
    match fields.get(Key::Check) {
        Some(field) if field.value.is_array() || field.value.is_object() => {
            Err("`check` must be one shell command; join several with &&".to_owned())
        }
        _ => Ok(fields.text(Key::Check)),
    }
}

/// Reads settings that have no bearing on tools, where a bad value costs only a warning.
struct Settings<'a> {
    fields: &'a Fields,
    warnings: &'a mut Vec<String>,
}

impl Settings<'_> {
    fn get<T, E: Display>(&mut self, key: Key, parse: impl Fn(&str) -> Result<T, E>) -> Option<T> {
        let field = self.fields.get(key).filter(|field| !field.value.is_null())?;
        let text = scalar(&field.value).unwrap_or_else(|| field.value.to_string());
        let warn = |error| {
            self.warnings.push(format!("`{}` {} is ignored: {error}", field.name, quoted(&text)));
        };
        parse(&text).map_err(warn).ok()
    }
}

fn slug(name: &str, file_stem: &str) -> Result<String, String> {
    // What is left of a name in another script would be a poor slug, so the file's name goes first then.
    let names = if name.is_ascii() { [name, file_stem] } else { [file_stem, name] };
    let slug = names.into_iter().map(slugify).find(|slug| !slug.is_empty());
    slug.ok_or_else(|| format!("{} makes no slug; add a `slug` of a-z, 0-9 and `-`", quoted(name)))
}

/// The tiers stand for 0.2, 0.6 and 1.0. A tie goes to the lower.
fn nearest_tier(temperature: &str) -> Result<Tier, &'static str> {
    match temperature.parse::<f64>() {
        Ok(0.0..=0.4) => Ok(Tier::Focused),
        Ok(0.0..=0.8) => Ok(Tier::Balanced),
        Ok(0.0..=2.0) => Ok(Tier::Creative),
        _ => Err("use a number from 0 to 2"),
    }
}

fn model(name: &str, is_known: &dyn Fn(&str) -> bool) -> Result<Option<String>, &'static str> {
    let lower = name.to_lowercase();
    if matches!(lower.as_str(), "inherit" | "") {
        return Ok(None);
    }
    let provider = PROVIDERS.iter().find(|(prefix, _)| lower.starts_with(prefix));
    let qualified = provider.map(|(_, provider)| format!("{provider}/{lower}"));
    let known = [name.to_owned(), lower].into_iter().chain(qualified).find(|name| is_known(name));
    known.map(Some).ok_or("no such model is set up, so the profile inherits one")
}
