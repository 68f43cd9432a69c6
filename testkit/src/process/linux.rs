//! A test gets its own process by a fork.

use std::ffi::{CStr, CString};
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{ExitCode, ExitStatus};
use std::time::Instant;

use libloading::Library;
use libtest_mimic::{Arguments, Trial};

use super::{SKIPPED, TIMEOUT_SECONDS, failure_report, verdict};

pub(crate) const DRIVER_NAME: &str = "libcuda.so.1";

/// By the system call, since glibc 2.17 has no `memfd_create`.
fn file_in_memory(name: &CStr) -> File {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::syscall(libc::SYS_memfd_create, name.as_ptr(), 0) };
    assert!(descriptor >= 0, "memfd_create: {}", std::io::Error::last_os_error());
    // SAFETY: the descriptor is new.
    unsafe { File::from_raw_fd(descriptor as i32) }
}

/// A forked process.
pub struct Child {
    id: libc::pid_t,
    stderr: File,
}

impl Child {
    pub fn start(body: impl FnOnce()) -> Self {
        let stderr = file_in_memory(c"stderr");
        // SAFETY: the child never returns into its parent's frames.
        unsafe {
            let id = libc::fork();
            assert!(id >= 0, "fork: {}", std::io::Error::last_os_error());
            if id == 0 {
                libc::alarm(TIMEOUT_SECONDS);
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
                libc::dup2(stderr.as_raw_fd(), libc::STDERR_FILENO);
                libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into());
            }
            Self { id, stderr }
        }
    }

    fn end(mut self) -> (ExitStatus, String) {
        let (mut status, mut printed) = (0, Vec::new());
        // SAFETY: writes to a local.
        assert_eq!(unsafe { libc::waitpid(self.id, &mut status, 0) }, self.id);
        self.stderr.rewind().and_then(|()| self.stderr.read_to_end(&mut printed)).unwrap();
        (ExitStatus::from_raw(status), String::from_utf8_lossy(&printed).into())
    }

    /// Waits for its success, and gives what it wrote to stderr.
    #[track_caller]
    pub fn finish(self) -> String {
        let (status, printed) = self.end();
        assert!(status.success(), "{}", failure_report(status, &printed));
        printed
    }
}

pub(super) fn has_hung(status: ExitStatus) -> bool {
    status.signal() == Some(libc::SIGALRM)
}

/// Runs `body` in a forked process, which must succeed, and gives what it wrote to stderr.
#[track_caller]
pub fn forked(body: impl FnOnce()) -> String {
    Child::start(body).finish()
}

/// A test with a process of its own. If all in a program are, each finds recore and CUDA unused.
pub fn alone(name: &str, body: impl FnOnce() + Send + 'static) -> Trial {
    Trial::ignorable_test(name, || {
        let (status, printed) = Child::start(body).end();
        verdict(status, &printed)
    })
}

/// A `main` for long tests that must not run side by side. It tells how long each took.
pub fn run_in_turn(tests: Vec<(&'static str, fn())>) -> ExitCode {
    let timed = |(name, body): (_, fn())| {
        alone(name, move || {
            let start = Instant::now();
            body();
            print!("{:.1?} ", start.elapsed());
            std::io::stdout().flush().unwrap();
        })
    };
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, tests.into_iter().map(timed).collect()).exit_code()
}

/// Ends a test that is [`alone`].
pub fn skip(reason: &str) -> ! {
    eprintln!("{reason}");
    // SAFETY: the process is the test's own.
    unsafe { libc::_exit(SKIPPED) }
}

/// For a test that is [`alone`], while none of its threads is in a call.
pub fn set_variable(name: &str, value: &str) {
    let [name, value] = [name, value].map(|text| CString::new(text).unwrap());
    // SAFETY: nothing else reads the environment meanwhile. Rust's own function takes a lock that
    // the fork may have left held.
    unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) };
}

pub(crate) fn remove_variable(name: &str) {
    let name = CString::new(name).unwrap();
    // SAFETY: as above.
    unsafe { libc::unsetenv(name.as_ptr()) };
}

/// Once loaded, it is what any request for the driver gets, since it has that soname.
///
/// # Safety
/// As for [`Library::new`].
pub(crate) unsafe fn load_as_driver(library: &[u8]) -> Library {
    let mut file = file_in_memory(c"driver");
    file.write_all(library).unwrap();
    // SAFETY: passed on to our caller.
    unsafe { Library::new(format!("/proc/self/fd/{}", file.as_raw_fd())) }.unwrap()
}

pub fn address_space_bytes() -> usize {
    memory_statistic(0)
}

pub fn resident_bytes() -> usize {
    memory_statistic(1)
}

fn memory_statistic(column: usize) -> usize {
    let line = fs::read_to_string("/proc/self/statm").unwrap();
    let pages: usize = line.split(' ').nth(column).unwrap().parse().unwrap();
    // SAFETY: has no preconditions.
    pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize
}

/// How much more memory the machine can give.
pub fn available_bytes() -> usize {
    let table = fs::read_to_string("/proc/meminfo").unwrap();
    let mut words = table.split_whitespace().skip_while(|&word| word != "MemAvailable:");
    words.nth(1).unwrap().parse::<usize>().unwrap() << 10
}

/// Makes the first touch of a large array several times faster.
pub fn prefer_huge_pages<T>(array: &mut [T]) {
    let start = array.as_mut_ptr().map_addr(|address| address & !0xfff);
    // SAFETY: the advice changes no contents.
    unsafe { libc::madvise(start.cast(), size_of_val(array), libc::MADV_HUGEPAGE) };
}
