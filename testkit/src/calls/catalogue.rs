//! Every export that takes arguments or reaches the driver.

use std::ffi::c_void;

use recore::ffi::blend::*;
use recore::ffi::boxcount::*;
use recore::ffi::common::recore_status;
use recore::ffi::energy::*;
use recore::ffi::legacy::{ccpi::*, cs344::*, fastbc::*, ilab::*, rodinia::*};
use recore::ffi::library::*;
use recore::ffi::nonlocal::*;
use recore::ffi::resize::*;
use recore::ffi::srad::*;
use recore::ffi::stencil::{recore_planes, recore_report};
use recore::ffi::tnv::*;
use recore::ffi::{diff4::*, dtv::*, llt::*, ndf::*, pd::*, rof::*, sb::*, tgv::*, tv::*};

use super::caller::{Caller, Element, Role};

type Bound = Box<dyn Fn()>;

pub struct Export {
    /// The symbol, and after a slash the variant, if it has several.
    pub name: &'static str,
    pub(super) bind: fn(&mut Caller) -> Bound,
}

/// Those that have both back ends and let the caller choose.
pub const WHOLE_JOBS: [&str; 10] = [
    "recore_tv_denoise",
    "recore_tv_denoise/resumed",
    "recore_ndf_denoise",
    "recore_dtv_denoise",
    "recore_patch_select",
    "recore_poisson_blend",
    "recore_poisson_blend/jacobi",
    "recore_srad",
    "recore_srad/mapped",
    "recore_box_count",
];

/// Evaluates a call's arguments now, and gives a closure that makes the call.
macro_rules! bind {
    ($function:ident($($argument:expr),* $(,)?)) => { bind!($function [] $($argument,)*) };
    ($function:ident [$($bound:ident)*] $next:expr, $($rest:expr,)*) => {{
        let argument = $next;
        bind!($function [$($bound)* argument] $($rest,)*)
    }};
    ($function:ident [$($bound:ident)*]) => {
        Box::new(move || {
            #[allow(unused_unsafe)]
            // SAFETY: the `Caller` outlives the closure, and its only faults are ones to be refused.
            let _ = unsafe { $function($($bound),*) };
        })
    };
}

macro_rules! export {
    ($name:expr, $bind:expr) => {
        Export { name: $name, bind: $bind }
    };
}

/// An arithmetic function, from the kinds of its arguments before `tile_len` and `sz`.
macro_rules! arithmetic {
    ($function:ident($($kind:ident),*)) => {
        export!(stringify!($function), |c| {
            bind!($function($($kind(c)),*, c.int(256, 1..), c.length(pixels(c))))
        })
    };
}

/// A denoiser's options for one image: those that all have, and the method's own.
macro_rules! common {
    ($c:ident, $options:ident { $($name:ident: $value:expr),* $(,)? }) => {
        $options {
            size: $c.size_of::<$options>(),
            placement: $c.placement(),
            lambda: $c.parameter(0.04),
            iterations: $c.long($c.setup.iterations.into(), 0..1 << 31),
            batch: $c.extent(1),
            device_memory_limit: $c.long(0, 0..),
            $($name: $value,)*
            ..Default::default()
        }
    };
}

