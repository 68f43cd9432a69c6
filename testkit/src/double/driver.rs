//! How the double answers each call.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_char};
use std::time::Duration;
use std::{env, ptr, slice, thread};

use super::capture::{Captures, exchange_mode};
use super::gpu::{Function, Gpu, Launch};
use super::memory::{Kind, Memory};
use super::{CODE_FROM_THE_FUTURE, CONTEXT_LOST, NO_DEVICE};

const NOT_INITIALISED: i32 = 3;
const INVALID_CONTEXT: i32 = 201;
const NOT_READY: i32 = 600;
const CONTEXT_DESTROYED: i32 = 709;
/// The device attribute which says that a GPU is outside Windows' display driver model.
const IS_TCC: usize = 35;

thread_local! {
    /// Never dropped, so that exit handlers still find it.
    static STACK: &'static RefCell<Vec<usize>> = Box::leak(Box::default());
}

/// This thread's contexts, the current one last.
pub fn context_stack() -> Vec<usize> {
    STACK.with(|stack| stack.borrow().clone())
}

pub struct Driver {
    /// The newest CUDA that it supports, such as 12040 for 12.4.
    pub version: i32,
    /// Once CUDA has started, only those that `CUDA_VISIBLE_DEVICES` names.
    pub gpus: Vec<Gpu>,
    /// The build's `kernel_resources.tsv`, to hold each launch to.
    pub kernel_resources: Option<&'static str>,
    pub memory: Memory,
    /// A function that always fails, and its code.
    pub broken: Option<(&'static str, i32)>,
    /// The call that finds `calls` this long fails, with this code.
    pub fault: Option<(usize, i32)>,
    pub is_lost: bool,
    pub calls: Vec<&'static str>,
    /// How long a launch holds up its caller.
    pub launch_time: Duration,
    /// The device of the latest launch.
    pub launched_on: Option<usize>,
    pub launched_kernels: BTreeSet<String>,
    /// How many bytes have come from the device.
    pub downloaded: usize,
    /// Over all threads.
    pub contexts_pushed: usize,
    is_initialised: bool,
    contexts: BTreeMap<usize, Context>,
    objects: BTreeMap<usize, Object>,
    captures: Captures,
    handles_made: usize,
}

struct Context {
    device: usize,
    /// `None` from a reset until the next retain.
    id: Option<usize>,
}

struct Object {
    kind: &'static str,
    /// 0 for a pool.
    context: usize,
    detail: Detail,
}

enum Detail {
    None,
    Stream { is_blocking: bool },
    Pool { device: usize },
    Function(Function),
    Graph { nodes: usize },
}

impl Default for Driver {
    fn default() -> Self {
        Self {
            version: 13_000,
            gpus: vec![Gpu::default()],
            kernel_resources: None,
            memory: Memory { capacity: 16 << 30, ..Memory::default() },
            broken: None,
            fault: None,
            is_lost: false,
            calls: Vec::new(),
            launch_time: Duration::ZERO,
            launched_on: None,
            launched_kernels: BTreeSet::new(),
            downloaded: 0,
            contexts_pushed: 0,
            is_initialised: false,
            contexts: BTreeMap::new(),
            objects: BTreeMap::new(),
            captures: Captures::default(),
            handles_made: 0,
        }
    }
}

/// A primary context keeps its handle through a reset.
fn primary(device: usize) -> usize {
    0x100 + device
}

fn int(argument: usize) -> usize {
    argument as u32 as usize
}

/// # Safety
/// `address` is that of a writable `T`.
unsafe fn put<T>(address: usize, value: T) {
    // SAFETY: passed on to our caller.
    unsafe { (address as *mut T).write(value) }
}

fn gives_something_up(function: &str) -> bool {
    let verbs = ["Pop", "Destroy", "Release", "FreeHost", "Free_v2"];
    verbs.iter().any(|verb| function.contains(verb))
}

fn survives_a_lost_context(function: &str) -> bool {
    let families = ["cuInit", "cuGetError", "cuDevice", "cuCtxGet", "cuCtxP", "cuMemPool"];
    families.iter().any(|family| function.starts_with(family))
}

impl Driver {
    /// How many there are of "stream", "event", "module" or "pool".
    fn count(&self, kind: &str) -> usize {
        self.objects.values().filter(|object| object.kind == kind).count()
    }

