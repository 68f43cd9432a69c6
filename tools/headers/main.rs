//! Writes the headers in `include` from `src/ffi`. With `--check`, fails if one is stale instead.
//!
//! A file in `preambles` goes at the top of the header that it is named after.

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use cbindgen::{Builder, Config, DocumentationStyle, Language, Style};

/// Each header, the files in `src/ffi` that it declares, and the functions that it leaves out.
const HEADERS: &[(&str, &[&str], &[&str])] = &[
    ("recore.h", &["common", "library", "tv", "blend", "srad", "boxcount"], &[]),
    ("legacy/TV_FGP_GPU_core.h", &["legacy/ccpi"], &[]),
    ("legacy/your_blend.h", &["legacy/cs344"], &[]),
    ("legacy/srad_cuda.h", &["legacy/rodinia"], &[]),
    ("legacy/cuda_c_mathops.h", &["legacy/ilab"], &[]),
    ("legacy/bcCUDA2D.cuh", &["legacy/fastbc"], &["CudaBC3D", "CudaBC4D"]),
    ("legacy/bcCUDA3D.cuh", &["legacy/fastbc"], &["CudaBC2D", "CudaBC4D"]),
    ("legacy/bcCUDA4D.cuh", &["legacy/fastbc"], &["CudaBC2D", "CudaBC3D"]),
];

fn main() -> ExitCode {
    let only_check = env::args().any(|argument| argument == "--check");
    let mut outcome = ExitCode::SUCCESS;
    for &(header, sources, left_out) in HEADERS {
        let (path, text) = (Path::new("include").join(header), generate(header, sources, left_out));
        if fs::read(&path).is_ok_and(|committed| committed == text) {
            continue;
        }
        if only_check {
            eprintln!("{} is stale: run `make headers`", path.display());
            outcome = ExitCode::FAILURE;
        } else {
            fs::write(path, text).unwrap();
        }
    }
    outcome
}

fn generate(header: &str, sources: &[&str], left_out: &[&str]) -> Vec<u8> {
    let name = header.trim_start_matches("legacy/");
    let mut config = Config::default();
    config.language = Language::C;
    config.style = Style::Both;
    config.cpp_compat = true;
    config.usize_is_size_t = true;
    config.no_includes = true;
    config.documentation_style = DocumentationStyle::C99;
    config.header = Some("// Generated from src/ffi by `make headers`. Apache-2.0.".into());
    config.include_guard = Some(format!("RECORE_{}", name.replace('.', "_").to_uppercase()));
    config.after_includes = fs::read_to_string(Path::new("tools/headers/preambles").join(name))
        .ok()
        .map(|preamble| preamble.trim_end().to_owned());
    config.export.exclude = left_out.iter().map(|&function| function.into()).collect();

    let with_source = |builder: Builder, source| builder.with_src(format!("src/ffi/{source}.rs"));
    let builder = sources.iter().fold(Builder::new().with_config(config), with_source);
    let mut text = Vec::new();
    builder.generate().unwrap().write(&mut text);
    text
}