#[rustfmt::skip]
pub static EXPORTS: &[Export] = &[
    export!("recore_tv_denoise", |c| tv(c, false, false)),
    export!("recore_tv_denoise/resumed", |c| tv(c, true, false)),
    export!("recore_tv_denoise/limited", |c| tv(c, false, true)),
    export!("recore_tv_denoise_planes", |c| on_planes(c, recore_tv_denoise_planes, |c| common!(c, recore_tv_options {}))),
    export!("recore_rof_denoise", |c| on_arrays(c, recore_rof_denoise, rof)),
    export!("recore_rof_denoise_planes", |c| on_planes(c, recore_rof_denoise_planes, rof)),
    export!("recore_pd_denoise", |c| on_arrays(c, recore_pd_denoise, pd)),
    export!("recore_pd_denoise_planes", |c| on_planes(c, recore_pd_denoise_planes, pd)),
    export!("recore_sb_denoise", |c| on_arrays(c, recore_sb_denoise, sb)),
    export!("recore_sb_denoise_planes", |c| on_planes(c, recore_sb_denoise_planes, sb)),
    export!("recore_tgv_denoise", |c| on_arrays(c, recore_tgv_denoise, tgv)),
    export!("recore_tgv_denoise_planes", |c| on_planes(c, recore_tgv_denoise_planes, tgv)),
    export!("recore_llt_denoise", |c| on_arrays(c, recore_llt_denoise, llt)),
    export!("recore_llt_denoise_planes", |c| on_planes(c, recore_llt_denoise_planes, llt)),
    export!("recore_diff4_denoise", |c| on_arrays(c, recore_diff4_denoise, diff4)),
    export!("recore_diff4_denoise_planes", |c| on_planes(c, recore_diff4_denoise_planes, diff4)),
    export!("recore_dtv_denoise", |c| on_arrays(c, recore_dtv_denoise, dtv)),
    export!("recore_dtv_denoise_planes", |c| on_planes(c, recore_dtv_denoise_planes, dtv)),
    export!("recore_ndf_denoise", |c| on_arrays(c, recore_ndf_denoise, ndf)),
    export!("recore_ndf_denoise_planes", |c| on_planes(c, recore_ndf_denoise_planes, ndf)),
    export!("recore_patch_select", patch_select),
    export!("recore_nltv_denoise", nltv),
    export!("recore_tnv_denoise", tnv),
    export!("recore_tv_energy", tv_energy),
    export!("recore_resize", resize),
    export!("recore_poisson_blend", |c| blend(c, true)),
    export!("recore_poisson_blend/jacobi", |c| blend(c, false)),
    export!("recore_srad", |c| srad(c, 0.0)),
    export!("recore_srad/mapped", |c| srad(c, 2.0)),
    export!("recore_srad/masked", masked_srad),
    export!("recore_box_count", box_count),
    export!("recore_box_count/any_side", box_count_of_any_side),
    export!("recore_fractal_dimension", fractal_dimension),
    export!("recore_fit_box_counts", fit_box_counts),
    export!("recore_fit_box_sides", fit_box_sides),
    export!("recore_fit_object_counts", fit_object_counts),
    export!("recore_box_levels", box_levels),
    export!("recore_tv_defaults", |c| defaults(c, recore_tv_defaults)),
    export!("recore_rof_defaults", |c| defaults(c, recore_rof_defaults)),
    export!("recore_pd_defaults", |c| defaults(c, recore_pd_defaults)),
    export!("recore_sb_defaults", |c| defaults(c, recore_sb_defaults)),
    export!("recore_tgv_defaults", |c| defaults(c, recore_tgv_defaults)),
    export!("recore_llt_defaults", |c| defaults(c, recore_llt_defaults)),
    export!("recore_diff4_defaults", |c| defaults(c, recore_diff4_defaults)),
    export!("recore_dtv_defaults", |c| defaults(c, recore_dtv_defaults)),
    export!("recore_ndf_defaults", |c| defaults(c, recore_ndf_defaults)),
    export!("recore_patch_select_defaults", |c| defaults(c, recore_patch_select_defaults)),
    export!("recore_nltv_defaults", |c| defaults(c, recore_nltv_defaults)),
    export!("recore_tnv_defaults", |c| defaults(c, recore_tnv_defaults)),
    export!("recore_tv_energy_defaults", |c| defaults(c, recore_tv_energy_defaults)),
    export!("recore_resize_defaults", |c| defaults(c, recore_resize_defaults)),
    export!("recore_blend_defaults", |c| grown_defaults(c, recore_blend_defaults, 72)),
    export!("recore_srad_defaults", |c| grown_defaults(c, recore_srad_defaults, 88)),
    export!("recore_box_defaults", |c| grown_defaults(c, recore_box_defaults, 48)),
    export!("recore_check_backend", |c| bind!(recore_check_backend(c.int(c.setup.backend as i32, 0..=2)))),
    export!("recore_set_num_threads", |c| bind!(recore_set_num_threads(c.amount(0, 0)))),

    export!("TV_FGP_GPU_main", ccpi),
    export!("recore_ccpi_fgp", later_ccpi),
    export!("your_blend", |c| cs344(c, your_blend)),
    export!("_Z10your_blendPK6uchar4mmS1_PS_", |c| cs344(c, your_blend_mangled)),
    export!("srad_cuda_1", srad_terms),
    export!("srad_cuda_2", srad_step),
    export!("CudaBC2D", |c| fastbc(c, 2, CudaBC2D)),
    export!("CudaBC3D", |c| fastbc(c, 3, CudaBC3D)),
    export!("CudaBC4D", |c| fastbc(c, 4, CudaBC4D)),
    export!("_Z8CudaBC2DPKhxhjiPj", |c| fastbc(c, 2, mangled_2d)),
    export!("_Z8CudaBC3DPKhxhjiPj", |c| fastbc(c, 3, mangled_3d)),
    export!("_Z8CudaBC4DPKhxhjiPj", |c| fastbc(c, 4, mangled_4d)),

    arithmetic!(cuda_c_inplaceAddScalar(result, scalar)),
    arithmetic!(cuda_c_inplaceAddHostScalar(result, value)),
    arithmetic!(cuda_c_inplaceAddImages(result, image)),
    arithmetic!(cuda_c_addScalar(image, scalar, result)),
    arithmetic!(cuda_c_addHostScalar(image, value, result)),
    arithmetic!(cuda_c_addImages(image, image, result)),
    arithmetic!(cuda_c_inplaceSubtractScalar(result, scalar)),
    arithmetic!(cuda_c_inplaceSubtractHostScalar(result, value)),
    arithmetic!(cuda_c_inplaceSubtractImages(result, image)),
    arithmetic!(cuda_c_subtractScalar(image, scalar, result)),
    arithmetic!(cuda_c_subtractHostScalar(image, value, result)),
    arithmetic!(cuda_c_subtractImages(image, image, result)),
    arithmetic!(cuda_c_inplaceMultiplyScalar(result, scalar)),
    arithmetic!(cuda_c_inplaceMultiplyHostScalar(result, value)),
    arithmetic!(cuda_c_inplaceMultiplyImages(result, image)),
    arithmetic!(cuda_c_multiplyScalar(image, scalar, result)),
    arithmetic!(cuda_c_multiplyHostScalar(image, value, result)),
    arithmetic!(cuda_c_multiplyImages(image, image, result)),
    arithmetic!(cuda_c_inplaceDivideScalar(result, scalar)),
    arithmetic!(cuda_c_inplaceDivideHostScalar(result, value)),
    arithmetic!(cuda_c_inplaceDivideImages(result, image)),
    arithmetic!(cuda_c_divideScalar(image, scalar, result)),
    arithmetic!(cuda_c_divideHostScalar(image, value, result)),
    arithmetic!(cuda_c_divideImages(image, image, result)),
    arithmetic!(cuda_c_takeMax(image, image, result)),
    arithmetic!(cuda_c_abs(result)),
    arithmetic!(cuda_c_inplaceRectify(result)),
    arithmetic!(cuda_c_clear(result, value)),
    arithmetic!(cuda_c_inplaceClamp(result, value, value)),
    arithmetic!(cuda_c_inplaceNormalize(result, scalar, scalar, value, value)),
    arithmetic!(cuda_c_squared(image, result)),
    arithmetic!(cuda_c_sqrt(image, result)),
    arithmetic!(cuda_c_quadEnergy(image, image, result)),
    arithmetic!(cuda_c_getMin(image, answer, scratch)),
    arithmetic!(cuda_c_getMax(image, answer, scratch)),
    arithmetic!(cuda_c_getSum(image, answer, scratch)),
    arithmetic!(cuda_c_getAvg(image, answer, scratch)),
    arithmetic!(cuda_c_findMin(image, answer, index)),
    arithmetic!(cuda_c_findMax(image, answer, index)),
    export!("cuda_c_inplaceAttenuateBorders", attenuate_borders),
];

