//! The one kernel that belongs to no core.

#[repr(C)]
pub struct Probe {
    pub unused: i32,
}

kernels! {
    file probe;
    fn probe(Probe);
}
