use std::fmt;

use crate::sys;

/// An element type, by its number in ONNX. Those that Rust has are each an [`Element::DTYPE`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DType(pub i32);

impl DType {
    /// UTF-8 text.
    pub const STRING: Self = Self(8);
    /// IEEE half precision.
    pub const FLOAT16: Self = Self(10);
    /// The upper half of an `f32`.
    pub const BFLOAT16: Self = Self(16);

    /// Bytes in an element, or 0 if the number names no type.
    pub fn size(self) -> usize {
        sys::tiercel_dtype_size(self.0)
    }
}

impl fmt::Debug for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: The string is static.
        formatter.write_str(&unsafe { sys::string(sys::tiercel_dtype_name(self.0)) })
    }
}

mod private {
    pub trait Sealed {}
}

/// A Rust type that a tensor can hold.
pub trait Element: Copy + Send + Sync + private::Sealed {
    /// The same type to the runtime.
    const DTYPE: DType;
}

/// An [`Element`] for which any bits are valid, so that the runtime may write it in place.
pub trait Number: Element {}

macro_rules! elements {
    ($($rust:ty = $number:literal $(: $also:ident)?),*) => {$(
        impl private::Sealed for $rust {}
        impl Element for $rust {
            const DTYPE: DType = DType($number);
        }
        $(impl $also for $rust {})?
    )*};
}

elements!(
    f32 = 1: Number, u8 = 2: Number, i8 = 3: Number, u16 = 4: Number, i16 = 5: Number,
    i32 = 6: Number, i64 = 7: Number, bool = 9, f64 = 11: Number, u32 = 12: Number, u64 = 13: Number
);
