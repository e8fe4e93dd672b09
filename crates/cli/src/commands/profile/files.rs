//! `profile import` and `export`.

use std::path::{Path, PathBuf};

use serde::Serialize;
use subagent::{ImportOutcome, ImportedFile, export_profiles};
use subagent_plan::Profiles;

use crate::app::App;
use crate::exit::{Exit, Failure, Outcome};
use crate::terminal;

#[derive(Serialize)]
struct Row {
    path: String,
    /// `profile`, `skill`, `skipped` or `failed`.
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
    /// Whether the agent had a profile with this slug.
    replaced: bool,
    warnings: Vec<String>,
}

impl From<ImportedFile> for Row {
    fn from(file: ImportedFile) -> Self {
        let replaced = matches!(file.outcome, ImportOutcome::ReplacedProfile(_));
        let (outcome, name, cause) = match file.outcome {
            ImportOutcome::NewProfile(slug) | ImportOutcome::ReplacedProfile(slug) => {
                ("profile", Some(slug), None)
            }
            ImportOutcome::Skill(name) => ("skill", Some(name), None),
            ImportOutcome::Skipped(cause) => ("skipped", None, Some(cause)),
            ImportOutcome::Failed(cause) => ("failed", None, Some(cause)),
            _ => ("skipped", None, None),
        };
        let path = file.path.display().to_string();
        Self { path, outcome, name, cause, replaced, warnings: file.warnings }
    }
}

pub(super) async fn import(app: &App, paths: &[PathBuf], json: bool) -> Outcome {
    let rows: Vec<_> = app.import_profiles(paths).await?.into_iter().map(Row::from).collect();
    let count = |outcome| rows.iter().filter(|row| row.outcome == outcome).count();
    let [profiles, skills, skipped, failed] = ["profile", "skill", "skipped", "failed"].map(count);
    if json {
        terminal::print_json(&rows)?;
    } else {
        rows.iter().try_for_each(print_row)?;
    }
    terminal::note(format_args!(
        "profiles: {profiles}, skills: {skills}, skipped: {skipped}, failed: {failed}"
    ));
    match profiles + skills {
        0 => Err(Failure::usage("nothing was imported")),
        _ => Ok(Exit::success_if(failed == 0)),
    }
}

fn print_row(row: &Row) -> Result<(), Failure> {
    let detail = row.name.as_ref().or(row.cause.as_ref()).map_or("", String::as_str);
    let replaced = if row.replaced { " (replaced)" } else { "" };
    terminal::print_line(format_args!("{:7}  {}: {detail}{replaced}", row.outcome, row.path))?;
    row.warnings.iter().for_each(|warning| terminal::warn(format_args!("{}: {warning}", row.path)));
    Ok(())
}

pub(super) async fn export(
    profiles: &Profiles,
    slugs: &[String],
    folder: Option<&Path>,
    json: bool,
) -> Outcome {
    let mut chosen = Vec::new();
    for slug in slugs {
        chosen.push(super::find(profiles, slug).await?);
    }
    if slugs.is_empty() {
        let (all, diagnostics) = profiles.list().await?;
        diagnostics.iter().for_each(terminal::warn);
        chosen = all;
    }
    match (folder, chosen.as_slice()) {
        (None, [only]) if !json => terminal::print(&only.export())?,
        (None, _) => terminal::print_json(&chosen)?,
        (Some(folder), _) => {
            let written = export_profiles(&chosen, folder)?;
            let written: Vec<_> = written.iter().map(|path| path.display().to_string()).collect();
            terminal::print_either(json, &written, || written.join("\n"))?;
        }
    }
    Ok(Exit::Success)
}