    pub fn allocations(&self) -> Vec<Kind> {
        self.memory.allocations.values().map(|allocation| allocation.kind).collect()
    }

    /// Modules and the pool itself are kept for good.
    #[track_caller]
    pub fn assert_nothing_is_kept(&self) {
        assert_eq!(self.allocations(), []);
        assert_eq!((self.count("stream"), self.count("event")), (0, 0));
        assert!(self.count("pool") <= self.gpus.len());
    }

    /// The device of each context that lives, in ascending order.
    pub fn live_contexts(&self) -> Vec<usize> {
        let live = self.contexts.values().filter(|context| context.id.is_some());
        let mut devices: Vec<usize> = live.map(|context| context.device).collect();
        devices.sort_unstable();
        devices
    }

    /// # Safety
    /// The arguments are as the driver's manual asks for that function.
    pub(super) unsafe fn answer(&mut self, function: &'static str, arguments: [usize; 6]) -> i32 {
        // These two cannot fail, and are left out of the log.
        if let "cuThreadExchangeStreamCaptureMode" | "cuDriverGetVersion" = function {
            // SAFETY: passed on to our caller.
            return unsafe { self.perform(function, arguments) }.err().unwrap_or(0);
        }
        let fault = self.fault.filter(|&(at, _)| at == self.calls.len()).map(|(_, code)| code);
        self.calls.push(function);
        self.is_lost |= fault == Some(CONTEXT_LOST);
        if self.is_lost && !survives_a_lost_context(function) {
            return CONTEXT_LOST;
        }
        let broken = self.broken.filter(|&(name, _)| name == function).map(|(_, code)| code);
        match fault.or(broken) {
            Some(code) if !gives_something_up(function) => code,
            // As with `close`, the thing is gone even so: the error is one from earlier work.
            // SAFETY: passed on to our caller.
            code => unsafe { self.perform(function, arguments) }.err().or(code).unwrap_or(0),
        }
    }

