//! `profile import` and `export`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use subagent_plan::Profiles;
use subagent_profile::Imported;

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

pub(super) async fn import(profiles: &Profiles, paths: &[PathBuf], json: bool) -> Outcome {
    let known: HashSet<_> = profiles.list().await?.0.into_iter().map(|old| old.slug).collect();
    let (mut rows, mut found) = (Vec::new(), Vec::new());
    for report in profiles.importer().import(paths) {
        let (outcome, name, cause) = match report.outcome {
            Imported::Profile(profile) => {
                ("profile", Some(found.push_mut(*profile).slug.clone()), None)
            }
            Imported::Skill(skill) => match profiles.library().install_skill(&skill) {
                Ok(_) => ("skill", Some(skill.name), None),
                Err(error) => ("failed", None, Some(error.to_string())),
            },
            Imported::Skipped(cause) => ("skipped", None, Some(cause)),
            Imported::Failed(cause) => ("failed", None, Some(cause)),
            _ => ("skipped", None, Some("is neither a profile nor a skill".to_owned())),
        };
        let replaced =
            outcome == "profile" && name.as_ref().is_some_and(|slug| known.contains(slug));
        let path = report.path.display().to_string();
        rows.push(Row { path, outcome, name, cause, replaced, warnings: report.warnings });
    }
    profiles.put(found).await?;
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
            let mut written = Vec::new();
            for profile in &chosen {
                let path = folder.join(format!("{}.md", profile.slug));
                std::fs::create_dir_all(folder)
                    .and_then(|()| std::fs::write(&path, profile.export()))
                    .map_err(|error| Failure::failed(error).at(path.display()))?;
                written.push(path.display().to_string());
            }
            terminal::print_either(json, &written, || written.join("\n"))?;
        }
    }
    Ok(Exit::Success)
}