fn pixels(c: &Caller) -> usize {
    c.setup.shape[0] * c.setup.shape[1]
}

fn voxels(c: &Caller) -> usize {
    c.setup.shape.iter().product()
}

fn defaults<T: 'static, Status: 'static>(
    c: &mut Caller,
    fill: unsafe extern "C" fn(*mut T, usize) -> Status,
) -> Bound {
    grown_defaults(c, fill, size_of::<T>())
}

/// `first` is the size that the struct had when it was released.
fn grown_defaults<T: 'static, Status: 'static>(
    c: &mut Caller,
    fill: unsafe extern "C" fn(*mut T, usize) -> Status,
    first: usize,
) -> Bound {
    // As bytes, since options need no alignment.
    let options = c.on_host(|c| c.results::<u8>(Role::Output, Element::Exact, size_of::<T>()));
    bind!(fill(options.cast(), c.grown_size_of::<T>(first)))
}

fn tv(c: &mut Caller, resumed: bool, limited: bool) -> Bound {
    let [width, height, depth] = c.setup.shape;
    let batch = if resumed { 2 } else { 1 };
    let len = voxels(c) * batch;
    let [input, output] = c.pair(|c, role| c.floats(role, len));
    let limit = if limited { 5 * len * size_of::<f32>() } else { 0 };
    let mut options = recore_tv_options {
        size: c.size_of::<recore_tv_options>(),
        placement: c.placement(),
        lambda: c.parameter(0.1),
        // Checked, and never met.
        tolerance: c.parameter(if resumed { 1e-12 } else { 0.0 }),
        iterations: c.long(c.setup.iterations.into(), 0..1 << 31),
        batch: c.extent(batch),
        anisotropic: c.int(0, ..),
        nonnegative: c.int(0, ..),
        step_divisor: c.long(12, 12..=26),
        device_memory_limit: c.long(limit as i64, 0..),
        iterations_done: c.long(if resumed { 3 } else { 0 }, 0..1 << 31),
        ..Default::default()
    };
    if resumed {
        let len = len * if depth == 1 { 2 } else { 3 };
        options.initial_dual = c.floats(Role::OptionalInput, len);
        options.initial_lead = c.floats(Role::OptionalInput, len);
        options.final_dual = c.floats(Role::OptionalOutput, len);
        options.final_lead = c.floats(Role::OptionalOutput, len);
    }
    let reports = c.results(Role::OptionalOutput, Element::Float, batch);
    let [width, height, depth] = [width, height, depth].map(|side| c.extent(side));
    bind!(recore_tv_denoise(input, output, width, height, depth, c.options(options), reports))
}