    /// # Safety
    /// As for `answer`.
    #[allow(unsafe_op_in_unsafe_fn, reason = "each pointer is one that the manual asks for")]
    unsafe fn perform(
        &mut self,
        function: &'static str,
        [a, b, c, d, ..]: [usize; 6],
    ) -> Result<(), i32> {
        let stream = match function {
            "cuStreamSynchronize" | "cuStreamQuery" | "cuStreamWaitEvent" => Some(a),
            "cuEventRecord" | "cuMemFreeAsync" => Some(b),
            "cuMemAllocFromPoolAsync" | "cuMemsetD8Async" | "cuMemcpyAsync" => Some(d),
            "cuLaunchKernelEx" => Some((*(a as *const Launch)).stream),
            _ => None,
        };
        let is_node = self.captures.admit(function, stream.map(|it| self.stream(it)))?;
        match function {
            "cuThreadExchangeStreamCaptureMode" => put(a, exchange_mode(*(a as *const u32))),
            "cuDriverGetVersion" => put(a, self.version),
            "cuInit" => self.initialise()?,
            "cuGetErrorString" if a as i32 == CODE_FROM_THE_FUTURE => put(b, ptr::null::<c_char>()),
            "cuGetErrorString" => put(b, c"the double says so".as_ptr()),
            _ if !self.is_initialised => return Err(NOT_INITIALISED),

            "cuDeviceGetCount" => put(a, self.gpus.len() as i32),
            "cuDeviceGet" => put(a, self.device(b) as i32),
            "cuDeviceGetName" => {
                let name = format!("{}\0", self.gpus[int(c)].chip.name);
                slice::from_raw_parts_mut(a as *mut u8, int(b))[..name.len()]
                    .copy_from_slice(name.as_bytes());
            }
            "cuDeviceTotalMem_v2" => put(a, self.gpus[int(b)].chip.memory_bytes),
            "cuDeviceGetAttribute" if int(b) == IS_TCC => put(a, i32::from(!self.memory.pages)),
            "cuDeviceGetAttribute" => put(a, self.gpus[int(c)].attribute(int(b)) as i32),
            "cuDevicePrimaryCtxRetain" => {
                let (device, id) = (self.device(b), self.new_handle());
                self.gpus[device].refusal.map_or(Ok(()), Err)?;
                let context = self.contexts.entry(primary(device));
                context.or_insert(Context { device, id: None }).id.get_or_insert(id);
                put(a, primary(device));
            }
            "cuDevicePrimaryCtxRelease_v2" => assert!(self.contexts.contains_key(&primary(int(a)))),
            "cuDevicePrimaryCtxReset_v2" => self.reset(primary(int(a))),

            "cuCtxCreate_v2" => {
                let (device, handle) = (self.device(c), self.new_handle());
                self.contexts.insert(handle, Context { device, id: Some(handle) });
                self.push(handle);
                put(a, handle);
            }
            "cuCtxPushCurrent_v2" => self.push(a),
            "cuCtxPopCurrent_v2" => {
                put(a, STACK.with(|stack| stack.borrow_mut().pop()).expect("a pop without a push"));
                self.contexts_pushed -= 1;
            }
            "cuCtxGetCurrent" => put(a, context_stack().pop().unwrap_or(0)),
            "cuCtxGetId" => {
                let context =
                    if a == 0 { context_stack().pop().ok_or(INVALID_CONTEXT)? } else { a };
                put(b, self.contexts[&context].id.ok_or(CONTEXT_DESTROYED)?);
            }
            "cuCtxGetDevice" => {
                let current = context_stack().pop().ok_or(INVALID_CONTEXT)?;
                put(a, self.contexts[&current].device as i32);
            }

            "cuPointerGetAttributes" => {
                let questions = slice::from_raw_parts(b as *const u32, int(a));
                let answers = slice::from_raw_parts(c as *const usize, int(a));
                questions.iter().zip(answers).for_each(|(&it, &to)| self.describe(d, it, to));
            }
            "cuStreamGetCtx" => put(b, self.objects[&a].context),

            "cuMemPoolCreate" => {
                // The fourth field of `CUmemPoolProps`.
                let device = (*(b as *const [u32; 4]))[3] as usize;
                assert!(self.gpus[device].has_pools, "device {device} has no pools");
                put(a, self.create("pool", 0, Detail::Pool { device }));
            }
            "cuMemPoolDestroy" => drop(self.objects.remove(&a).expect("no such pool")),
            "cuMemPoolSetAttribute" | "cuMemPoolTrimTo" => {
                assert_eq!(self.objects[&a].kind, "pool")
            }
            "cuMemsetD8Async" if is_node => _ = self.memory.reach(a, c, self.stream(d)),
            "cuMemcpyAsync" if is_node => {
                let is_on_device = |at| self.memory.find(at).is_some_and(|it| it.is_on_device());
                assert!([a, b].into_iter().all(is_on_device), "a graph keeps a host address");
            }
            _ => return self.perform_in_context(function, [a, b, c, d]),
        }
        Ok(())
    }

