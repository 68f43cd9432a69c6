//! Tabulates what each kernel takes of each chip, for the test that every launch fits.

pub const HEADER: &str =
    "kernel\tchip\tregisters\tspill_stores\tspill_loads\tstack\tshared\tmax_threads\n";

/// What a kernel without `__launch_bounds__` may be launched with.
const MAX_THREADS: u32 = 1024;

/// A row for each kernel and chip in ptxas's `report`. That lacks the thread bound, which is in
/// the chip's `ptx`.
pub fn rows(report: &str, ptx: &[String]) -> String {
    let row = |entry: &str| {
        let (kernel, rest) = entry.split_once("' for 'sm_").unwrap();
        let (chip, figures) = rest.split_once('\'').unwrap();
        let figure = |unit| number_before(figures, unit);
        let [registers, stores, loads, stack] =
            [" registers", " bytes spill stores", " bytes spill loads", " bytes stack frame"]
                .map(|unit| figure(unit).unwrap_or_else(|| panic!("no{unit} in: {entry}")));
        let shared = figure(" bytes smem").unwrap_or(0);
        let ptx = ptx.iter().find(|ptx| ptx.contains(&format!(".target sm_{chip}\n"))).unwrap();
        let threads = thread_bound(ptx, kernel).unwrap_or(MAX_THREADS);
        format!("{kernel}\t{chip}\t{registers}\t{stores}\t{loads}\t{stack}\t{shared}\t{threads}\n")
    };
    report.split("Compiling entry function '").skip(1).map(row).collect()
}

fn number_before(text: &str, unit: &str) -> Option<u32> {
    text.split_once(unit)?.0.rsplit(' ').next()?.parse().ok()
}

fn thread_bound(ptx: &str, kernel: &str) -> Option<u32> {
    let (_, entry) = ptx.split_once(&format!(".entry {kernel}(")).unwrap();
    let mut head = entry.lines().take_while(|&line| line != "{");
    let sides = head.find_map(|line| line.strip_prefix(".maxntid "))?;
    Some(sides.split(',').map(|side| side.trim().parse::<u32>().unwrap()).product())
}
