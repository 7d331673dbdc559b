use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};

use crate::error::{c_string, check};
use crate::{DType, Kind, Number, Pinned, Result, Session, sys};

/// How to load a [`Model`]. Write `..Default::default()`, since fields may be added.
#[derive(Clone, Debug, Default)]
pub struct Options<'a> {
    /// "cpu" (the default), "cuda", "cuda:N", "vulkan" or "vulkan:N". A device that is not there
    /// is an error.
    pub device: &'a str,
    /// "fp32", "tf32", "fp16" or "bf16". The default is the file's.
    pub precision: &'a str,
    /// CPU threads for a run. 0 is one for each fast core.
    pub threads: u16,
    /// Compares every weight with its checksum on loading, and not only before it is first used.
    pub verify_weights: bool,
    /// The most host memory for the model, its sessions and their outputs. 0 is no limit.
    pub host_memory_limit: usize,
    /// Likewise for a GPU's memory.
    pub device_memory_limit: usize,
}

/// A dimension of an input or output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dim {
    /// Always this size.
    Fixed(usize),
    /// Any size. The name may be empty.
    Free(String),
}

/// An input or an output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ValueInfo {
    /// As in the source model.
    pub name: String,
    /// Of the innermost tensors, or of a map's values.
    pub dtype: DType,
    /// `None` for a container, or if the rank is not fixed.
    pub shape: Option<Vec<Dim>>,
    /// Outermost first; none for a tensor.
    pub containers: Vec<Kind>,
    /// Whether it is an input that has a default or is an optional.
    pub may_be_left_out: bool,
}

impl ValueInfo {
    /// Copies a description of a live model's.
    unsafe fn from_raw(raw: *const sys::ValueInfo) -> Self {
        // SAFETY: The caller's promise. The arrays have the lengths that the description gives.
        unsafe {
            let raw = &*raw;
            let dim = |axis| match usize::try_from(*raw.shape.add(axis)) {
                Ok(size) => Dim::Fixed(size),
                Err(_) => Dim::Free(sys::string(*raw.dim_names.add(axis))),
            };
            let containers = sys::slice(raw.containers, raw.container_count as usize);
            Self {
                name: sys::string(raw.name),
                dtype: DType(raw.dtype),
                shape: usize::try_from(raw.rank).ok().map(|rank| (0..rank).map(dim).collect()),
                containers: containers.iter().copied().map(Kind::from_code).collect(),
                may_be_left_out: raw.may_be_left_out != 0,
            }
        }
    }
}

/// A loaded `.tier` file, whose bytes may be borrowed for `'a`. Its sessions share its weights.
#[derive(Debug)]
pub struct Model<'a> {
    pub(crate) raw: *mut sys::Opaque,
    file: PhantomData<&'a [u8]>,
}

// SAFETY: A model belongs to no thread.
unsafe impl Send for Model<'_> {}
// SAFETY: A model is immutable.
unsafe impl Sync for Model<'_> {}

impl Model<'static> {
    /// Reads a whole file into memory, so that it is not needed afterwards.
    pub fn load(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = c_string(path.as_ref().as_os_str().as_bytes())?;
        Self::load_with(options, |raw, out| {
            raw.copy_file = 1;
            // SAFETY: The model keeps a copy of the file.
            unsafe { check(sys::tiercel_model_load(path.as_ptr(), raw, out)) }
        })
    }

    /// Keeps a file open, and reads each weight when a run first needs it. That is quicker than
    /// [`load`](Self::load), and takes half the memory. If the file is overwritten in place, a run
    /// gives the right result or an error.
    pub fn open(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = c_string(path.as_ref().as_os_str().as_bytes())?;
        // SAFETY: The model checks all that it reads.
        Self::load_with(options, |raw, out| unsafe {
            check(sys::tiercel_model_load(path.as_ptr(), raw, out))
        })
    }

    /// Maps `size` bytes of a file from `offset`, so that processes share the weights that need no
    /// packing. A `size` of 0 means up to the end. The file may then be closed.
    ///
    /// # Safety
    /// Nothing may change or cut the file while the model, a session or an output of it lives.
    /// Replacing it by rename is fine.
    pub unsafe fn map(file: impl AsFd, offset: u64, size: u64, options: &Options) -> Result<Self> {
        let descriptor = file.as_fd().as_raw_fd();
        // SAFETY: The caller's promise.
        Self::load_with(options, |raw, out| unsafe {
            raw.map_file = 1;
            check(sys::tiercel_model_load_descriptor(descriptor, offset, size, raw, out))
        })
    }
}

