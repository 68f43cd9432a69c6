//! Makes a call's arguments. Each offers its ways of being wrong, and the setup picks among them.

use std::any::Any;
use std::fmt::Debug;
use std::ops::RangeBounds;
use std::ptr;

use bytemuck::Pod;
use recore::ffi::common::{recore_backend, recore_placement};

use super::Setup;
use super::block::Block;
use crate::{Memory, noise};

/// What an array holds, which says how far two back ends may differ on it.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Float,
    GreyLevel,
    Exact,
}

impl Element {
    pub fn difference(self, got: &[u8], want: &[u8]) -> Option<String> {
        fn first<T: Pod + Debug>(
            [got, want]: [&[u8]; 2],
            agree: impl Fn(T, T) -> bool,
        ) -> Option<String> {
            let values = |bytes| bytemuck::pod_collect_to_vec::<u8, T>(bytes).into_iter();
            let pairs = values(got).zip(values(want)).enumerate();
            let mut wrong = pairs.filter(|&(_, (got, want))| !agree(got, want));
            let (index, (got, want)) = wrong.next()?;
            Some(format!("has {got:?} for {want:?} at {index}, and {} more", wrong.count()))
        }
        assert_eq!(got.len(), want.len());
        match self {
            _ if got == want => None,
            Self::Float => first([got, want], |got: f32, want| {
                got.to_bits() == want.to_bits() || (got - want).abs() <= 1e-4 * want.abs().max(1.0)
            }),
            Self::GreyLevel => first([got, want], |got: u8, want| got.abs_diff(want) <= 1),
            Self::Exact => first([got, want], |got: u8, want| got == want),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Input,
    Output,
    OptionalInput,
    OptionalOutput,
}

#[derive(Clone, Copy, Debug)]
enum ArrayFault {
    Null,
    Misaligned,
    /// Starts so many elements into the nearest earlier array that can hold it.
    Overlaps(usize),
    /// Starts at the earliest such array.
    OverlapsFirst,
    Holds(f32),
}

/// Room after each array for another that overlaps it, in elements.
const SLACK: usize = 5;

pub struct Caller {
    pub setup: Setup,
    pub blocks: Vec<Block>,
    pub possible_faults: usize,
    pub committed: Vec<String>,
    pub is_invalid: bool,
    /// As does a call on no elements.
    pub may_ignore_arguments: bool,
    pub has_placement: bool,
    pub has_overlap: bool,
    pub outputs_overlap: bool,
    arguments: usize,
    kept: Vec<Box<dyn Any>>,
}

impl Caller {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            blocks: Vec::new(),
            possible_faults: 0,
            committed: Vec::new(),
            is_invalid: false,
            may_ignore_arguments: false,
            has_placement: false,
            has_overlap: false,
            outputs_overlap: false,
            arguments: 0,
            kept: Vec::new(),
        }
    }

    /// The one of an argument's faults that the setup asks for, if any.
    fn fault<T: Copy + Debug>(&mut self, faults: &[T]) -> Option<T> {
        let first = self.possible_faults;
        self.possible_faults += faults.len();
        self.arguments += 1;
        let asked = |fault: &usize| faults.get(fault.checked_sub(first)?).copied();
        let fault = self.setup.faults.iter().find_map(asked)?;
        self.committed.push(format!("draw {}: {fault:?}", self.arguments));
        Some(fault)
    }

    /// An integer that must be refused outside `valid`.
    pub fn integer<T>(&mut self, value: T, faults: &[T], valid: impl RangeBounds<T>) -> T
    where
        T: Copy + Debug + PartialOrd,
    {
        let value = self.fault(faults).unwrap_or(value);
        self.is_invalid |= !valid.contains(&value);
        value
    }

    pub fn long(&mut self, value: i64, valid: impl RangeBounds<i64>) -> i64 {
        self.integer(value, &[0, -1, i64::MIN, 1 << 48, i64::MAX], valid)
    }

    pub fn int(&mut self, value: i32, valid: impl RangeBounds<i32>) -> i32 {
        self.integer(value, &[0, -1, i32::MIN, i32::MAX], valid)
    }

    /// An `int` that no library could tell to be too large for the array or the caller's patience.
    pub fn amount(&mut self, value: usize, least: i32) -> i32 {
        self.integer(value as i32, &[0, -1, i32::MIN], least..)
    }

    /// The same where 0 leaves nothing to do.
    pub fn length(&mut self, value: usize) -> i32 {
        let length = self.amount(value, 0);
        self.may_ignore_arguments |= length == 0;
        length
    }

    pub fn extent(&mut self, value: usize) -> i64 {
        self.long(value as i64, 1..1 << 48)
    }

    pub fn iterations(&mut self, least: i32) -> i32 {
        self.amount(self.setup.iterations as usize, least)
    }