fn rof(c: &mut Caller) -> recore_rof_options {
    common!(
        c,
        recore_rof_options {
            weights: c.floats(Role::OptionalInput, voxels(c)),
            time_step: c.parameter(1e-4),
        }
    )
}

fn pd(c: &mut Caller) -> recore_pd_options {
    common!(
        c,
        recore_pd_options {
            anisotropic: c.int(0, ..),
            nonnegative: c.int(0, ..),
            lipschitz: c.parameter(12.0),
        }
    )
}

fn sb(c: &mut Caller) -> recore_sb_options {
    common!(c, recore_sb_options { anisotropic: c.int(0, ..) })
}

fn tgv(c: &mut Caller) -> recore_tgv_options {
    common!(
        c,
        recore_tgv_options {
            alpha1: c.parameter(1.0),
            alpha0: c.parameter(2.0),
            lipschitz: c.parameter(12.0),
        }
    )
}

fn llt(c: &mut Caller) -> recore_llt_options {
    common!(c, recore_llt_options { lambda_llt: c.parameter(0.01), time_step: c.parameter(1e-4) })
}

fn diff4(c: &mut Caller) -> recore_diff4_options {
    common!(c, recore_diff4_options { sigma: c.parameter(0.3), time_step: c.parameter(0.01) })
}

fn dtv(c: &mut Caller) -> recore_dtv_options {
    common!(
        c,
        recore_dtv_options {
            reference: c.input(voxels(c)),
            eta: c.parameter(0.2),
            nonnegative: c.int(0, ..),
        }
    )
}

fn ndf(c: &mut Caller) -> recore_ndf_options {
    common!(
        c,
        recore_ndf_options {
            penalty: c.long(2, 1..=5),
            sigma: c.parameter(0.3),
            time_step: c.parameter(0.04),
        }
    )
}

fn on_arrays<Options: 'static>(
    c: &mut Caller,
    denoise: unsafe extern "C" fn(
        *const f32,
        *mut f32,
        i64,
        i64,
        i64,
        *const Options,
        *mut recore_report,
    ) -> recore_status,
    options: fn(&mut Caller) -> Options,
) -> Bound {
    let [input, output] = c.pair(|c, role| c.floats(role, voxels(c)));
    let (options, report) = (options(c), c.results(Role::OptionalOutput, Element::Float, 1));
    let [width, height, depth] = c.setup.shape.map(|side| c.extent(side));
    bind!(denoise(input, output, width, height, depth, c.options(options), report))
}

