//! The accounts that a child is charged to.

use subagent_plan::Requester;

use crate::support::{Fixture, Planned, spawn};

#[tokio::test]
async fn a_leaf_has_an_account_only_if_its_usage_is_limited() {
    let fixture = Fixture::new();
    assert_eq!(fixture.child(&spawn(|_| {}), None).await.run.accounts, []);
    let child = fixture.child(&spawn(|it| it.task.budget.max_tokens = Some(50)), None).await;
    let [account] = &child.run.accounts[..] else { panic!("{:?}", child.run.accounts) };
    assert_eq!((&account.run, account.budget.max_tokens), (child.run.id(), Some(50)));
}

#[tokio::test]
async fn the_top_account_is_filled_in_from_the_agent_and_binds_all_below() {
    let fixture = Fixture::with(|main, _| {
        main.subagents.max_spawn_depth = 2;
        main.subagents.budget.max_tokens = Some(1_000);
    });
    let top = fixture.child(&spawn(|_| {}), None).await;
    let budget = top.run.accounts[0].budget;
    assert_eq!((budget.max_tokens, budget.max_runs), (Some(1_000), Some(200)));
    assert_eq!(fixture.child(&spawn(|_| {}), Some(&top)).await.run.accounts, top.run.accounts);

    let limited = spawn(|spawn| spawn.task.budget.max_tokens = Some(50));
    let accounts = fixture.child(&limited, Some(&top)).await.run.accounts;
    assert_eq!(accounts[0], top.run.accounts[0]);
    assert_eq!((accounts[1].budget.max_tokens, accounts[1].budget.max_runs), (Some(50), None));
}

#[tokio::test]
async fn a_child_that_a_person_starts_is_not_charged_to_the_sessions_run() {
    let fixture = Fixture::with(|main, _| main.subagents.max_spawn_depth = 2);
    let top = fixture.child(&spawn(|_| {}), None).await;
    assert_eq!(top.run.accounts.len(), 1);
    let person = Requester::new(&top.record, &top.session, &top.permissions);
    let child: Planned = fixture.planner.child(&spawn(|_| {}), Some(person)).await.unwrap().into();
    assert_eq!((child.run.accounts, child.run.parent_run), (Vec::new(), None));
}

#[tokio::test]
async fn a_limit_in_dollars_needs_prices_for_every_model_below_it() {
    let mut in_dollars = spawn(|spawn| spawn.task.budget.max_cost_usd = Some(0.5));
    let fixture = Fixture::with(|main, _| main.subagents.max_spawn_depth = 2);
    fixture.assert_refused(&in_dollars, None, "lab/default has no prices").await;

    in_dollars.task.model = Some("lab/priced".into());
    let top = fixture.child(&in_dollars, None).await;
    let unpriced = spawn(|spawn| spawn.task.model = Some("lab/big".into()));
    fixture.assert_refused(&unpriced, Some(&top), "lab/big has no prices").await;

    let fixture = Fixture::with(|main, _| main.models = vec!["lab/big".into(), "lab/small".into()]);
    fixture.assert_refused(&in_dollars, None, "lab/small has no prices").await;
}
