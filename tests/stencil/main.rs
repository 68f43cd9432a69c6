//! The stencil engine's promises, for every method on both back ends.

mod methods;
mod planes;
mod window;

use methods::*;
use planes::*;
use window::*;

#[global_allocator]
static HEAP: testkit::heap::Counted = testkit::heap::Counted;

testkit::tests! {
    every_side: [
        each_method_matches_its_reference,
        each_method_stops_where_its_reference_does,
        ndf_matches_the_reference_with_each_penalty,
        the_unit_changes_neither_the_result_nor_the_stop,
        every_run_gives_the_same_bits,
        a_batch_equals_its_images_alone,
        no_iterations_copy_the_input,
        no_weight_gives_the_input_and_no_iterations,
        other_options_match_the_references,
        a_side_may_be_one_pixel,
        the_last_iteration_may_be_the_one_that_stops,
        a_black_image_stops_with_no_change,
    ],
    from_host: [
        planes_give_the_result_of_arrays,
        a_reader_or_writer_that_fails_ends_the_job,
        a_job_that_is_cancelled_midway_keeps_its_input,
        an_output_that_overlaps_the_input_askew_is_right,
    ],
    once: [
        the_defaults_halve_a_little_noise,
        wide_rows_match_the_references,
        threads_that_cut_both_axes_change_no_bit,
        bad_parameters_are_refused,
        bad_planes_are_refused,
        the_cpu_s_window_equals_the_run_in_one_piece,
        the_cpu_s_window_stops_where_the_rule_does,
        memory_does_not_follow_the_depth,
    ],
    gpu_only: [
        the_window_equals_the_run_in_one_piece,
        a_window_minds_no_count_of_iterations_past_the_stop,
        overlapped_copies_change_nothing,
        a_plane_that_does_not_fit_is_refused,
    ],
}
