//! The prompts, as a model would read them.

use std::borrow::Cow;

use proptest::prelude::*;
use subagent_prompt::*;
use subagent_protocol::Status;

const NO_TOOLS: [&str; 0] = [];

#[test]
fn a_child_reads_its_blocks_in_order() {
    let message =
        ChildPrompt::new("explorer", "\u{feff}Read.\r\n只读。\r\n", "Find Vec<T> {{slug}}.")
            .time("2026-03-01T09:30+08:00[Asia/Shanghai]")
            .world("main", "/ws", "linux")
            .identity([("SOUL.md", "Calm."), ("USER.md", "private")])
            .context("See src.")
            .skill("research", "Cite.")
            .skill("research", "Again.")
            .render();
    assert_eq!(
        message,
        "<skills>\n## research\nCite.\n</skills>\n\n\
         <task_params>\nslug: explorer\n</task_params>\n\n\
         <subagent_role>\nRead.\n只读。\n\n## SOUL.md\nCalm.\n\n\
         Agent: main\nWorkspace: /ws\nOS: linux\n\n\
         Local time: 2026-03-01T09:30+08:00[Asia/Shanghai]\n</subagent_role>\n\n\
         <subagent_goal>\nFind Vec<T> {{slug}}.\n\nContext:\nSee src.\n</subagent_goal>"
    );
}

#[test]
fn a_plain_child_gets_nothing_extra() {
    assert_eq!(
        ChildPrompt::new("s", " ", "Go.")
            .context("\n")
            .orchestrator(["read"], Default::default())
            .render(),
        "<task_params>\nslug: s\n</task_params>\n\n<subagent_goal>\nGo.\n</subagent_goal>"
    );
}

#[test]
fn a_background_child_gets_only_the_listed_files_once_and_within_limits() {
    let long = "字".repeat(12_001);
    let files = WORKSPACE_FILES.iter().map(|name| (*name, long.as_str()));
    let others = [("MEMORY.md", "private"), ("agents.md", long.as_str())];
    let message = ChildPrompt::new("s", "r", "g")
        .background(files.clone().chain(others))
        .identity(files)
        .render();
    assert_eq!(message.matches('字').count(), 60_000);
    assert_eq!(message.matches("is cut at 12000 characters").count(), 5);
    assert!(message.contains("ANNOUNCE_SKIP") && !message.contains("private"));
}

#[test]
fn an_orchestrator_yields_only_if_it_can() {
    let message = |tools: &[&str]| {
        ChildPrompt::new("s", "r", "g").orchestrator(tools, DelegationMode::Suggest).render()
    };
    assert!(message(&["sessions_spawn", "sessions_yield"]).contains("then call sessions_yield"));
    assert!(message(&["sessions_spawn"]).contains("then end your turn"));
}

#[test]
fn other_text_is_not_touched_or_copied() {
    for text in ["Vec<T> < 3", "<skillset> <result> <subagent_goals>", "<", "</", "<技能>"] {
        assert!(matches!(neutralise(text), Cow::Borrowed(same) if same == text), "{text}");
    }
}

#[test]
fn disguised_and_unfinished_tags_are_neutralised() {
    for tag in ["< / SKILLS >", "<\n/task_params", "<ski\u{200b}lls>", "<subagent_completion a>"] {
        assert_eq!(neutralise(tag), tag.replacen('<', "&lt;", 1));
    }
}

#[test]
fn a_parent_hears_of_exactly_the_tools_that_it_has() {
    let all =
        ["subagent_run", "sessions_spawn", "sessions_yield", "toolset_load", "toolset_search"];
    for subset in 0..1 << all.len() {
        let has = |index: usize| subset >> index & 1 == 1;
        let tools = (0..all.len()).filter(|&index| has(index)).map(|index| all[index]);
        let prompt = ParentPrompt::new(tools)
            .subagent("explorer", "Reads")
            .skill("research", "Cites", Some("skills/research.md"))
            .toolset("browser", "Browses")
            .render();
        let expected = [has(0), has(1), has(1) && has(2), has(3), has(3) && has(4)];
        assert_eq!(all.map(|tool| prompt.contains(tool)), expected, "{prompt}");
        assert_eq!(prompt.contains("explorer"), has(0) || has(1));
        assert!(!prompt.contains("research.md"));
    }
}

