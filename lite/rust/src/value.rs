use std::ffi::{CStr, c_char};
use std::fmt;
use std::marker::{PhantomData, PhantomPinned};

use crate::{DType, Element, Error, Result, sys};

/// What a [`Value`] is. The containers have items rather than elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Elements of one type, with a shape.
    Tensor = 0,
    /// Any number of items.
    Sequence = 1,
    /// One item, or none.
    Optional = 2,
    /// Two tensors of rank 1: the keys, then the values.
    Map = 3,
}

impl Kind {
    pub(crate) fn from_code(code: i32) -> Self {
        [Self::Tensor, Self::Sequence, Self::Optional, Self::Map][code as usize]
    }
}

/// A dense, row-major tensor in host memory, or a container of them.
///
/// It is only ever seen by reference, as `str` is: a [`Tensor`](crate::Tensor) and a
/// [`Buffer`](crate::Buffer) dereference to it.
#[repr(C)]
pub struct Value([u8; 0], PhantomData<PhantomPinned>);

// In the calls below, `self` is a live tiercel_tensor that nothing writes while it is borrowed.
impl Value {
    /// A tensor, or which container.
    pub fn kind(&self) -> Kind {
        // SAFETY: See above.
        Kind::from_code(unsafe { sys::tiercel_tensor_kind(self) })
    }

    /// A tensor's element type.
    pub fn dtype(&self) -> DType {
        // SAFETY: See above.
        DType(unsafe { sys::tiercel_tensor_type(self) })
    }

    /// A tensor's dimensions.
    pub fn shape(&self) -> Vec<usize> {
        // SAFETY: See above.
        let sizes = unsafe {
            sys::slice(
                sys::tiercel_tensor_shape(self),
                sys::tiercel_tensor_rank(self).max(0) as usize,
            )
        };
        sizes.iter().map(|&size| size as usize).collect()
    }

    /// The elements, if they have this type.
    pub fn data<T: Element>(&self) -> Result<&[T]> {
        self.expect(T::DTYPE)?;
        // A damaged file could hold such a constant.
        if T::DTYPE == bool::DTYPE && self.bytes()?.iter().any(|&byte| byte > 1) {
            return Err(Error::invalid("expected booleans of 0 or 1; use `bytes`".into()));
        }
        // SAFETY: The elements are valid values of T.
        Ok(unsafe { self.elements(1) })
    }

    /// The bytes of numbers, for the types that Rust lacks.
    pub fn bytes(&self) -> Result<&[u8]> {
        self.expect(self.dtype())?;
        if self.dtype() == DType::STRING {
            return Err(Error::invalid("expected numbers, found strings".into()));
        }
        // SAFETY: Numbers have no padding.
        Ok(unsafe { self.elements(self.dtype().size()) })
    }

    /// The elements, if they are strings.
    pub fn strings(&self) -> Result<Vec<&str>> {
        self.expect(DType::STRING)?;
        // SAFETY: Each element points to a C string that lives as long as the tensor.
        let texts = unsafe { self.elements::<*const c_char>(1).iter().map(|&p| CStr::from_ptr(p)) };
        texts.map(|text| text.to_str().map_err(|error| Error::invalid(error.to_string()))).collect()
    }

    /// A container's items. A tensor has none.
    pub fn items(&self) -> impl ExactSizeIterator<Item = &Value> {
        // SAFETY: The container owns the items, and each index is in range.
        unsafe {
            (0..sys::tiercel_tensor_item_count(self)).map(|i| &*sys::tiercel_tensor_item(self, i))
        }
    }

    fn expect(&self, dtype: DType) -> Result<()> {
        match (self.kind(), self.dtype()) {
            (Kind::Tensor, found) if found == dtype => Ok(()),
            (Kind::Tensor, found) => {
                Err(Error::invalid(format!("expected {dtype:?}, found {found:?}")))
            }
            (kind, _) => Err(Error::invalid(format!("expected a tensor, found a {kind:?}"))),
        }
    }

    /// Each element must consist of `parts` valid values of T.
    unsafe fn elements<T>(&self, parts: usize) -> &[T] {
        // SAFETY: The caller's promise. The library aligns its data, and Rust aligns borrowed data.
        unsafe {
            sys::slice(
                sys::tiercel_tensor_data(self).cast(),
                parts * sys::tiercel_tensor_element_count(self),
            )
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            Kind::Tensor => write!(formatter, "{:?}{:?}", self.dtype(), self.shape()),
            kind => write!(formatter, "{kind:?}{:?}", self.items().collect::<Vec<_>>()),
        }
    }
}
