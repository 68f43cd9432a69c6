//! Makes C++ of each `abi.rs`, so that what Rust and the kernels share is stated once.

use std::fs;
use std::path::{Path, PathBuf};

use super::cargo;

/// What nvcc is to compile: each file that a `kernels!` names, followed by assertions of its types.
pub fn units(out: &Path) -> Vec<PathBuf> {
    let abis = files_under("src").into_iter().filter(|path| path.ends_with("abi.rs"));
    abis.flat_map(|abi| translate(&abi, out)).collect()
}

/// Turns `CORE/abi.rs` into `CORE_abi.h`, and returns its units.
fn translate(abi: &Path, out: &Path) -> Vec<PathBuf> {
    cargo::watch(abi);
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
        .map(|rest| rest.split([' ', '<']).next().unwrap().to_owned())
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
        fs::write(out.join(&name), text).unwrap();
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

fn files_under(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(path) } else { vec![path] }).collect()
}