impl<'a> Model<'a> {
    /// Borrows a file's bytes, and uses them in place if they are aligned to 64.
    pub fn from_bytes(bytes: &'a [u8], options: &Options) -> Result<Self> {
        // SAFETY: All that can keep the model alive carries 'a, so the bytes cannot change.
        Self::load_with(options, |raw, out| unsafe {
            raw.map_file = 1;
            check(sys::tiercel_model_load_memory(
                bytes.as_ptr(),
                bytes.len(),
                null(),
                null(),
                raw,
                out,
            ))
        })
    }

    fn load_with(
        options: &Options,
        load: impl FnOnce(&mut sys::ModelOptions, &mut *mut sys::Opaque) -> Result<()>,
    ) -> Result<Self> {
        let (device, precision) = (c_string(options.device)?, c_string(options.precision)?);
        let mut raw_options = sys::ModelOptions {
            struct_size: size_of::<sys::ModelOptions>(),
            device: device.as_ptr(),
            precision: precision.as_ptr(),
            threads: options.threads.into(),
            verify_weights: options.verify_weights.into(),
            host_memory_limit: options.host_memory_limit,
            device_memory_limit: options.device_memory_limit,
            // SAFETY: Zero is each member's default.
            ..unsafe { std::mem::zeroed() }
        };
        let mut raw = null_mut();
        load(&mut raw_options, &mut raw)?;
        Ok(Self { raw, file: PhantomData })
    }

    /// A new session, which keeps the model alive.
    pub fn session(&self) -> Result<Session<'a>> {
        let mut raw = null_mut();
        // SAFETY: The model is alive, and the session is new.
        unsafe {
            check(sys::tiercel_session_create(self.raw, null(), &mut raw))?;
            Ok(Session::from_raw(raw, sys::tiercel_model_output_count(self.raw)))
        }
    }

    /// That many zeros in memory that the model's GPU copies fastest. On the CPU it is ordinary.
    pub fn pinned<T: Number>(&self, length: usize) -> Result<Pinned<'a, T>> {
        // SAFETY: The model is alive, and its bytes are borrowed for 'a.
        unsafe { Pinned::zeroed(self.raw, length) }
    }

    /// "cpu", "cuda:N" or "vulkan:N".
    pub fn device(&self) -> String {
        // SAFETY: The model is alive.
        unsafe { sys::string(sys::tiercel_model_device(self.raw)) }
    }

    /// In the model's order.
    pub fn inputs(&self) -> Vec<ValueInfo> {
        // SAFETY: The model is alive, and each index is in range.
        unsafe {
            let indices = 0..sys::tiercel_model_input_count(self.raw);
            indices.map(|i| ValueInfo::from_raw(sys::tiercel_model_input(self.raw, i))).collect()
        }
    }

    /// In the order that [`Session::run`] gives them.
    pub fn outputs(&self) -> Vec<ValueInfo> {
        // SAFETY: The model is alive, and each index is in range.
        unsafe {
            let indices = 0..sys::tiercel_model_output_count(self.raw);
            indices.map(|i| ValueInfo::from_raw(sys::tiercel_model_output(self.raw, i))).collect()
        }
    }

    /// The source model's metadata.
    pub fn metadata(&self) -> BTreeMap<String, String> {
        // SAFETY: The model is alive, and each index is in range.
        unsafe {
            let key = |i| sys::string(sys::tiercel_model_metadata_key(self.raw, i));
            let value = |i| sys::string(sys::tiercel_model_metadata_value(self.raw, i));
            (0..sys::tiercel_model_metadata_count(self.raw)).map(|i| (key(i), value(i))).collect()
        }
    }
}

impl Drop for Model<'_> {
    fn drop(&mut self) {
        // SAFETY: It is ours. Sessions hold references of their own.
        unsafe { sys::tiercel_model_free(self.raw) }
    }
}
