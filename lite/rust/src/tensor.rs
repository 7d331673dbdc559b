use std::ffi::c_void;
use std::ops::Deref;
use std::{fmt, ptr};

use crate::error::{c_string, check};
use crate::{DType, Element, Error, Kind, Number, Result, Value, sys};

/// An input or an output. It may use memory that is borrowed for `'a`.
pub struct Tensor<'a> {
    raw: *mut Value,
    /// What `raw` points into. Boxing moves none of that, since it is all behind further pointers.
    _owner: Box<dyn Send + Sync + 'a>,
}

// SAFETY: A tensor belongs to no thread, and its owner can be sent.
unsafe impl Send for Tensor<'_> {}
// SAFETY: Nothing writes through a shared reference.
unsafe impl Sync for Tensor<'_> {}

pub(crate) fn c_shape(shape: &[usize]) -> Result<(i32, Vec<i64>)> {
    let sizes = shape.iter().map(|&size| i64::try_from(size)).collect();
    match (i32::try_from(shape.len()), sizes) {
        (Ok(rank), Ok(sizes)) => Ok((rank, sizes)),
        _ => Err(Error::invalid(format!("the shape {shape:?} is too large"))),
    }
}

impl<'a> Tensor<'a> {
    /// A tensor over row-major `data`, without a copy.
    pub fn borrowed<T: Element>(data: &'a [T], shape: &[usize]) -> Result<Self> {
        // SAFETY: The data is borrowed for 'a.
        unsafe { Self::wrap(data.as_ptr().cast(), data.len(), T::DTYPE, shape, ()) }
    }

    /// A tensor that takes over row-major `data`.
    pub fn new<T: Element + 'a>(data: Vec<T>, shape: &[usize]) -> Result<Self> {
        // SAFETY: The tensor owns the data.
        unsafe { Self::wrap(data.as_ptr().cast(), data.len(), T::DTYPE, shape, data) }
    }

    /// A copy of numbers of a type that Rust lacks, in the machine's byte order.
    pub fn from_bytes(dtype: DType, bytes: &[u8], shape: &[usize]) -> Result<Self> {
        if dtype == DType::STRING || dtype.size() == 0 || !bytes.len().is_multiple_of(dtype.size())
        {
            let message = format!("{} bytes are not numbers of type {dtype:?}", bytes.len());
            return Err(Error::invalid(message));
        }
        let mut aligned = vec![0u64; bytes.len().div_ceil(8)];
        // SAFETY: The words have room for the bytes, and the tensor owns them.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), aligned.as_mut_ptr().cast(), bytes.len());
            Self::wrap(aligned.as_ptr().cast(), bytes.len() / dtype.size(), dtype, shape, aligned)
        }
    }

    /// A copy of strings.
    pub fn from_strings(strings: &[impl AsRef<str>], shape: &[usize]) -> Result<Self> {
        let texts = strings.iter().map(|text| Ok(c_string(text.as_ref())?.into_bytes_with_nul()));
        let texts: Vec<_> = texts.collect::<Result<_>>()?;
        let table: Vec<_> = texts.iter().map(|text| text.as_ptr().expose_provenance()).collect();
        // SAFETY: The tensor owns the addresses and the text.
        unsafe {
            Self::wrap(table.as_ptr().cast(), table.len(), DType::STRING, shape, (table, texts))
        }
    }

    /// A sequence, an optional or a map.
    pub fn container(kind: Kind, items: Vec<Self>) -> Result<Self> {
        let list: Vec<_> = items.iter().map(|item| item.raw.cast_const()).collect();
        let mut raw = ptr::null_mut();
        // SAFETY: The items are alive, and the container goes on to own what they point into.
        unsafe {
            check(sys::tiercel_tensor_create_container(
                kind as i32,
                list.as_ptr(),
                list.len(),
                &mut raw,
            ))?;
        }
        Ok(Self { raw, _owner: Box::new(items) })
    }

    /// Takes over a dense host tensor or container that the library has made.
    pub(crate) unsafe fn from_raw(raw: *mut Value) -> Self {
        Self { raw, _owner: Box::new(()) }
    }

    /// `data` must hold `count` aligned elements, for `'a` or else for as long as `owner` lives.
    unsafe fn wrap(
        data: *const c_void,
        count: usize,
        dtype: DType,
        shape: &[usize],
        owner: impl Send + Sync + 'a,
    ) -> Result<Self> {
        let (rank, sizes) = c_shape(shape)?;
        if shape.iter().try_fold(1usize, |product, &size| product.checked_mul(size)) != Some(count)
        {
            return Err(Error::invalid(format!(
                "{count} elements do not fill the shape {shape:?}"
            )));
        }
        let mut raw = ptr::null_mut();
        // SAFETY: The caller's promise, and the shape covers exactly that memory.
        unsafe {
            let (dense, host) = (ptr::null(), ptr::null());
            check(sys::tiercel_tensor_wrap(
                data.cast_mut(),
                dtype.0,
                rank,
                sizes.as_ptr(),
                dense,
                host,
                &mut raw,
            ))?;
        }
        Ok(Self { raw, _owner: Box::new(owner) })
    }
}

impl Deref for Tensor<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        // SAFETY: It lives until `drop`.
        unsafe { &*self.raw }
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::fmt(self, formatter)
    }
}

impl Drop for Tensor<'_> {
    fn drop(&mut self) {
        // SAFETY: It is ours, and no reference to it is left.
        unsafe { sys::tiercel_tensor_free(self.raw) }
    }
}

/// The caller's memory, for [`Session::run_into`](crate::Session::run_into) to write an output to.
#[derive(Debug)]
pub struct Buffer<'a>(Tensor<'a>);

impl<'a> Buffer<'a> {
    /// The type and the shape must be the output's.
    pub fn new<T: Number>(data: &'a mut [T], shape: &[usize]) -> Result<Self> {
        // SAFETY: The data is borrowed, exclusively, for 'a.
        unsafe { Tensor::wrap(data.as_mut_ptr().cast(), data.len(), T::DTYPE, shape, ()) }.map(Self)
    }

    pub(crate) fn as_output(&mut self) -> *mut Value {
        self.0.raw
    }
}

impl Deref for Buffer<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}