/// The planes are stripes, and the result is dropped.
fn on_planes<Options: 'static>(
    c: &mut Caller,
    denoise: unsafe extern "C" fn(
        *const recore_planes,
        i64,
        i64,
        i64,
        *const Options,
        *mut recore_report,
    ) -> recore_status,
    options: fn(&mut Caller) -> Options,
) -> Bound {
    unsafe extern "C" fn read(to: *mut f32, _: i64, count: i64, plane: *mut c_void) -> i32 {
        // SAFETY: the library has room for so many planes.
        let to = unsafe { std::slice::from_raw_parts_mut(to, count as usize * plane.addr()) };
        to.iter_mut().zip([0.5, 0.5, 1.0].into_iter().cycle()).for_each(|(to, value)| *to = value);
        0
    }
    extern "C" fn write(_: *const f32, _: i64, _: i64, _: *mut c_void) -> i32 {
        0
    }
    let plane = if c.setup.shape[2] == 1 { c.setup.shape[0] } else { pixels(c) };
    let planes = recore_planes {
        size: c.size_of::<recore_planes>(),
        read: Some(read),
        write: Some(write),
        user_data: std::ptr::without_provenance_mut(plane),
    };
    let (options, report) = (options(c), c.results(Role::OptionalOutput, Element::Float, 1));
    let [width, height, depth] = c.setup.shape.map(|side| c.extent(side));
    bind!(denoise(c.options(planes), width, height, depth, c.options(options), report))
}

const NEIGHBOURS: usize = 3;

/// The tables of x, y and z. An image has no z.
fn coordinates(c: &mut Caller, role: Role) -> [*mut u16; 3] {
    [0, 1, 2].map(|axis| {
        let side = c.setup.shape[axis];
        let values = c.noise().take(NEIGHBOURS * voxels(c)).map(|it| (it * side as f32) as u16);
        match (axis, side) {
            (2, 1) => std::ptr::null_mut(),
            _ => c.array(role, Element::Exact, &values.collect::<Vec<_>>()),
        }
    })
}

fn patch_select(c: &mut Caller) -> Bound {
    let input = c.input(voxels(c));
    let ([x, y, z], weights) = (coordinates(c, Role::Output), c.output(NEIGHBOURS * voxels(c)));
    let options = recore_patch_select_options {
        size: c.size_of::<recore_patch_select_options>(),
        placement: c.placement(),
        search_radius: c.long(1, 0..=511),
        patch_radius: c.long(1, 0..=63),
        // Every weight is 1, so no back end's rounding changes their order.
        h: c.parameter(1e6),
        least_distance: c.parameter(1e-12),
        ..Default::default()
    };
    let [width, height, depth] = c.setup.shape.map(|side| c.extent(side));
    let (count, options) = (c.extent(NEIGHBOURS), c.options(options));
    bind!(recore_patch_select(input, x, y, z, weights, width, height, depth, count, options))
}

fn nltv(c: &mut Caller) -> Bound {
    let ([x, y, z], weights) = (coordinates(c, Role::Input), c.input(NEIGHBOURS * voxels(c)));
    let [input, output] = c.pair(|c, role| c.floats(role, voxels(c)));
    let options = recore_nltv_options {
        size: c.size_of::<recore_nltv_options>(),
        placement: c.cpu_placement(),
        iterations: c.long(2, 0..1 << 31),
        lambda: c.parameter(0.04),
        reserved: c.int(0, 0..=0),
        ..Default::default()
    };
    let [width, height, depth] = c.setup.shape.map(|side| c.extent(side));
    let (count, options) = (c.extent(NEIGHBOURS), c.options(options));
    bind!(recore_nltv_denoise(
        input, output, x, y, z, weights, width, height, depth, count, options
    ))
}

fn tnv(c: &mut Caller) -> Bound {
    let options = |c: &mut Caller| recore_tnv_options {
        size: c.size_of::<recore_tnv_options>(),
        placement: c.cpu_placement(),
        iterations: c.long(c.setup.iterations.into(), 0..1 << 31),
        lambda: c.parameter(0.04),
        tolerance: c.parameter(0.0),
        ..Default::default()
    };
    on_arrays(c, recore_tnv_denoise, options)
}

fn tv_energy(c: &mut Caller) -> Bound {
    let (image, original) = (c.input(voxels(c)), c.floats(Role::OptionalInput, voxels(c)));
    let options = recore_tv_energy_options {
        size: c.size_of::<recore_tv_energy_options>(),
        placement: c.cpu_placement(),
        lambda: c.parameter(0.04),
        reserved: c.int(0, 0..=0),
        ..Default::default()
    };
    let [width, height, depth] = c.setup.shape.map(|side| c.extent(side));
    let energy = c.results(Role::Output, Element::Exact, 1);
    bind!(recore_tv_energy(image, original, width, height, depth, c.options(options), energy))
}

