//! Finds the CUDA compiler, and runs it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::cargo;
use super::chips::Chip;

pub struct Nvcc {
    path: PathBuf,
    /// All that `--version` prints.
    pub version: String,
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Nvcc {
    pub fn find() -> Option<Self> {
        let path = find_path()?;
        let version = run(Command::new(&path).arg("--version")).stdout;
        Some(Self { path, version })
    }

    pub fn major_version(&self) -> u32 {
        let release = self.version.split_once(", release ").and_then(|it| it.1.split_once('.'));
        release.and_then(|it| it.0.parse().ok()).expect("nvcc --version names its release")
    }

    pub fn known_chips(&self) -> Vec<Chip> {
        let list = run(self.command().arg("--list-gpu-code")).stdout;
        list.lines().filter_map(|line| line.strip_prefix("sm_")?.parse().ok()).collect()
    }

    pub fn command(&self) -> Command {
        Command::new(&self.path)
    }
}

/// `NVCC` decides if it is set; set to nothing, it asks for a build without kernels.
fn find_path() -> Option<PathBuf> {
    if let Some(named) = cargo::setting("NVCC") {
        return (!named.is_empty()).then(|| named.into());
    }
    let home = cargo::setting("CUDA_HOME").map(|home| Path::new(&home).join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let usual = ["/usr/local/cuda/bin", ".tools/cuda/nvidia/cu13/bin", ".tools/portable/bin"];
    let folders = home.into_iter().chain(env::split_paths(&path)).chain(usual.map(PathBuf::from));
    folders.map(|folder| folder.join("nvcc")).find(|nvcc| nvcc.is_file())
}

pub fn run(command: &mut Command) -> Printed {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    assert!(output.status.success(), "{command:?}\n{stderr}");
    Printed { stdout, stderr }
}
