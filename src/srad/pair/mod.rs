//! One iteration in two halves, which meet in five arrays of terms: each pixel's differences to its
//! east, west, north and south neighbours, and its coefficient.

mod cpu;
mod cuda;

use crate::array::{Input, Output, Span};
use crate::backend::{HostData, Placement};
use crate::error::Result;

pub fn find_terms(
    image: &Input<f32>,
    terms: &[Output<f32>; 5],
    width: usize,
    q0sqr: f32,
) -> Result<()> {
    let [east, west, north, south, coefficient] = terms;
    let arrays: [&Span; 6] = [east, west, north, south, coefficient, image];
    (0..terms.len()).try_for_each(|term| require_apart(arrays[term], &arrays[term + 1..]))?;
    Placement::default().run(
        &arrays,
        HostData::NeverMoves,
        |gpu| cuda::find_terms(gpu, image, terms, width, q0sqr),
        || {
            // SAFETY: no two of the arrays overlap.
            let (image, terms) =
                unsafe { (image.as_slice(), terms.each_ref().map(|term| term.as_mut_slice())) };
            cpu::find_terms(image, terms, width, q0sqr);
            Ok(())
        },
    )
}

pub fn apply_terms(
    terms: &[Input<f32>; 5],
    image: &Output<f32>,
    width: usize,
    lambda: f32,
) -> Result<()> {
    require!(lambda.is_finite(), "lambda is {lambda}, but must be finite");
    let [east, west, north, south, coefficient] = terms;
    let arrays: [&Span; 6] = [image, east, west, north, south, coefficient];
    require_apart(image, &arrays[1..])?;
    Placement::default().run(
        &arrays,
        HostData::NeverMoves,
        |gpu| cuda::apply_terms(gpu, terms, image, width, lambda),
        || {
            // SAFETY: the image, which alone is written, overlaps none of the terms.
            let (terms, image) =
                unsafe { (terms.each_ref().map(|term| term.as_slice()), image.as_mut_slice()) };
            cpu::apply_terms(terms, image, width, lambda);
            Ok(())
        },
    )
}

fn require_apart(written: &Span, others: &[&Span]) -> Result<()> {
    for other in others {
        require!(!written.overlaps(other), "{} overlaps {}", written.name, other.name);
    }
    Ok(())
}