/// The width and the height change places.
fn resize(c: &mut Caller) -> Bound {
    let [input, output] = c.pair(|c, role| c.floats(role, pixels(c)));
    let options = recore_resize_options {
        size: c.size_of::<recore_resize_options>(),
        placement: c.cpu_placement(),
        ..Default::default()
    };
    let [width, height, new_width, new_height] =
        [0, 1, 1, 0].map(|axis| c.extent(c.setup.shape[axis]));
    bind!(recore_resize(input, output, width, height, new_width, new_height, c.options(options)))
}

fn ccpi(c: &mut Caller) -> Bound {
    let ([width, height, depth], len) = (c.setup.shape, voxels(c));
    let [input, output] = c.pair(|c, role| c.floats(role, len));
    bind!(TV_FGP_GPU_main(
        input,
        output,
        c.floats(Role::OptionalOutput, 2),
        c.parameter(0.1),
        c.iterations(0),
        c.parameter(1e-12),
        c.int(0, ..),
        c.int(0, ..),
        c.amount(width, 1),
        c.amount(height, 1),
        c.amount(depth, i32::MIN),
    ))
}

fn later_ccpi(c: &mut Caller) -> Bound {
    let ([width, height, depth], len) = (c.setup.shape, voxels(c));
    let [input, output] = c.pair(|c, role| c.floats(role, len));
    bind!(recore_ccpi_fgp(
        input,
        output,
        c.floats(Role::OptionalOutput, 2),
        c.parameter(0.1),
        c.iterations(0),
        c.parameter(0.0),
        c.int(1, ..),
        c.int(1, ..),
        c.int(0, -1..),
        c.amount(width, 1),
        c.amount(height, 1),
        c.amount(depth, i32::MIN),
        c.int(12, 12..=26),
    ))
}

/// For each pixel, whether it lies in a rectangle over most of the image.
fn pasted(c: &Caller) -> impl Iterator<Item = bool> + use<> {
    let [width, height, _] = c.setup.shape;
    let within = |at: usize, side: usize| at > side / 8 && at < side - side / 8;
    (0..height).flat_map(move |y| (0..width).map(move |x| within(x, width) && within(y, height)))
}

/// No pixel is white.
fn colours(c: &Caller, channels: usize) -> Vec<u8> {
    c.noise().take(pixels(c) * channels).map(|value| (value * 200.0) as u8).collect()
}

fn picture(c: &mut Caller, role: Role, channels: usize) -> *mut u8 {
    c.array(role, Element::GreyLevel, &colours(c, channels))
}

fn blend(c: &mut Caller, converge: bool) -> Bound {
    let [width, height, _] = c.setup.shape;
    let source = picture(c, Role::Input, 3);
    let mask: Vec<u8> = pasted(c).map(u8::from).collect();
    let mask = c.array(Role::OptionalInput, Element::GreyLevel, &mask);
    let [dest, output] = c.pair(|c, role| picture(c, role, 3));
    let options = recore_blend_options {
        size: c.grown_size_of::<recore_blend_options>(72),
        placement: c.placement(),
        offset_x: c.long(0, ..),
        offset_y: c.long(0, ..),
        iterations: if converge { RECORE_BLEND_CONVERGE } else { c.iterations(-1).into() },
        tolerance: c.parameter(0.05).into(),
        ..Default::default()
    };
    bind!(recore_poisson_blend(
        source,
        mask,
        c.extent(width),
        c.extent(height),
        dest,
        output,
        c.extent(width),
        c.extent(height),
        c.int(3, 3..=4),
        c.options(options),
    ))
}

fn cs344(
    c: &mut Caller,
    blend: unsafe extern "C" fn(*const uchar4, usize, usize, *const uchar4, *mut uchar4),
) -> Bound {
    let [width, height, _] = c.setup.shape;
    let mut source = colours(c, 4);
    let pixels = source.chunks_mut(4).zip(pasted(c));
    pixels.filter(|(_, pasted)| !pasted).for_each(|(pixel, _)| pixel.fill(255));
    let source = c.array(Role::Input, Element::GreyLevel, &source);
    let [dest, output] = c.pair(|c, role| picture(c, role, 4));
    let [rows, cols] = [height, width].map(|side| c.extent(side) as usize);
    bind!(blend(source.cast_const().cast(), rows, cols, dest.cast_const().cast(), output.cast()))
}