    /// # Safety
    /// As for `answer`.
    #[allow(unsafe_op_in_unsafe_fn, reason = "each pointer is one that the manual asks for")]
    unsafe fn perform_in_context(
        &mut self,
        function: &str,
        arguments: [usize; 4],
    ) -> Result<(), i32> {
        let [a, b, c, d] = arguments;
        let context = self.current();
        let device = self.contexts[&context].device;
        match function {
            "cuCtxSynchronize" => self.settle(|_| true),
            "cuStreamCreate" => {
                put(a, self.create("stream", context, Detail::Stream { is_blocking: int(b) == 0 }));
            }
            "cuStreamSynchronize" => {
                let stream = self.stream(a);
                self.settle(|only| only == stream);
            }
            "cuStreamQuery" => return Err(NOT_READY),
            "cuEventCreate" => put(a, self.create("event", context, Detail::None)),
            "cuEventRecord" => _ = (self.object("event", a), self.stream(b)),
            "cuEventSynchronize" => _ = self.object("event", a),
            "cuStreamDestroy_v2" => self.destroy("stream", a),
            "cuEventDestroy_v2" => self.destroy("event", a),

            "cuStreamBeginCapture_v2" => {
                let blocks =
                    matches!(self.object("stream", a).detail, Detail::Stream { is_blocking: true });
                self.captures.begin(a, b as u32, blocks.then_some(context));
            }
            "cuStreamIsCapturing" => put(b, i32::from(self.captures.is_active(self.stream(a))?)),
            "cuStreamEndCapture" => {
                let nodes = self.captures.end(a)?;
                put(b, self.create("graph", context, Detail::Graph { nodes }));
            }
            "cuGraphGetNodes" => {
                let Detail::Graph { nodes } = self.object("graph", a).detail else {
                    unreachable!()
                };
                put(c, nodes);
            }
            "cuGraphDestroy" => self.destroy("graph", a),

            "cuMemGetInfo_v2" => {
                _ = (put(a, self.memory.free(device)), put(b, self.memory.capacity))
            }
            "cuMemAlloc_v2" => put(a, self.allocate(Kind::Device, b, None)?),
            "cuMemHostAlloc" => put(a, self.allocate(Kind::Pinned, b, None)?),
            "cuMemAllocManaged" => put(a, self.allocate(Kind::Managed, b, None)?),
            "cuMemAllocFromPoolAsync" => {
                assert!(
                    matches!(self.objects[&c].detail, Detail::Pool { device: it } if it == device)
                );
                let address = self.allocate(Kind::Pooled, b, Some(self.stream(d)))?;
                self.captures.note_allocation(d, address);
                put(a, address);
            }
            "cuMemFree_v2" => assert_ne!(self.free(a), Kind::Pinned),
            "cuMemFreeHost" => assert_eq!(self.free(a), Kind::Pinned),
            "cuMemFreeAsync" => {
                self.memory.reach(a, 1, self.stream(b));
                self.captures.note_free(b, a);
                assert_eq!(self.free(a), Kind::Pooled);
            }
            "cuMemsetD8Async" => self.memory.reach(a, c, self.stream(d)).write_bytes(b as u8, c),
            "cuMemcpyAsync" => {
                assert!(a.abs_diff(b) >= c, "a copy overlaps itself");
                let stream = self.stream(d);
                let [to, from] = [a, b].map(|address| self.memory.reach(address, c, stream));
                to.copy_from(from, c);
                self.downloaded += if to as usize == a && from as usize != b { c } else { 0 };
            }

            "cuModuleLoadDataEx" => {
                assert_eq!((b as *const u32).read(), 0xba55_ed50, "not a fatbin");
                put(a, self.create("module", context, Detail::None));
            }
            "cuModuleGetFunction" => {
                self.object("module", b);
                let name = CStr::from_ptr(c as *const c_char).to_str().unwrap();
                let function = Function::new(name, self.gpus[device].chip, self.kernel_resources);
                put(a, self.create("function", context, Detail::Function(function)));
            }
            "cuFuncGetAttribute" => put(a, self.function(c).attribute(int(b)) as i32),
            "cuFuncSetAttribute" => self.function(a).set_attribute(int(b), int(c)),
            "cuOccupancyMaxActiveBlocksPerMultiprocessor" => {
                put(a, self.function(b).resident_blocks(int(c), d) as i32);
            }
            "cuLaunchKernelEx" => {
                self.function(b).assert_fits(&*(a as *const Launch));
                let name = self.function(b).name.clone();
                self.launched_kernels.insert(name);
                self.launched_on = Some(device);
                thread::sleep(self.launch_time);
            }
            _ => panic!("the double has yet to learn {function}"),
        }
        Ok(())
    }

