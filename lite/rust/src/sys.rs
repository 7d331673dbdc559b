//! The part of tiercel.h that this crate uses. That header has the contracts.

use std::ffi::{CStr, c_char, c_int, c_void};

use crate::Value;

/// The target of a pointer to an object of the library.
#[repr(C)]
pub struct Opaque([u8; 0]);

pub type Fallible = *mut Opaque;
pub type Names = *const *const c_char;

#[repr(C)]
pub struct ModelOptions {
    pub struct_size: usize,
    pub device: *const c_char,
    pub precision: *const c_char,
    pub threads: i32,
    pub verify_weights: i32,
    pub allocator: *const c_void,
    pub host_memory_limit: usize,
    pub device_memory_limit: usize,
    pub thread_pool: *const c_void,
    pub log: *const c_void,
    pub log_context: *mut c_void,
    pub operators: *const c_void,
    pub operator_count: usize,
    pub copy_file: i64,
    pub disabled_kernels: *const c_void,
    pub disabled_kernel_count: usize,
    pub observe: *const c_void,
    pub observe_context: *mut c_void,
    pub map_file: i64,
}

#[repr(C)]
pub struct ValueInfo {
    pub name: *const c_char,
    pub dtype: i32,
    pub rank: i32,
    pub shape: *const i64,
    pub dim_names: Names,
    pub usual_shape: *const i64,
    pub containers: *const i32,
    pub container_count: i32,
    pub key_type: i32,
    pub may_be_left_out: i32,
}

unsafe extern "C" {
    pub safe fn tiercel_version() -> *const c_char;
    pub safe fn tiercel_dtype_size(dtype: i32) -> usize;
    pub safe fn tiercel_dtype_name(dtype: i32) -> *const c_char;

    pub fn tiercel_error_code(error: *const Opaque) -> i32;
    pub fn tiercel_error_message(error: *const Opaque) -> *const c_char;
    pub fn tiercel_error_free(error: *mut Opaque);

    pub fn tiercel_model_load(
        path: *const c_char,
        options: &ModelOptions,
        out: &mut *mut Opaque,
    ) -> Fallible;
    pub fn tiercel_model_load_descriptor(
        descriptor: c_int,
        offset: u64,
        size: u64,
        options: &ModelOptions,
        out: &mut *mut Opaque,
    ) -> Fallible;
    pub fn tiercel_model_load_memory(
        data: *const u8,
        size: usize,
        release: *const c_void,
        release_context: *const c_void,
        options: &ModelOptions,
        out: &mut *mut Opaque,
    ) -> Fallible;
    pub fn tiercel_model_free(model: *mut Opaque);
    pub fn tiercel_model_device(model: *const Opaque) -> *const c_char;
    pub fn tiercel_model_input_count(model: *const Opaque) -> usize;
    pub fn tiercel_model_output_count(model: *const Opaque) -> usize;
    pub fn tiercel_model_input(model: *const Opaque, index: usize) -> *const ValueInfo;
    pub fn tiercel_model_output(model: *const Opaque, index: usize) -> *const ValueInfo;
    pub fn tiercel_model_metadata_count(model: *const Opaque) -> usize;
    pub fn tiercel_model_metadata_key(model: *const Opaque, index: usize) -> *const c_char;
    pub fn tiercel_model_metadata_value(model: *const Opaque, index: usize) -> *const c_char;

    pub fn tiercel_tensor_wrap(
        data: *mut c_void,
        dtype: i32,
        rank: i32,
        shape: *const i64,
        strides: *const i64,
        device: *const c_char,
        out: &mut *mut Value,
    ) -> Fallible;
    pub fn tiercel_tensor_create_pinned(
        model: *const Opaque,
        dtype: i32,
        rank: i32,
        shape: *const i64,
        out: &mut *mut Value,
    ) -> Fallible;
    pub fn tiercel_tensor_create_container(
        kind: i32,
        items: *const *const Value,
        count: usize,
        out: &mut *mut Value,
    ) -> Fallible;
    pub fn tiercel_tensor_free(tensor: *mut Value);
    pub fn tiercel_tensor_type(tensor: *const Value) -> i32;
    pub fn tiercel_tensor_rank(tensor: *const Value) -> i32;
    pub fn tiercel_tensor_shape(tensor: *const Value) -> *const i64;
    pub fn tiercel_tensor_element_count(tensor: *const Value) -> usize;
    pub fn tiercel_tensor_data(tensor: *const Value) -> *mut c_void;
    pub fn tiercel_tensor_kind(tensor: *const Value) -> i32;
    pub fn tiercel_tensor_item_count(tensor: *const Value) -> usize;
    pub fn tiercel_tensor_item(tensor: *const Value, index: usize) -> *const Value;

    pub fn tiercel_session_create(
        model: *const Opaque,
        options: *const c_void,
        out: &mut *mut Opaque,
    ) -> Fallible;
    pub fn tiercel_session_free(session: *mut Opaque);
    pub fn tiercel_session_run(
        session: *mut Opaque,
        input_names: Names,
        inputs: *const *const Value,
        input_count: usize,
        output_names: Names,
        outputs: *mut *mut Value,
        output_count: usize,
    ) -> Fallible;
    pub fn tiercel_session_cancel(session: *mut Opaque);
    pub fn tiercel_session_set_timeout(session: *mut Opaque, seconds: f64) -> Fallible;
    pub fn tiercel_session_prepare(
        session: *mut Opaque,
        input_names: Names,
        ranks: *const i32,
        shapes: *const *const i64,
        input_count: usize,
        peak_bytes: &mut usize,
    ) -> Fallible;
    pub fn tiercel_session_release_memory(session: *mut Opaque) -> Fallible;
}

/// Copies a C string, which must be valid.
pub unsafe fn string(text: *const c_char) -> String {
    // SAFETY: The caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// As `slice::from_raw_parts`, but an empty slice may be at any address.
pub unsafe fn slice<'a, T>(data: *const T, count: usize) -> &'a [T] {
    // SAFETY: The caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data, count) } }
}