fn srad(c: &mut Caller, log_scale: f32) -> Bound {
    let [width, height, _] = c.setup.shape;
    let [input, output] = c.pair(|c, role| c.floats(role, width * height));
    let options = recore_srad_options {
        size: c.grown_size_of::<recore_srad_options>(88),
        placement: c.placement(),
        region_x: c.long(0, 0..width as i64),
        region_y: c.long(0, 0..height as i64),
        region_width: c.long(0, 0..=width as i64),
        region_height: c.long(0, 0..=height as i64),
        iterations: c.iterations(0).into(),
        lambda: c.parameter(0.5),
        log_scale: c.parameter(log_scale),
        ..Default::default()
    };
    bind!(recore_srad(input, output, c.extent(width), c.extent(height), c.options(options)))
}

fn masked_srad(c: &mut Caller) -> Bound {
    let [width, height, _] = c.setup.shape;
    let [input, output] = c.pair(|c, role| c.floats(role, width * height));
    let mask: Vec<u8> = (0..width * height).map(|index| u8::from(index % 11 != 3)).collect();
    let options = recore_srad_options {
        size: c.grown_size_of::<recore_srad_options>(88),
        placement: c.placement(),
        iterations: c.iterations(0).into(),
        mask: c.array(Role::OptionalInput, Element::Exact, &mask),
        auto_region: 1,
        decibels: 1,
        ..Default::default()
    };
    bind!(recore_srad(input, output, c.extent(width), c.extent(height), c.options(options)))
}

fn srad_terms(c: &mut Caller) -> Bound {
    let [east, west, north, south] = [(); 4].map(|()| result(c));
    let (image, coefficient) = (image(c), result(c));
    let [cols, rows] = [0, 1].map(|axis| c.amount(c.setup.shape[axis], 1));
    let (q0sqr, block) = (c.parameter(0.1), c.int(16, ..));
    bind!(srad_cuda_1(east, west, north, south, image, coefficient, cols, rows, q0sqr, block))
}

fn srad_step(c: &mut Caller) -> Bound {
    let [east, west, north, south] = [(); 4].map(|()| image(c));
    let (result, coefficient) = (result(c), image(c));
    let [cols, rows] = [0, 1].map(|axis| c.amount(c.setup.shape[axis], 1));
    let (step, q0sqr, block) = (c.parameter(0.5), c.parameter(0.1), c.int(16, ..));
    bind!(srad_cuda_2(
        east,
        west,
        north,
        south,
        result,
        coefficient,
        cols,
        rows,
        step,
        q0sqr,
        block
    ))
}

/// Sparse, but never empty.
fn grid(c: &mut Caller, len: usize) -> *const u8 {
    let mut grid: Vec<u8> = c.noise().take(len).map(|value| u8::from(value < 0.05)).collect();
    grid[0] = 1;
    c.array(Role::Input, Element::Exact, &grid)
}

fn shape(c: &mut Caller) -> *const i64 {
    let shape = c.setup.shape.map(|side| c.extent(side));
    c.on_host(|c| c.array(Role::Input, Element::Exact, &shape))
}

fn box_options(c: &mut Caller) -> *const recore_box_options {
    let options = recore_box_options {
        size: c.grown_size_of::<recore_box_options>(48),
        placement: c.placement(),
        device_memory_limit: c.long(0, 0..),
        ..Default::default()
    };
    c.options(options)
}

/// With no grid to address, no extent is too large.
fn box_levels(c: &mut Caller) -> Bound {
    let shape = c.setup.shape.map(|side| c.long(side as i64, 1..));
    let shape = c.on_host(|c| c.array(Role::Input, Element::Exact, &shape));
    bind!(recore_box_levels(shape, c.int(3, 2..=4)))
}

fn box_count(c: &mut Caller) -> Bound {
    let (grid, counts) = (grid(c, voxels(c)), c.results(Role::Output, Element::Exact, 30));
    let (rank, levels) = (c.int(3, 2..=4), c.int(30, 1..=RECORE_BOX_MAX_LEVELS));
    bind!(recore_box_count(grid, shape(c), rank, counts, levels, box_options(c)))
}

