//! What every implementation of the storage ports must do.
//!
//! An adapter runs the suite with [`store_contract!`](crate::store_contract). Each case gets an
//! empty storage of its own.

#![expect(missing_docs, reason = "each case's name says what it checks")]
#![expect(
    clippy::unwrap_used,
    clippy::missing_panics_doc,
    reason = "these are tests"
)]

mod catalog;
mod databases;
mod deletion;
mod live;
mod long_chats;
mod quotas;
pub mod samples;
mod search;

pub use catalog::*;
pub use databases::*;
pub use deletion::*;
pub use live::*;
pub use long_chats::*;
pub use quotas::*;
pub use search::*;

/// Makes a test of each case. `$open` is an async function that returns a guard and an empty storage.
#[macro_export]
macro_rules! store_contract {
    ($open:path) => {
        $crate::store_contract!($open;
            every_filter_gives_the_same_rows_at_once_and_page_by_page,
            sessions_dated_in_the_future_come_last_until_their_times_are_corrected,
            a_taken_uri_or_backing_refuses_only_that_session,
            a_payload_is_stored_by_compare_and_set,
            a_dirty_mark_made_during_a_write_survives_it,
            a_scan_has_every_session_with_its_peers_and_fingerprint,
            fragments_match_either_end_of_an_id_literally,
            chats_are_replaced_by_compare_and_set_and_keep_their_backings_unique,
            a_default_chats_backing_can_be_learned_late,
            the_change_log_has_each_changed_session_once,
            the_import_cache_is_per_provider_and_admits_one_importer,
            a_mention_makes_only_the_conversation_with_that_key_stale,
            a_deleted_session_stays_deleted_and_leaves_its_databases_to_remove,
            replaying_the_ledger_spares_a_later_lifetime,
            deleting_a_chat_changes_the_list_and_dirties_the_row,
            an_exclusion_hides_a_row_and_keeps_its_data,
            a_commit_replaces_metadata_and_moves_turns,
            the_lock_stops_writers_but_not_readers_and_ends_when_dropped,
            a_late_acknowledgement_leaves_a_newer_receipt_pending,
            turns_are_paged_from_the_end_and_truncated,
            an_erased_turn_frees_its_position,
            turns_are_read_by_id_and_from_a_position_up_to_a_size,
            a_shift_makes_room_and_every_edit_is_noted_where_it_starts,
            a_long_turn_is_read_and_replaced_from_any_part,
            pages_that_may_split_a_long_turn_are_small_and_have_all_its_parts,
            prepared_turns_appear_with_the_commit_or_the_new_database,
            items_keep_their_order_and_their_contents,
            a_fingerprint_changes_with_a_write_and_not_with_a_read,
            a_removed_database_is_missing_and_no_write_recreates_it,
            a_batch_is_abandoned_only_once_its_holder_is_gone,
            a_journal_extends_the_running_turn_until_that_is_replaced_or_erased,
            a_lease_has_one_holder_and_is_reported_once_it_has_ended,
            leases_are_per_chat_and_one_that_was_taken_again_has_not_ended,
            a_session_matches_if_it_has_every_term_and_titles_rank_first,
            the_index_advances_by_compare_and_set_and_can_be_reset,
            equal_matches_are_ranked_by_their_sessions_latest_times,
            a_page_replaces_only_its_range_and_only_at_the_expected_progress,
            parts_of_identifiers_and_symbols_are_found_as_well_as_words,
            a_fork_keeps_what_it_shares_with_a_purged_chat,
            a_purged_database_takes_only_its_own_documents,
            only_terms_that_a_document_has_are_present,
            the_earliest_copy_of_a_call_counts_until_it_is_removed,
            totals_and_scans_follow_every_edit,
            a_quota_counts_the_uses_within_its_window,
        );
    };
    ($open:path; $($case:ident,)+) => {$(
        #[tokio::test]
        async fn $case() {
            let (_guard, stores) = $open().await;
            $crate::contract::$case(&stores).await;
        }
    )+};
}
