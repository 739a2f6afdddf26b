//! The compatibility matrix: real processes of Chatalog and of older builds take turns on a profile,
//! and each must show every write that any of them acknowledged, those to peer chats included.

mod kills;
pub(crate) mod model;
pub(crate) mod older;
mod orderly;
pub(crate) mod world;

use kills::Kill;
use older::Build::{Catalog, Early, Late};

/// Each scenario ends in its seed.
macro_rules! matrix {
    ($($name:ident: $scenario:expr;)+) => {$(
        #[test]
        fn $name() {
            $scenario;
        }
    )+};
}

matrix! {
    restart_of_the_early_build: orderly::restart(Early, 1);
    restart_of_the_late_build: orderly::restart(Late, 2);
    restart_of_the_catalog_build: orderly::restart(Catalog, 3);
    restart_of_chatalog_with_a_rebuilt_catalog: orderly::restart_here(4);

    forward_from_the_early_build: orderly::forward(&[Early], 5);
    forward_from_the_late_build: orderly::forward(&[Late], 6);
    forward_from_the_catalog_build: orderly::forward(&[Catalog], 7);
    forward_after_each_upgrade_of_the_profile: orderly::forward(&[Early, Late, Catalog], 8);
    forward_after_a_downgrade_of_the_profile: orderly::forward(&[Catalog, Late], 9);

    backward_to_the_early_build: orderly::backward(Early, &[Early, Catalog], 10);
    backward_to_the_late_build: orderly::backward(Late, &[Late], 11);
    backward_to_the_catalog_build: orderly::backward(Catalog, &[Catalog], 12);
    backward_past_the_catalog_build: orderly::backward(Catalog, &[Early], 13);
    backward_after_a_time_detached: orderly::reattach(Catalog, 14);

    round_trip_from_the_early_build: orderly::round_trip(Early, Early, 15);
    round_trip_from_the_late_build: orderly::round_trip(Late, Late, 16);
    round_trip_from_the_catalog_build: orderly::round_trip(Catalog, Catalog, 17);
    round_trip_from_the_catalog_build_to_the_late_one: orderly::round_trip(Catalog, Late, 18);
    round_trip_with_both_running_at_once: orderly::side_by_side(Catalog, 19);

    kill_of_the_catalog_build_before_a_restart: kills::older(Catalog, Kill::BeforeRestart, 20);
    kill_of_the_early_build_before_a_migration: kills::older(Early, Kill::BeforeImport, 21);
    kill_of_the_catalog_build_before_a_migration: kills::older(Catalog, Kill::BeforeImport, 22);
    kill_of_the_late_build_on_a_round_trip: kills::older(Late, Kill::WhileAttached, 23);
    kill_of_the_catalog_build_on_a_round_trip: kills::older(Catalog, Kill::WhileAttached, 24);
    kill_of_the_catalog_build_as_it_upgrades_the_profile: kills::upgrade(25);
    kill_of_the_catalog_build_before_it_publishes_its_peers: kills::unpublished_peers(26);

    kill_of_chatalog_as_it_migrates: kills::migration(Catalog, 27);
    kill_of_chatalog_as_it_attaches: kills::attachment(Late, 28);
    kill_of_chatalog_as_it_mirrors_to_the_early_build: kills::writes_here(Early, 29);
    kill_of_chatalog_as_it_mirrors_to_the_catalog_build: kills::writes_here(Catalog, 30);
    kill_of_chatalog_as_it_takes_changes_in: kills::synchronisation(Catalog, 31);
    kill_of_chatalog_before_it_raises_the_dirty_counter: kills::unannounced(32);
}
