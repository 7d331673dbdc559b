use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::{ptr, slice};

use crate::error::check;
use crate::tensor::c_shape;
use crate::{Number, Result, Tensor, sys};

/// Numbers in page-locked host memory, which a model's GPU copies at the link's full speed.
///
/// It is a slice, to make a [`Tensor`] or a [`Buffer`](crate::Buffer) from. It is slow to create,
/// so reuse it. It keeps the model alive.
pub struct Pinned<'a, T> {
    tensor: Tensor<'a>,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Number> Pinned<'_, T> {
    /// `model` must be alive, and its bytes must outlive the result.
    pub(crate) unsafe fn zeroed(model: *const sys::Opaque, length: usize) -> Result<Self> {
        let (rank, sizes) = c_shape(&[length])?;
        let mut raw = ptr::null_mut();
        // SAFETY: The caller's promise. The new tensor holds `length` elements, and is never null.
        unsafe {
            check(sys::tiercel_tensor_create_pinned(
                model,
                T::DTYPE.0,
                rank,
                sizes.as_ptr(),
                &mut raw,
            ))?;
            ptr::write_bytes(sys::tiercel_tensor_data(raw).cast::<T>(), 0, length);
            Ok(Self { tensor: Tensor::from_raw(raw), length, element: PhantomData })
        }
    }

    fn first(&self) -> *mut T {
        // SAFETY: The tensor is alive.
        unsafe { sys::tiercel_tensor_data(&*self.tensor).cast() }
    }
}

impl<T: Number> Deref for Pinned<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: The elements are aligned and initialised, and nothing else refers to them.
        unsafe { slice::from_raw_parts(self.first(), self.length) }
    }
}

impl<T: Number> DerefMut for Pinned<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: As for `deref`.
        unsafe { slice::from_raw_parts_mut(self.first(), self.length) }
    }
}