fn fractal_dimension(c: &mut Caller) -> Bound {
    let (grid, fit) = (grid(c, voxels(c)), c.results(Role::Output, Element::Exact, 1));
    let (rank, [least, most]) = (c.int(3, 2..=4), [(); 2].map(|()| c.long(0, 0..)));
    bind!(recore_fractal_dimension(grid, shape(c), rank, least, most, fit, box_options(c)))
}

fn fit_box_counts(c: &mut Caller) -> Bound {
    let counts = [81, 27, 9, 3, 1].map(|count| c.long(count, 0..));
    let counts = c.on_host(|c| c.array(Role::Input, Element::Exact, &counts));
    let (levels, [least, most]) = (c.int(5, 1..=63), [(); 2].map(|()| c.long(0, 0..)));
    let fit = c.results(Role::Output, Element::Exact, 1);
    bind!(recore_fit_box_counts(counts, levels, least, most, fit))
}

fn listed(c: &mut Caller, values: [i64; 3], least: i64) -> *const i64 {
    let values = values.map(|value| c.long(value, least..));
    c.on_host(|c| c.array(Role::Input, Element::Exact, &values))
}

fn box_count_of_any_side(c: &mut Caller) -> Bound {
    let (grid, counts) = (grid(c, voxels(c)), c.results(Role::Output, Element::Exact, 3));
    let options = recore_box_options {
        size: c.grown_size_of::<recore_box_options>(48),
        placement: c.placement(),
        sides: listed(c, [1, 3, 10], 1),
        side_count: 3,
        offsets: c.int(2, 1..=RECORE_BOX_MAX_OFFSETS),
        outline: 1,
        crop: c.int(1, -1..=1),
        ..Default::default()
    };
    bind!(recore_box_count(grid, shape(c), c.int(3, 2..=4), counts, 3, c.options(options)))
}

fn fit_box_sides(c: &mut Caller) -> Bound {
    let (counts, sides) = (listed(c, [64, 8, 1], 0), listed(c, [1, 3, 9], 1));
    let fit = c.results(Role::Output, Element::Exact, 1);
    bind!(recore_fit_box_sides(counts, sides, c.int(3, 1..=RECORE_BOX_MAX_SIDES), fit))
}

fn fit_object_counts(c: &mut Caller) -> Bound {
    let (counts, shape) = (listed(c, [81, 25, 9], 0), listed(c, [9, 9, 1], 1));
    let fit = c.results(Role::Output, Element::Exact, 1);
    bind!(recore_fit_object_counts(counts, c.int(3, 1..=63), shape, c.int(3, 2..=4), fit))
}

fn fastbc<Status: 'static>(
    c: &mut Caller,
    rank: u32,
    count: unsafe extern "C" fn(*const u8, i64, u8, u32, i32, *mut u32) -> Status,
) -> Bound {
    let bits = (voxels(c).ilog2() / rank).max(2) as u8;
    let (side, levels) = (1_usize << bits, usize::from(bits) - 1);
    bind!(count(
        grid(c, side.pow(rank)),
        c.extent(side),
        c.integer(bits, &[0, 63, 64, u8::MAX], bits..=bits),
        c.integer(128, &[0, u32::MAX], ..),
        c.amount(levels, 0),
        c.results(Role::Output, Element::Exact, levels),
    ))
}

fn attenuate_borders(c: &mut Caller) -> Bound {
    let (image, border, tile) = (result(c), c.int(3, 0..), c.int(256, 1..));
    let [width, height] = [0, 1].map(|axis| c.length(c.setup.shape[axis]));
    bind!(cuda_c_inplaceAttenuateBorders(image, border, tile, width, height))
}

fn image(c: &mut Caller) -> *mut f32 {
    c.input(pixels(c))
}

fn result(c: &mut Caller) -> *mut f32 {
    c.output(pixels(c))
}

fn scalar(c: &mut Caller) -> *mut f32 {
    c.input(1)
}

fn value(c: &mut Caller) -> f32 {
    c.operand(1.25)
}

fn answer(c: &mut Caller) -> *mut f32 {
    c.output(1)
}

fn index(c: &mut Caller) -> *mut i32 {
    c.results(Role::Output, Element::Exact, 1)
}

/// recore needs none.
fn scratch(_: &mut Caller) -> *mut f32 {
    std::ptr::null_mut()
}