    fn initialise(&mut self) -> Result<(), i32> {
        if !self.is_initialised
            && let Ok(list) = env::var("CUDA_VISIBLE_DEVICES")
        {
            let named = |word: &str| self.gpus.get(word.parse::<usize>().ok()?).copied();
            self.gpus = list.split(',').map_while(named).collect();
        }
        self.is_initialised = !self.gpus.is_empty();
        if self.is_initialised { Ok(()) } else { Err(NO_DEVICE) }
    }

    fn device(&self, argument: usize) -> usize {
        assert!(int(argument) < self.gpus.len(), "there is no device {argument}");
        int(argument)
    }

    fn push(&mut self, context: usize) {
        assert!(self.contexts.contains_key(&context), "no such context");
        STACK.with(|stack| stack.borrow_mut().push(context));
        self.contexts_pushed += 1;
    }

    fn current(&self) -> usize {
        let current = context_stack().pop().expect("no context is current");
        assert!(self.contexts[&current].id.is_some(), "the current context has been reset");
        current
    }

    /// Pools, and what was taken from them, belong to the device and stay.
    fn reset(&mut self, context: usize) {
        self.is_lost = false;
        self.contexts.entry(context).and_modify(|context| context.id = None);
        self.objects.retain(|_, object| object.context != context);
        self.memory.allocations.retain(|_, allocation| allocation.context != context);
    }

    fn new_handle(&mut self) -> usize {
        self.handles_made += 1;
        self.handles_made << 12
    }

    fn create(&mut self, kind: &'static str, context: usize, detail: Detail) -> usize {
        let handle = self.new_handle();
        self.objects.insert(handle, Object { kind, context, detail });
        handle
    }

    fn object(&self, kind: &str, handle: usize) -> &Object {
        let object = self.objects.get(&handle).unwrap_or_else(|| panic!("no such {kind}"));
        assert_eq!((object.kind, object.context), (kind, self.current()));
        object
    }

    fn function(&mut self, handle: usize) -> &mut Function {
        self.object("function", handle);
        match &mut self.objects.get_mut(&handle).unwrap().detail {
            Detail::Function(function) => function,
            _ => unreachable!(),
        }
    }

    fn destroy(&mut self, kind: &str, handle: usize) {
        self.object(kind, handle);
        self.objects.remove(&handle);
    }

    /// A context's handle stands for its default stream.
    fn stream(&self, handle: usize) -> usize {
        if handle <= 2 {
            return self.current();
        }
        self.object("stream", handle);
        handle
    }

    fn settle(&mut self, has_caught_up: impl Fn(usize) -> bool) {
        for allocation in self.memory.allocations.values_mut() {
            allocation.only_for.take_if(|&mut stream| has_caught_up(stream));
        }
    }

    fn allocate(&mut self, kind: Kind, bytes: usize, on: Option<usize>) -> Result<usize, i32> {
        let context = self.current();
        let device = self.contexts[&context].device;
        let (address, allocation) =
            self.memory.allocate(kind, bytes, device, &self.gpus[device])?;
        allocation.context = if kind == Kind::Pooled { 0 } else { context };
        allocation.only_for = on;
        Ok(address)
    }

    fn free(&mut self, address: usize) -> Kind {
        self.memory.allocations.remove(&address).expect("a free of what is not allocated").kind
    }

    /// # Safety
    /// `answer` is the address of the attribute's type.
    unsafe fn describe(&mut self, address: usize, attribute: u32, answer: usize) {
        let found = self.memory.find(address).map(|found| &*found);
        let memory_type = found.map_or(0, |it| if it.kind == Kind::Pinned { 1 } else { 2 });
        // SAFETY: passed on to our caller.
        unsafe {
            match attribute {
                1 => put(answer, found.map_or(0, |it| it.context)),
                2 => put::<u32>(answer, memory_type),
                8 => put(answer, found.is_some_and(|it| it.kind == Kind::Managed)),
                9 => put(answer, found.map_or(-2, |it| it.device as i32)),
                _ => panic!("the double has yet to learn pointer attribute {attribute}"),
            }
        }
    }
}
