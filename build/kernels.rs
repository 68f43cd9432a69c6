//! Leaves in `OUT_DIR` a `NAME.fatbin` for each file of kernels, and `kernel_resources.tsv`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::Mutex;
use std::{env, fs, thread};

use super::chips::{self, Chip};
use super::nvcc::{Nvcc, run};
use super::{abi, cargo, resources};

/// No `--compress-mode`: drivers before 550 read only what nvcc 12 does by default.
const FLAGS: [&str; 4] =
    ["-std=c++17", "-O3", "--Werror=all-warnings", "-Wno-deprecated-gpu-targets"];

pub fn build() {
    cargo::watch("kernels");
    cargo::watch("include/legacy");
    let out = cargo::out_dir();
    let units = abi::units(&out);
    let compiler = Nvcc::find().map(|nvcc| Compiler::new(nvcc, &out));
    describe(compiler.as_ref());
    let rows = compiler.map_or_else(|| leave_empty(&units), |it| it.build_all(&units));
    fs::write(out.join("kernel_resources.tsv"), resources::HEADER.to_owned() + &rows).unwrap();
}

/// Tells the library which drivers and GPUs its kernels fit.
fn describe(compiler: Option<&Compiler>) {
    let list = |chips: &[Chip]| chips.iter().map(Chip::to_string).collect::<Vec<_>>().join(" ");
    let chips = compiler.map_or(&[][..], |it| &it.chips);
    cargo::define("RECORE_HAS_KERNELS", u8::from(compiler.is_some()));
    cargo::define("RECORE_CUDA_MAJOR", compiler.map_or(0, |it| it.nvcc.major_version()));
    cargo::define("RECORE_NATIVE_CHIPS", list(chips));
    cargo::define("RECORE_PTX_CHIPS", list(&chips::with_ptx(chips)));
}

fn leave_empty(units: &[PathBuf]) -> String {
    cargo::warn(
        "nvcc was not found, so this build has the CPU back end only. \
         Set NVCC, or run `make`, which fetches it.",
    );
    for unit in units {
        fs::write(unit.with_extension("fatbin"), []).unwrap();
    }
    String::new()
}

struct Compiler<'a> {
    nvcc: Nvcc,
    chips: Vec<Chip>,
    out: &'a Path,
    /// Earlier results. Cargo gives a build and a lint an `OUT_DIR` each, so these lie above it.
    cache: PathBuf,
}

impl<'a> Compiler<'a> {
    fn new(nvcc: Nvcc, out: &'a Path) -> Self {
        let chips = chips::choose(&nvcc.known_chips());
        let named = env::var_os("RECORE_KERNEL_CACHE").map(PathBuf::from);
        let cache = named.unwrap_or_else(|| out.ancestors().nth(2).unwrap().join("recore-kernels"));
        Self { nvcc, chips, out, cache }
    }

    /// Returns the rows of resources.
    fn build_all(&self, units: &[PathBuf]) -> String {
        let queue = Mutex::new(units.iter());
        let next = || queue.lock().unwrap().next();
        let work = || std::iter::from_fn(next).map(|unit| self.build(unit)).collect::<Vec<_>>();
        let mut rows: Vec<String> = thread::scope(|scope| {
            let workers: Vec<_> = (0..cargo::jobs()).map(|_| scope.spawn(work)).collect();
            workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
        });
        rows.sort();
        rows.concat()
    }

    fn build(&self, unit: &Path) -> String {
        let name = unit.file_stem().unwrap().display();
        let entry = self.cache.join(format!("{name}-{:016x}", self.fingerprint(unit)));
        if !entry.exists() {
            let partial = entry.with_extension(process::id().to_string());
            self.compile(unit, &partial);
            // This fails where another build has made the same entry meanwhile.
            fs::rename(&partial, &entry).or_else(|_| fs::remove_dir_all(&partial)).unwrap();
        }
        fs::copy(entry.join("fatbin"), unit.with_extension("fatbin")).unwrap();
        fs::read_to_string(entry.join("resources")).unwrap()
    }

    /// Of the compiler, its flags, and the preprocessed source for each chip, which names no path.
    fn fingerprint(&self, unit: &Path) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.nvcc.version, FLAGS, chips::nvcc_flags(&self.chips)).hash(&mut hasher);
        ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(cargo::setting).hash(&mut hasher);
        resources::HEADER.hash(&mut hasher);
        for chip in &self.chips {
            let flags = ["--preprocess", "-Xcompiler=-P", &format!("-arch=sm_{chip}")];
            run(self.command(unit).args(flags)).stdout.hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Writes `fatbin` and `resources` in `folder`.
    fn compile(&self, unit: &Path, folder: &Path) {
        let steps = unit.with_extension("steps");
        for folder in [folder, &steps] {
            let _ = fs::remove_dir_all(folder);
            fs::create_dir_all(folder).unwrap();
        }
        let mut command = self.command(unit);
        command.args(chips::nvcc_flags(&self.chips));
        command.args(["--fatbin", "--resource-usage", "--keep", "--keep-dir"]).arg(&steps);
        let report = run(command.arg("-o").arg(folder.join("fatbin"))).stderr;

        let kept = fs::read_dir(&steps).unwrap().map(|entry| entry.unwrap().path());
        let ptx = kept.filter(|path| path.extension().is_some_and(|it| it == "ptx"));
        let ptx: Vec<String> = ptx.map(|path| fs::read_to_string(path).unwrap()).collect();
        fs::write(folder.join("resources"), resources::rows(&report, &ptx)).unwrap();
        fs::remove_dir_all(steps).unwrap();
    }

    fn command(&self, unit: &Path) -> Command {
        let mut command = self.nvcc.command();
        command.args(FLAGS).arg("-I").arg(self.out).args(["-I.", "-Ikernels", "-Iinclude/legacy"]);
        // kernels/denoise/terms.cuh says why.
        let is_denoiser = fs::read_to_string(unit).unwrap().contains("kernels/denoise/");
        command.args(is_denoiser.then_some("--fmad=false")).arg(unit);
        command
    }
}
