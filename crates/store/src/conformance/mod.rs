//! The behaviour that the runtime relies on, as a suite that any store can run.

mod additions;
mod blobs;
mod fixture;
mod leases;
mod pruning;
mod races;
mod records;
mod retries;
mod suspects;
mod trees;

use std::sync::Arc;

use self::fixture::Fixture;
use crate::{Store, StoreError};

type Checked = Result<(), StoreError>;

/// Runs every case, each on an empty store from `new_store`.
///
/// # Panics
/// When the store answers wrongly. The location names the case.
pub async fn run(mut new_store: impl AsyncFnMut() -> Arc<dyn Store>) -> Result<(), StoreError> {
    macro_rules! cases {
        ($($case:path,)+) => { $($case(&Fixture(new_store().await)).await?;)+ };
    }
    cases! {
        leases::a_session_has_one_owner_and_children_go_in_order,
        leases::claims_respect_scope_and_needs,
        leases::a_repeated_commit_changes_nothing,
        leases::an_expired_lease_fences_its_owner,
        leases::handing_back_is_no_crash,
        leases::a_session_never_ends_or_parks_past_a_message,
        leases::a_timer_wakes_a_parked_session_without_a_slot,
        leases::a_pinned_session_waits_for_its_worker_while_that_lives,
        retries::a_skipped_session_is_taken_only_to_be_stopped,
        retries::an_abandoned_claim_is_a_crash_and_is_tried_again_when_due,
        retries::an_abandoned_session_waits_for_its_delay_or_a_message,
        retries::any_worker_can_stop_an_abandoned_session_once_it_is_due,
        trees::an_outcome_reaches_the_requester_once,
        trees::the_child_limit_is_checked_at_admission,
        trees::a_budget_is_checked_at_admission_and_charged_once,
        trees::a_stop_cascades_and_refuses_new_children,
        trees::orphans_report_to_the_next_requester_up,
        trees::a_child_session_has_one_live_run,
        trees::archiving_waits_for_the_report_to_be_read,
        records::runs_are_listed_newest_first_and_filtered,
        records::the_outbox_keeps_order_within_a_route,
        records::document_edits_are_all_or_nothing,
        records::any_text_is_kept_and_any_key_can_be_looked_up,
        pruning::only_what_nothing_needs_is_pruned,
        pruning::a_session_is_pruned_with_its_last_run,
        races::claimers_never_share_a_session,
        races::a_parent_that_parks_as_its_children_end_is_woken,
        races::a_claim_counts_each_child_as_live_or_as_a_message,
        races::no_spawn_escapes_a_stop,
        races::racing_spawns_keep_the_child_limit,
        races::only_one_message_can_use_up_a_document,
        races::a_commit_that_races_a_takeover_is_whole_or_fenced,
    }
    Ok(())
}

/// Runs the cases for what a store may leave out: attachments, checkpoints, timers for another try, calls that wait
/// for an outside answer, stopping a single turn, and finding out which session causes a crash.
///
/// # Panics
/// When the store answers wrongly. The location names the case.
pub async fn run_additions(
    mut new_store: impl AsyncFnMut() -> Arc<dyn Store>,
) -> Result<(), StoreError> {
    blobs::bytes_stay_until_their_last_session_is_pruned(&Fixture(new_store().await)).await?;
    blobs::bytes_come_with_a_message(&Fixture(new_store().await)).await?;
    blobs::bytes_that_are_stored_during_pruning_stay(&Fixture(new_store().await)).await?;
    additions::a_journal_is_read_from_its_checkpoint(&Fixture(new_store().await)).await?;
    additions::a_session_that_waits_to_try_again_is_in_the_backlog(&Fixture(new_store().await))
        .await?;
    suspects::they_are_tried_one_at_a_time(&Fixture(new_store().await)).await?;
    suspects::they_take_turns_when_their_timers_are_due_too(&Fixture(new_store().await)).await?;
    suspects::the_only_work_gets_no_retrial(&Fixture(new_store().await)).await?;
    suspects::two_guilty_ones_use_up_their_retrials(&Fixture(new_store().await)).await?;
    suspects::deaths_during_a_wait_give_the_retrials_back(&Fixture(new_store().await)).await?;
    suspects::a_stop_does_not_wait_for_a_retrial(&Fixture(new_store().await)).await?;
    additions::a_waiting_call_is_stored_with_its_commit(&Fixture(new_store().await)).await?;
    additions::only_an_idle_conversation_is_pruned(&Fixture(new_store().await)).await?;
    additions::a_turn_is_stopped_with_only_its_own_descendants(&Fixture(new_store().await)).await
}
