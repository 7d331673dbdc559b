//! The part of tiercel_generator.h that this crate uses. That header has the contracts.

use std::ffi::{c_char, c_void};

use crate::TokenScore;
use crate::sys::{Fallible, Names, Opaque};

#[repr(C)]
pub struct Text {
    pub data: *const c_char,
    pub size: usize,
}

#[repr(C)]
pub struct Message {
    pub role: *const c_char,
    pub content: Text,
    pub fields: *const c_void,
    pub field_count: usize,
}

#[repr(C)]
pub struct Chat {
    pub struct_size: usize,
    pub messages: *const Message,
    pub message_count: usize,
    pub variables: *const c_void,
    pub variable_count: usize,
    pub omit_generation_prompt: i64,
    pub chat_template: *const c_char,
    pub continue_final_message: i64,
}

#[repr(C)]
pub struct GeneratorOptions {
    pub struct_size: usize,
    pub cache_tokens: usize,
    pub step_tokens: i32,
    pub max_running: i32,
    pub no_drafts: i64,
}

#[repr(C)]
pub struct GenerateOptions {
    pub struct_size: usize,
    pub max_tokens: *const i32,
    pub repetition_penalty: *const f32,
    pub presence_penalty: f32,
    pub frequency_penalty: f32,
    pub logit_bias: *const TokenScore,
    pub logit_bias_count: usize,
    pub mask: *const c_void,
    pub mask_context: *mut c_void,
    pub temperature: *const f32,
    pub top_k: *const i32,
    pub top_p: *const f32,
    pub min_p: *const f32,
    pub seed: *const u64,
    pub stop: Names,
    pub stop_count: usize,
    pub ignore_eos: i32,
    pub logprobs: i32,
    pub top_logprobs: i32,
    pub prompt_logprobs: i32,
    pub on_progress: *const c_void,
    pub progress_context: *mut c_void,
}

#[repr(C)]
pub struct Reply {
    pub text: *const c_char,
    pub text_size: usize,
    pub tokens: *const i32,
    pub token_count: usize,
    pub logprobs: *const f32,
    pub top_logprobs: *const TokenScore,
    pub top_logprob_count: usize,
    pub prompt_logprobs: *const f32,
    pub prompt_logprob_count: usize,
    pub prompt_tokens: usize,
    pub cached_tokens: usize,
    pub finish_reason: i32,
}

unsafe extern "C" {
    pub fn tiercel_generator_create(
        model: *const Opaque,
        options: &GeneratorOptions,
        out: &mut *mut Opaque,
    ) -> Fallible;
    pub fn tiercel_generator_free(generator: *mut Opaque);
    pub fn tiercel_generator_context_length(generator: *const Opaque) -> usize;
    pub fn tiercel_generator_start_text(
        generator: *mut Opaque,
        text: *const c_char,
        size: usize,
        options: &GenerateOptions,
        out: &mut *mut Opaque,
    ) -> Fallible;
    pub fn tiercel_generator_start_chat(
        generator: *mut Opaque,
        chat: &Chat,
        options: &GenerateOptions,
        out: &mut *mut Opaque,
    ) -> Fallible;
    pub fn tiercel_generator_start_tokens(
        generator: *mut Opaque,
        tokens: *const i32,
        count: usize,
        options: &GenerateOptions,
        out: &mut *mut Opaque,
    ) -> Fallible;
    pub fn tiercel_generation_next(
        generation: *mut Opaque,
        seconds: f64,
        out: &mut *const Reply,
    ) -> Fallible;
    pub fn tiercel_generation_finish(
        generation: *mut Opaque,
        seconds: f64,
        out: &mut *const Reply,
    ) -> Fallible;
    pub fn tiercel_generation_free(generation: *mut Opaque);
}
