//! From what a person or a model typed to one of a session's children.

use subagent_protocol::{ArgumentError, excerpt};
use subagent_store::RunRecord;

/// Anything shorter could be a mistyped index, and a kill must not hit a child by chance.
const SHORTEST_ID_PREFIX: usize = 4;

/// Finds the one child that `target` names, in a window that is oldest first.
pub fn resolve<'a>(
    window: &'a [RunRecord],
    target: &str,
) -> Result<Option<&'a RunRecord>, ArgumentError> {
    let target = target.trim();
    if target.eq_ignore_ascii_case("last") {
        return Ok(window.last());
    }
    let index = target.strip_prefix('#').unwrap_or(target).parse::<usize>().ok();
    if let Some(run) = index.and_then(|index| window.get(index.checked_sub(1)?)) {
        return Ok(Some(run));
    }
    let lower = target.to_lowercase();
    let label = |run: &RunRecord| run.result.title.to_lowercase();
    let rules: [&dyn Fn(&RunRecord) -> bool; 5] = [
        &|run| run.id().as_str() == target || run.result.session_key.as_str() == target,
        &|run| run.task_name.as_ref() == Some(&lower),
        &|run| label(run) == lower,
        &|run| {
            let name_starts_so =
                run.task_name.as_ref().is_some_and(|name| name.starts_with(&lower));
            !lower.is_empty() && (name_starts_so || label(run).starts_with(&lower))
        },
        &|run| target.len() >= SHORTEST_ID_PREFIX && run.id().as_str().starts_with(&lower),
    ];
    for rule in rules {
        let matches: Vec<_> = (1..).zip(window).filter(|(_, run)| rule(run)).collect();
        match matches.as_slice() {
            [] => {}
            [(_, run)] => return Ok(Some(run)),
            several => {
                let names: Vec<_> = several
                    .iter()
                    .map(|(index, run)| format!("#{index} {:?} ({})", run.result.title, run.id()))
                    .collect();
                let problem = format!(
                    "{:?} matches several subagents; name one of: {}",
                    excerpt(target, 80),
                    names.join(", ")
                );
                return Err(ArgumentError::new("target", problem));
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use subagent_store::SessionRecord;

    use super::*;

    #[test]
    fn the_first_rule_that_matches_decides() {
        let window =
            [("7aaa1", "scan", "Docs"), ("7aaa2", "docs", "scan docs"), ("beef3", "dock", "2")]
                .map(|(id, name, label)| {
                    let mut run = RunRecord::new(
                        id.into(),
                        &SessionRecord::new(format!("key:{id}").into(), "main"),
                    );
                    run.task_name = Some(name.into());
                    run.result.title = label.into();
                    run
                });
        let found = |target| resolve(&window, target).unwrap().map(|run| run.id().as_str());
        let cases = [
            ("last", "beef3"),
            ("Last", "beef3"),
            ("2", "7aaa2"),
            ("#1", "7aaa1"),
            ("key:beef3", "beef3"),
            ("docs", "7aaa2"),
            ("Scan Docs", "7aaa2"),
            ("scan d", "7aaa2"),
            ("beef", "beef3"),
        ];
        for (target, id) in cases {
            assert_eq!(found(target), Some(id), "{target}");
        }
        assert_eq!([found("7"), found("#0"), found(" ")], [None; 3]);
        let ambiguous = resolve(&window, "7aaa").unwrap_err().to_string();
        assert!(ambiguous.contains("#1 \"Docs\" (7aaa1), #2 \"scan docs\" (7aaa2)"), "{ambiguous}");
    }
}
