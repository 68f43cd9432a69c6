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

/// Turns each file that a `kernels!` names into `NAME.fatbin`, which is empty where there is no nvcc.
fn build_kernels(out: &Path) {
    watch(Path::new("kernels"));
    let abis = files_under("src").into_iter().filter(|path| path.ends_with("abi.rs"));
    let units: Vec<PathBuf> = abis.flat_map(|abi| translate(&abi, out)).collect();
    let nvcc = find_nvcc();
    println!("cargo::rustc-env=RECORE_HAS_KERNELS={}", u8::from(nvcc.is_some()));
    let Some(nvcc) = nvcc else {
        println!(
            "cargo::warning=nvcc was not found, so this build has the CPU back end only. \
             Set NVCC, or run `make`, which fetches it."
        );
        for unit in units {
            fs::write(unit.with_extension("fatbin"), []).unwrap();
            let _ = fs::remove_file(unit.with_extension("command"));
        }
        return;
    };
    let targets = target_flags(&nvcc);
    thread::scope(|scope| {
        for unit in &units {
            scope.spawn(|| compile(&nvcc, &targets, unit, out));
        }
    });
}

/// Does nothing if the fatbin came from the same command, and is newer than all that it includes.
fn compile(nvcc: &Path, targets: &[String], unit: &Path, out: &Path) {
    let [fatbin, includes, record] = ["fatbin", "d", "command"].map(|it| unit.with_extension(it));
    let mut command = Command::new(nvcc);
    command.args(["--fatbin", "-std=c++17", "-O3", "--Werror=all-warnings"]).args(targets);
    command.arg("-I").arg(out).args(["-I.", "-Ikernels", "-Iinclude/legacy"]);
    command.args(["-MMD", "-MF"]).arg(&includes).arg(unit).arg("-o").arg(&fatbin);
    write_if_changed(&record, &format!("{command:?}"));

    let modified = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    let is_older = |path: &Path| modified(path).is_some_and(|it| Some(it) < modified(&fatbin));
    let rule = fs::read_to_string(includes).unwrap_or_default();
    let mut sources = rule.lines().skip(1).map(|line| line.trim_matches([' ', '\\']).as_ref());
    if !(is_older(&record) && is_older(unit) && sources.all(is_older)) {
        run(&mut command);
    }
}

/// Turns `CORE/abi.rs` into `CORE_abi.h`, so that what both sides share is stated once. Returns what
/// nvcc is to compile: each file of kernels that it names, followed by assertions of their types.
fn translate(abi: &Path, out: &Path) -> Vec<PathBuf> {
    watch(abi);
    let text = fs::read_to_string(abi).unwrap();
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
    let header = format!("{}_abi.h", abi.parent().and_then(Path::file_name).unwrap().display());
    let bindings = cbindgen::Builder::new().with_config(config).with_src(abi).generate();
    bindings.unwrap().write_to_file(out.join(header));

    let unit = |declarations: &str| {
        let (file, functions) = declarations.split_once(';').unwrap();
        let name = format!("{file}.cu");
        let source = files_under("kernels").into_iter().find(|path| path.ends_with(&name));
        let source = source.unwrap_or_else(|| panic!("kernels has no {name}"));
        let functions = functions.lines().filter_map(|line| line.strip_prefix("    fn "));
        let assertions: String = functions.flat_map(assertions).collect();
        let text = format!("#include <type_traits>\n#include {source:?}\n{assertions}");
        write_if_changed(&out.join(&name), &text);
        out.join(name)
    };
    text.split("kernels! {\n    file ").skip(1).map(unit).collect()
}

/// For `name(Arguments);` or `name[_a _b](Arguments);`.
fn assertions(declaration: &str) -> impl Iterator<Item = String> {
    let (names, arguments) = declaration.trim_end_matches(';').split_once('(').unwrap();
    let (name, suffixes) = names.trim_end_matches(']').split_once('[').unwrap_or((names, ""));
    suffixes.split(' ').map(move |suffix| {
        format!("static_assert(std::is_same_v<decltype({name}{suffix}), void({arguments}>);\n")
    })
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

fn files_under(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(path) } else { vec![path] }).collect()
}

fn write_if_changed(path: &Path, text: &str) {
    if fs::read_to_string(path).ok().as_deref() != Some(text) {
        fs::write(path, text).unwrap();
    }
}

fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok()
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
