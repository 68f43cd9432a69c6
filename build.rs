//! Compiles the driver forwarder and the CUDA kernels, and sets how the shared library is linked.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

/// Chips that get machine code. Each also serves the later chips of its major version.
const ARCHITECTURES: &str = "75 80 90 100 120";

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    link_driver_forwarder();
    set_link_options();
    build_kernels(&out);
}

fn link_driver_forwarder() {
    watch(Path::new("src/cuda/driver.c"));
    cc::Build::new()
        .file("src/cuda/driver.c")
        .flag("-fvisibility=hidden")
        .link_lib_modifier("+whole-archive")
        .compile("recore_driver");
}

fn set_link_options() {
    let soname = format!("-soname,librecore.so.{}", env!("CARGO_PKG_VERSION_MAJOR"));
    // nodelete: MATLAB's `clear mex` would otherwise unmap the code that our threads are parked in.
    for option in [&soname, "-z,nodelete", "-z,defs"] {
        println!("cargo::rustc-link-arg-cdylib=-Wl,{option}");
    }
}

/// Turns each `kernels/NAME.cu` into `NAME.fatbin`, which is empty where there is no nvcc.
fn build_kernels(out: &Path) {
    watch(Path::new("kernels"));
    write_kernel_headers(out);
    let nvcc = find_nvcc();
    println!("cargo::rustc-env=RECORE_HAS_KERNELS={}", u8::from(nvcc.is_some()));
    if nvcc.is_none() {
        println!(
            "cargo::warning=nvcc was not found, so this build has the CPU back end only. \
             Set NVCC, or run `make`, which fetches it."
        );
    }
    let compiler = nvcc.map(|nvcc| (target_flags(&nvcc), nvcc));
    thread::scope(|scope| {
        for source in entries("kernels").filter(|path| path.extension() == Some("cu".as_ref())) {
            let fatbin = out.join(source.file_name().unwrap()).with_extension("fatbin");
            match &compiler {
                None => fs::write(fatbin, []).unwrap(),
                Some((targets, nvcc)) => drop(scope.spawn(move || {
                    let mut command = Command::new(nvcc);
                    command.args(["--fatbin", "-std=c++17", "-O3", "--Werror=all-warnings"]);
                    command.args(targets).arg("-I").arg(out).arg("-Iinclude/legacy");
                    run(command.arg(source).arg("-o").arg(fatbin));
                })),
            }
        }
    });
}

/// Turns each `src/CORE/abi.rs` into `CORE_abi.h`, so that what both sides share is stated once.
fn write_kernel_headers(out: &Path) {
    for core in entries("src").filter(|folder| folder.join("abi.rs").exists()) {
        let source = core.join("abi.rs");
        watch(&source);
        let text = fs::read_to_string(&source).unwrap();
        let mut config = cbindgen::Config {
            pragma_once: true,
            usize_is_size_t: true,
            no_includes: true,
            sys_includes: vec!["stddef.h".into(), "stdint.h".into()],
            ..Default::default()
        };
        // cbindgen drops the types that no function mentions, which here is all of them.
        config.export.include = text
            .lines()
            .filter_map(|line| line.strip_prefix("pub struct ").or(line.strip_prefix("pub enum ")))
            .map(|rest| rest.trim_end_matches(" {").to_owned())
            .collect();
        let header = format!("{}_abi.h", core.file_name().unwrap().display());
        let bindings = cbindgen::Builder::new().with_config(config).with_src(source).generate();
        bindings.unwrap().write_to_file(out.join(header));
    }
}

/// `NVCC` decides if it is set; set to nothing, it asks for a build without kernels.
fn find_nvcc() -> Option<PathBuf> {
    if let Some(named) = setting("NVCC") {
        return (!named.is_empty()).then(|| named.into());
    }
    let home = setting("CUDA_HOME").map(|home| Path::new(&home).join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let usual = ["/usr/local/cuda/bin", ".tools/cuda/nvidia/cu13/bin"].map(PathBuf::from);
    let folders = home.into_iter().chain(env::split_paths(&path)).chain(usual);
    folders.map(|folder| folder.join("nvcc")).find(|nvcc| nvcc.is_file())
}

/// Machine code for each wanted chip that this nvcc knows, and PTX of the oldest for all others.
fn target_flags(nvcc: &Path) -> Vec<String> {
    let known = run(Command::new(nvcc).arg("--list-gpu-code"));
    let wanted = setting("RECORE_CUDA_ARCHS").unwrap_or(ARCHITECTURES.into());
    let chips: Vec<&str> = wanted
        .split_whitespace()
        .filter(|chip| known.lines().any(|line| line.strip_prefix("sm_") == Some(chip)))
        .collect();
    let oldest = chips.first().unwrap_or_else(|| panic!("this nvcc knows none of: {wanted}"));
    let code = chips.iter().map(|chip| format!("-gencode=arch=compute_{chip},code=sm_{chip}"));
    code.chain([format!("-gencode=arch=compute_{oldest},code=compute_{oldest}")]).collect()
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok()
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
