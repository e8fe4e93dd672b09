//! Our own file format: Markdown whose front matter has a profile's own fields, taken as they are.

use serde_json::{Map, Value, json};

use crate::diagnostic::quoted;
use crate::fields::{Fields, Key};
use crate::{Profile, Skill, parse_slug};

pub(crate) const FORMAT: &str = "subagent/1";

impl Profile {
    /// The text of a `.md` file that imports as this profile, less its id and timestamps.
    pub fn export(&self) -> String {
        // A body is trimmed and gets `\n` line ends, so a role that this would change goes in the front matter.
        let fits_body = self.content.trim() == self.content && !self.content.contains(['\r', '\0']);
        let settings = [
            ("format", json!(FORMAT)),
            ("slug", json!(self.slug)),
            ("title", json!(self.title)),
            ("summary", json!(self.summary)),
            ("allowed_tools", json!(self.allowed_tools)),
            ("denied_tools", json!(self.denied_tools)),
            ("skills", json!(self.skills)),
            ("prompt_includes", json!(self.prompt_includes)),
            ("temperature_tier", json!(self.temperature_tier)),
            ("max_loop_iterations", json!(self.max_loop_iterations)),
            ("model", json!(self.model)),
            ("thinking", json!(self.thinking)),
            ("isolation", json!(self.isolation)),
            ("output_schema", json!(self.output_schema.as_ref().map(ToString::to_string))),
            ("check", json!(self.check)),
            ("content", json!((!fits_body).then_some(&self.content))),
        ];
        markdown(&settings, if fits_body { &self.content } else { "" })
    }
}

impl Skill {
    /// The text of a `SKILL.md` for this skill.
    pub fn export(&self) -> String {
        let settings = [
            ("name", json!(self.name)),
            ("description", json!(self.summary)),
            ("denied_tools", json!(self.denied_tools)),
        ];
        markdown(&settings, &self.body)
    }
}

fn markdown(settings: &[(&str, Value)], body: &str) -> String {
    let mut text = String::from("---\n");
    for (name, value) in settings.iter().filter(|(_, value)| !value.is_null()) {
        text.extend([name, ": "]);
        // JSON is YAML, once the characters that only YAML forbids or folds are escaped too.
        for c in value.to_string().chars() {
            match c {
                '\u{7f}'..='\u{9f}'
                | '\u{2028}'
                | '\u{2029}'
                | '\u{feff}'
                | '\u{fffe}'
                | '\u{ffff}' => {
                    text += &format!("\\u{:04x}", u32::from(c));
                }
                _ => text.push(c),
            }
        }
        text.push('\n');
    }
    text.extend(["---\n\n", body, "\n"]);
    text
}

/// Reads an exported file.
pub(crate) fn read(fields: &Fields, body: &str) -> Result<Profile, String> {
    let mut map = Map::new();
    let body = (!body.is_empty()).then(|| ("content".to_owned(), Value::from(body)));
    let settings = fields.0.iter().filter(|field| field.key != Some(Key::Format));
    for (name, value) in
        settings.map(|field| (field.name.to_lowercase(), field.value.clone())).chain(body)
    {
        if map.contains_key(&name) {
            return Err(format!("{} is given twice; keep one", quoted(&name)));
        }
        map.insert(name, value);
    }
    // The schema is exported as a string of JSON.
    if let Some(schema) = map.get_mut("output_schema")
        && let Some(text) = schema.as_str()
    {
        *schema = serde_json::from_str(text)
            .map_err(|error| format!("`output_schema` is not valid JSON: {error}"))?;
    }
    from_json(map)
}

/// Reads a profile's JSON strictly, since an unknown field may be a misspelt deny.
pub(crate) fn from_json(map: Map<String, Value>) -> Result<Profile, String> {
    let blank = json!(Profile::default());
    for (name, value) in &map {
        if blank.get(name).is_none() {
            return Err(format!("{} is not a profile field", quoted(name)));
        }
        // One field at a time, so that the error names it.
        serde_json::from_value::<Profile>(json!({name: value}))
            .map_err(|error| format!("`{name}`: {error}"))?;
    }
    let read: Profile = serde_json::from_value(map.into()).map_err(|error| error.to_string())?;
    let slug = parse_slug(&read.slug).map_err(|error| error.to_string())?;
    let profile = Profile { slug, id: String::new(), created_at: 0, updated_at: 0, ..read };
    profile.validate().map_err(|error| error.to_string())?;
    Ok(profile)
}
