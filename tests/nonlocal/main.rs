//! Patch selection and non-local total variation through the C ABI.

mod patch;
mod tables;
mod tv;

use patch::*;
use tv::*;

testkit::tests! {
    every_side: [
        any_image_gets_the_best_neighbours,
        any_volume_gets_the_best_neighbours,
        wide_windows_and_long_lists_work,
        a_patch_may_be_one_pixel_or_exceed_the_image,
        equal_weights_keep_the_order_of_the_scan,
        patches_within_the_least_distance_are_left_out,
        a_patch_with_a_nan_is_like_no_other,
        the_longest_side_works,
        the_weights_may_overlap_the_input,
        a_selection_can_be_cancelled,
    ],
    in_place: [
        any_graph_is_denoised_as_by_the_reference,
        sweeps_keep_the_order_of_memory,
        no_sweeps_give_the_input,
        the_output_may_overlap_the_input,
        bad_tables_are_refused_by_position,
        cancelled_sweeps_leave_the_output_untouched,
    ],
    once: [
        bad_selections_are_refused,
        threads_change_no_neighbour,
        threads_change_no_sweep,
        the_defaults_remove_noise,
    ],
    gpu_only: [several_launches_match_the_cpu],
}