    /// A float to compute with, whatever it is.
    pub fn operand(&mut self, value: f32) -> f32 {
        let faults = [0.0, -1.0, 1e-42, f32::MAX, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
        self.fault(&faults).unwrap_or(value)
    }

    /// A float that must be refused if it is NaN.
    pub fn parameter(&mut self, value: f32) -> f32 {
        let value = self.operand(value);
        self.is_invalid |= value.is_nan();
        value
    }

    pub fn placement(&mut self) -> recore_placement {
        let backend = self.int(self.setup.backend as i32, 0..=2);
        let (device, stream) = (self.int(self.setup.device, -1..), self.setup.stream as _);
        self.has_placement = true;
        recore_placement { backend, device, stream }
    }

    /// For a job that runs on the CPU alone, wherever its arrays lie.
    pub fn cpu_placement(&mut self) -> recore_placement {
        let (placement, cuda) = (self.placement(), recore_backend::RECORE_BACKEND_CUDA as i32);
        let backend = if placement.backend == cuda { 0 } else { placement.backend };
        recore_placement { backend, ..placement }
    }

    pub fn size_of<T>(&mut self) -> usize {
        self.grown_size_of::<T>(size_of::<T>())
    }

    /// Of a struct that had only `first` bytes when it was released.
    pub fn grown_size_of<T>(&mut self, first: usize) -> usize {
        let right = size_of::<T>();
        self.integer(right, &[0, first - 1, usize::MAX], first..=right)
    }

    pub fn options<T: 'static>(&mut self, options: T) -> *const T {
        if self.fault(&[ArrayFault::Null]).is_some() {
            self.may_ignore_arguments = true;
            return ptr::null();
        }
        self.kept.push(Box::new(options));
        self.kept.last().and_then(|kept| kept.downcast_ref()).unwrap()
    }

    /// Values from 0.5 to 1.5, which suit every job.
    pub fn floats(&mut self, role: Role, len: usize) -> *mut f32 {
        let values: Vec<f32> = self.noise().take(len).map(|value| value + 0.5).collect();
        self.array(role, Element::Float, &values)
    }

    pub fn input(&mut self, len: usize) -> *mut f32 {
        self.floats(Role::Input, len)
    }

    pub fn output(&mut self, len: usize) -> *mut f32 {
        self.floats(Role::Output, len)
    }

    /// An input and an output that may be the same array.
    pub fn pair<T>(&mut self, make: impl Fn(&mut Self, Role) -> *mut T) -> [*mut T; 2] {
        if self.setup.in_place {
            [make(self, Role::Output); 2]
        } else {
            [make(self, Role::Input), make(self, Role::Output)]
        }
    }

    pub fn noise(&self) -> impl Iterator<Item = f32> + use<> {
        noise(self.setup.seed << 8 | self.arguments as u64)
    }

    /// Room for `len` results of any plain type.
    pub fn results<T>(&mut self, role: Role, element: Element, len: usize) -> *mut T {
        let bytes = vec![0x3c; len * size_of::<T>()];
        self.place(self.setup.memory, role, element, align_of::<T>(), bytes).cast()
    }

    pub fn array<T: Pod>(&mut self, role: Role, element: Element, values: &[T]) -> *mut T {
        let bytes = bytemuck::cast_slice(values).to_vec();
        self.place(self.setup.memory, role, element, align_of::<T>(), bytes).cast()
    }

    /// What must lie on the host, whatever the setup says.
    pub fn on_host<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let memory = std::mem::replace(&mut self.setup.memory, Memory::Pageable);
        let made = make(self);
        self.setup.memory = memory;
        made
    }

    fn place(
        &mut self,
        memory: Memory,
        role: Role,
        element: Element,
        unit: usize,
        mut bytes: Vec<u8>,
    ) -> *mut u8 {
        use ArrayFault::*;
        if role == Role::OptionalOutput && self.setup.omits_optional_outputs {
            return ptr::null_mut();
        }
        let mut faults = vec![Null];
        faults.extend((unit > 1).then_some(Misaligned));
        if element != Element::Exact {
            faults.extend([Overlaps(0), Overlaps(1), Overlaps(SLACK), OverlapsFirst]);
        }
        if element == Element::Float {
            faults.extend([f32::NAN, f32::INFINITY, -f32::MAX, f32::MAX, 0.0].map(Holds));
        }
        let (fault, len) = (self.fault(&faults), bytes.len());
        let written = matches!(role, Role::Output | Role::OptionalOutput);
        // Half the time, so that the other half has the fence right behind each array.
        if !self.setup.faults.is_empty() && self.setup.seed.is_multiple_of(2) {
            bytes.extend_from_within(..len.min(SLACK * unit));
        }

        let mut host = None;
        match fault {
            Some(Null) => {
                self.is_invalid |= matches!(role, Role::Input | Role::Output);
                return ptr::null_mut();
            }
            Some(Holds(value)) if len > 0 => {
                bytes[len / 8 * 4..][..4].copy_from_slice(&value.to_ne_bytes());
            }
            Some(Overlaps(shift)) => {
                host = self.hosts(element, unit, shift * unit, len).next_back();
            }
            Some(OverlapsFirst) => host = self.hosts(element, unit, 0, len).next(),
            _ => {}
        }
        if let Some((block, offset)) = host {
            self.has_overlap = true;
            self.outputs_overlap |= written && !self.blocks[block].written.is_empty();
            if self.setup.copy_overlaps {
                bytes[..len].copy_from_slice(&self.blocks[block].initial()[offset..][..len]);
                host = None;
            }
        }
        let (block, offset) = host.unwrap_or_else(|| {
            self.blocks.push(Block::new(memory, element, &bytes));
            (self.blocks.len() - 1, 0)
        });
        let block = &mut self.blocks[block];
        block.written.extend(written.then_some((self.arguments, offset..offset + len)));
        let misaligned = matches!(fault, Some(Misaligned));
        self.is_invalid |= misaligned;
        block.start().wrapping_add(offset).wrapping_sub(misaligned.into())
    }

    /// The earlier arrays that can hold another at `offset`.
    fn hosts(
        &self,
        element: Element,
        unit: usize,
        offset: usize,
        len: usize,
    ) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        let fits = move |block: &Block| {
            block.element == element
                && block.start().addr().is_multiple_of(unit)
                && offset + len <= block.initial().len()
        };
        let blocks = self.blocks.iter().enumerate();
        blocks.filter(move |(_, block)| fits(block)).map(move |(index, _)| (index, offset))
    }
}
