//! Chooses the chips to compile for.

use std::process::Command;

use super::cargo;

/// A compute capability, times ten.
pub type Chip = u32;

/// The chips of a release, which `RECORE_CUDA_ARCHS=all` asks for.
const ALL: [Chip; 7] = [60, 70, 75, 80, 90, 100, 120];
/// The newest chip with machine code in a build that does not know its GPU.
const NEWEST_BY_DEFAULT: Chip = 90;

/// Those of the `known` chips that get machine code, oldest first.
pub fn choose(known: &[Chip]) -> Vec<Chip> {
    let mut chips = match cargo::setting("RECORE_CUDA_ARCHS").as_deref() {
        None | Some("") => for_this_machine(known),
        Some("all") => ALL.to_vec(),
        Some(list) => list.split_whitespace().map(parse).collect(),
    };
    chips.retain(|chip| known.contains(chip));
    assert!(!chips.is_empty(), "RECORE_CUDA_ARCHS names none of this nvcc's chips: {known:?}");
    chips.sort_unstable();
    chips.dedup();
    tell_what_is_lacking(&chips);
    chips
}

/// The oldest and the newest. The driver compiles the newest PTX that fits. So later chips get
/// modern code, while `CUDA_FORCE_PTX_JIT=1` makes those in between run the oldest chip's code,
/// which is how that is tested.
pub fn with_ptx(chips: &[Chip]) -> Vec<Chip> {
    let is_at_an_end = |chip: &Chip| [chips.first(), chips.last()].contains(&Some(chip));
    chips.iter().copied().filter(is_at_an_end).collect()
}

pub fn nvcc_flags(chips: &[Chip]) -> Vec<String> {
    let flag = |chip| {
        let has_ptx = with_ptx(chips).contains(chip);
        let ptx = if has_ptx { format!(",compute_{chip}") } else { String::new() };
        format!("-gencode=arch=compute_{chip},code=[sm_{chip}{ptx}]")
    };
    chips.iter().map(flag).collect()
}

fn parse(word: &str) -> Chip {
    word.parse()
        .unwrap_or_else(|_| panic!("RECORE_CUDA_ARCHS takes numbers such as 90, not {word}"))
}

/// The oldest chip is always one of them, so that its PTX serves whichever GPU the build meets.
fn for_this_machine(known: &[Chip]) -> Vec<Chip> {
    let possible: Vec<Chip> = ALL.into_iter().filter(|chip| known.contains(chip)).collect();
    let gpus = installed_gpus();
    if gpus.is_empty() {
        return possible.into_iter().filter(|&chip| chip <= NEWEST_BY_DEFAULT).collect();
    }
    let best_for = |gpu| {
        let native = possible.iter().copied().rfind(|&chip| runs_on(chip, gpu));
        native.or(known.iter().copied().filter(|&chip| chip <= gpu).max())
    };
    possible.first().copied().into_iter().chain(gpus.into_iter().filter_map(best_for)).collect()
}

fn installed_gpus() -> Vec<Chip> {
    let query = ["--query-gpu=compute_cap", "--format=csv,noheader"];
    let printed = Command::new("nvidia-smi").args(query).output().map(|output| output.stdout);
    let list = String::from_utf8_lossy(&printed.unwrap_or_default()).replace('.', "");
    list.lines().filter_map(|line| line.trim().parse().ok()).collect()
}

/// Machine code also runs on the later chips of its major version.
fn runs_on(code: Chip, gpu: Chip) -> bool {
    code / 10 == gpu / 10 && code <= gpu
}

fn tell_what_is_lacking(chips: &[Chip]) {
    let lacking = ALL.into_iter().filter(|&gpu| !chips.iter().any(|&code| runs_on(code, gpu)));
    let (unserved, by_ptx): (Vec<Chip>, Vec<Chip>) = lacking.partition(|&gpu| gpu < chips[0]);
    let clauses: Vec<String> = [("has only PTX", by_ptx), ("has no code", unserved)]
        .iter()
        .filter(|(_, gpus)| !gpus.is_empty())
        .map(|(what, gpus)| format!("{what} for {}", names(gpus)))
        .collect();
    if !clauses.is_empty() {
        let (built, lacks) = (names(chips), clauses.join(", and "));
        cargo::warn(&format!(
            "This build is for {built}. It {lacks}. `make dist` builds them all."
        ));
    }
}

fn names(chips: &[Chip]) -> String {
    chips.iter().map(|chip| format!("sm_{chip}")).collect::<Vec<_>>().join(" ")
}
