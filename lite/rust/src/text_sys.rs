//! The part of tiercel_text.h and tiercel_generator.h that this crate uses. They have the contracts.

use std::ffi::{c_char, c_int, c_void};

use crate::TokenScore;
use crate::sys::{self, Fallible, Names, Opaque};

#[repr(C)]
pub struct Text {
    pub data: *const c_char,
    pub size: usize,
}

impl Text {
    pub fn of(text: &str) -> Self {
        Self { data: text.as_ptr().cast(), size: text.len() }
    }

    /// Its bytes must be alive.
    pub unsafe fn copied(&self) -> String {
        // SAFETY: The caller's promise.
        String::from_utf8_lossy(unsafe { sys::slice(self.data.cast(), self.size) }).into_owned()
    }
}

#[repr(C)]
pub struct EncodeOptions<'a> {
    pub struct_size: usize,
    pub omit_special_tokens: i32,
    pub plain_text: i32,
    pub max_tokens: usize,
    pub pair: Option<&'a Text>,
}

#[repr(C)]
pub struct EncoderOptions {
    pub struct_size: usize,
    pub max_tokens: usize,
    pub batch_tokens: usize,
}

type TakeText = unsafe extern "C" fn(*mut c_void, Text);
type TakeTokens = unsafe extern "C" fn(*mut c_void, *const i32, *const i32, usize);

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
    pub fn tiercel_tokenizer_create(model: *const Opaque, out: &mut *mut Opaque) -> Fallible;
    pub fn tiercel_tokenizer_free(tokenizer: *mut Opaque);
    pub fn tiercel_tokenizer_size(tokenizer: *const Opaque) -> i32;
    pub fn tiercel_tokenizer_find(tokenizer: *const Opaque, token: Text) -> i32;
    pub fn tiercel_tokenizer_token(tokenizer: *const Opaque, id: i32) -> Text;
    pub fn tiercel_tokenizer_encode(
        tokenizer: *const Opaque,
        text: Text,
        options: &EncodeOptions,
        take: TakeTokens,
        context: *mut c_void,
    ) -> Fallible;
    pub fn tiercel_tokenizer_decode(
        tokenizer: *const Opaque,
        ids: *const i32,
        count: usize,
        keep_special_tokens: c_int,
        take: TakeText,
        context: *mut c_void,
    ) -> Fallible;
    pub fn tiercel_tokenizer_render_chat(
        tokenizer: *const Opaque,
        chat: &Chat,
        take: TakeText,
        context: *mut c_void,
    ) -> Fallible;
    pub fn tiercel_tokenizer_encode_chat(
        tokenizer: *const Opaque,
        chat: &Chat,
        take: TakeTokens,
        context: *mut c_void,
    ) -> Fallible;
    pub fn tiercel_decode_stream_create(
        tokenizer: *const Opaque,
        keep_special_tokens: c_int,
        out: &mut *mut Opaque,
    ) -> Fallible;
    pub fn tiercel_decode_stream_free(stream: *mut Opaque);
    pub fn tiercel_decode_stream_push(stream: *mut Opaque, id: i32, piece: &mut Text) -> Fallible;
    pub fn tiercel_decode_stream_finish(stream: *mut Opaque, piece: &mut Text) -> Fallible;

    pub fn tiercel_embedder_create(
        model: *const Opaque,
        options: &EncoderOptions,
        out: &mut *mut Opaque,
    ) -> Fallible;
    pub fn tiercel_embedder_free(embedder: *mut Opaque);
    pub fn tiercel_embedder_dimensions(embedder: *const Opaque) -> usize;
    pub fn tiercel_embedder_embed(
        embedder: *mut Opaque,
        texts: *const Text,
        count: usize,
        prompt_name: *const c_char,
        vectors: *mut f32,
        token_counts: *mut usize,
    ) -> Fallible;
    pub fn tiercel_reranker_create(
        model: *const Opaque,
        options: &EncoderOptions,
        out: &mut *mut Opaque,
    ) -> Fallible;
    pub fn tiercel_reranker_free(reranker: *mut Opaque);
    pub fn tiercel_reranker_score(
        reranker: *mut Opaque,
        queries: *const Text,
        passages: *const Text,
        count: usize,
        scores: *mut f32,
        token_counts: *mut usize,
    ) -> Fallible;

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