#[test]
fn a_parent_reads_its_sections_in_order_and_the_mode_changes_one_line() {
    let parent = ParentPrompt::new(["subagent_run", "read", "toolset_load"])
        .toolset("browser", "Browses")
        .skill("research", "Cites", Some("r.md"))
        .subagent("explorer", "Reads\n## files")
        .files([("SOUL.md", "Calm.")]);
    let prompt = parent.render();
    let parts = [
        "a subagent, then a skill, then a toolset",
        "## SOUL.md\nCalm.",
        "## Subagents\n- explorer: Reads ## files",
        "- research: Cites (r.md)",
        "- browser: Browses",
    ];
    assert!(parts.map(|part| prompt.find(part).unwrap()).is_sorted());
    let preferring = parent.mode(DelegationMode::Prefer).render();
    assert_eq!(prompt.lines().zip(preferring.lines()).filter(|(a, b)| a != b).count(), 1);
}

#[test]
fn a_long_catalogue_shortens_summaries_before_it_drops_profiles() {
    let summary = "长<skills>".repeat(40);
    let section = |count: usize| {
        let slugs: Vec<_> = (0..count).map(|index| format!("p{index}")).collect();
        let parent = ParentPrompt::new(["subagent_run", "subagent_list"]);
        let prompt = slugs.iter().fold(parent, |all, slug| all.subagent(slug, &summary)).render();
        let section = prompt[prompt.find("## Subagents").unwrap()..].to_owned();
        assert!(section.chars().count() <= 8_000);
        (section.matches("\n- p").count(), section)
    };
    assert!(!section(10).1.contains('…'));
    let (shown, text) = section(100);
    assert!(shown == 100 && text.contains('…') && text.chars().count() > 7_800);
    let (shown, text) = section(1_000);
    let ending =
        format!("\n{} more profiles are left out; subagent_list finds them.", 1_000 - shown);
    assert!(shown > 100 && text.ends_with(&ending));
}

#[test]
fn active_children_are_quoted_and_bounded() {
    let (key, run, task) = ("k".into(), "r".into(), "x".repeat(500));
    let child = ActiveChild::new(&key, &run, Status::Running, &task).task_name("a").label("b\"\nc");
    let block = active_subagents([child]).unwrap();
    let line = r#"- sessionKey=k runId=r status=running taskName="a" label="b\"\nc" task="#;
    assert!(block.contains(&format!("\n{line}\"{}…\"\n", &task[..199])), "{block}");
    assert_eq!(active_subagents([]), None);
}

fn hostile_text() -> impl Strategy<Value = String> {
    let pieces = "<|</|>|/| |\n|\u{200b}|字|skills|SUBAGENT_GOAL|subagent_Role|subagent_completion";
    let pieces = prop::sample::select(pieces.split('|').collect::<Vec<_>>());
    prop::collection::vec(pieces, 0..16).prop_map(|pieces| format!("x{}", pieces.concat()))
}

/// Counts tags by a simpler method than the one under test.
fn tags(prompt: &str) -> usize {
    let squeezed = prompt.to_lowercase().replace([' ', '\n', '/', '\u{200b}'], "");
    let names = ["skills", "subagent_goal", "subagent_role", "subagent_completion"];
    names.iter().map(|name| squeezed.matches(&format!("<{name}>")).count()).sum()
}

proptest! {
    #![proptest_config(subagent_testkit::proptest_config(2_000))]

    #[test]
    fn no_input_adds_a_tag(a in hostile_text(), b in hostile_text()) {
        let child = ChildPrompt::new(&a, &b, &a).context(&b).skill(&a, &b).world(&a, &b, &a);
        prop_assert_eq!(tags(&child.time(&b).background([("USER.md", &*a)]).render()), 6);
        let parent = ParentPrompt::new(NO_TOOLS).skill(&a, &b, None).files([("SOUL.md", &*a)]);
        prop_assert_eq!(tags(&parent.render()) + tags(&steering(&a)), 0);
        let once = neutralise(&a);
        prop_assert_eq!(&neutralise(&once), &once);
        prop_assert_eq!(once.replace("&lt;", "<"), a.clone());
    }
}
