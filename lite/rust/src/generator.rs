//! Text generation, under the feature `text`.

use std::ffi::c_char;
use std::marker::PhantomData;
use std::ptr::{null, null_mut};

use crate::error::{c_string, check};
use crate::tokenizer::with_chat;
use crate::{ChatEnd, Model, Result, sys, text_sys};

/// The limits of a [`Generator`]. Zero is each one's default. Write `..Default::default()`.
#[derive(Clone, Debug, Default)]
pub struct GeneratorOptions {
    /// The tokens that the KV cache holds, for all requests together.
    pub cache_tokens: usize,
    /// The most tokens in one run of the model.
    pub step_tokens: u16,
    /// The most requests in one run; others wait.
    pub max_running: u16,
    /// Stops it from trying, several tokens at a time, whether the text repeats itself.
    pub no_drafts: bool,
}

/// What to answer or continue.
#[derive(Clone, Copy, Debug)]
pub enum Prompt<'a> {
    /// Is continued, with no template.
    Text(&'a str),
    /// Each message's role and content. They go through the model's template.
    Chat(&'a [(&'a str, &'a str)]),
    /// Are continued.
    Tokens(&'a [i32]),
}

/// How to write one reply. `None` is as the model sets it. Write `..Default::default()`.
#[derive(Clone, Debug, Default)]
pub struct GenerateOptions<'a> {
    /// The reply's limit. In any case it ends where the context does.
    pub max_tokens: Option<i32>,
    /// 0 always takes the likeliest token.
    pub temperature: Option<f32>,
    /// Keeps so many of the likeliest tokens; 0 keeps all.
    pub top_k: Option<i32>,
    /// Keeps the fewest that together have this probability.
    pub top_p: Option<f32>,
    /// Keeps those that have at least this fraction of the likeliest one's.
    pub min_p: Option<f32>,
    /// Divides the logits of the tokens of the prompt and the reply.
    pub repetition_penalty: Option<f32>,
    /// Is taken off the logit of each token that is in the reply.
    pub presence_penalty: f32,
    /// Likewise, for each time that it is.
    pub frequency_penalty: f32,
    /// Is added to the logits of these tokens.
    pub logit_bias: &'a [TokenScore],
    /// Makes the draws repeatable.
    pub seed: Option<u64>,
    /// The reply ends before the first of these.
    pub stop: &'a [&'a str],
    /// Goes on after the model's end-of-sequence tokens.
    pub ignore_eos: bool,
    /// Gives each token's log-probability, and so many of the likeliest tokens.
    pub logprobs: Option<u8>,
    /// Gives those of the prompt's tokens.
    pub prompt_logprobs: bool,
    /// Whether a chat gets a new message, or its last one goes on.
    pub chat_end: ChatEnd,
}

/// A token with a bias or a log-probability.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TokenScore {
    /// Its id.
    pub token: i32,
    /// The number.
    pub score: f32,
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FinishReason {
    /// An end-of-sequence token, or a stop string.
    Stop,
    /// `max_tokens`, or the end of the context.
    Length,
}

/// A reply, or a part of one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// It has no special token and no stop string.
    pub text: String,
    /// They include the one that ended the reply.
    pub tokens: Vec<i32>,
    /// One for each token, if asked for.
    pub logprobs: Vec<f32>,
    /// For each token, the likeliest ones, if any were asked for.
    pub top_logprobs: Vec<Vec<TokenScore>>,
    /// Over all parts, one for each token of the prompt but its first, if asked for.
    pub prompt_logprobs: Vec<f32>,
    /// The prompt's length, with its template.
    pub prompt_tokens: usize,
    /// Those of them that did not have to be computed.
    pub cached_tokens: usize,
    /// Only the last part has one.
    pub finish_reason: Option<FinishReason>,
}

impl Reply {
    /// Copies what the library has just given.
    unsafe fn from_raw(raw: *const text_sys::Reply) -> Self {
        // SAFETY: The caller's promise. The arrays have the lengths that the reply gives.
        unsafe {
            let raw = &*raw;
            let scored = if raw.logprobs.is_null() { 0 } else { raw.token_count };
            let likeliest = sys::slice(raw.top_logprobs, scored * raw.top_logprob_count);
            let text = text_sys::Text { data: raw.text, size: raw.text_size };
            Self {
                text: text.copied(),
                tokens: sys::slice(raw.tokens, raw.token_count).to_vec(),
                logprobs: sys::slice(raw.logprobs, scored).to_vec(),
                top_logprobs: likeliest
                    .chunks(raw.top_logprob_count.max(1))
                    .map(Vec::from)
                    .collect(),
                prompt_logprobs: sys::slice(raw.prompt_logprobs, raw.prompt_logprob_count).to_vec(),
                prompt_tokens: raw.prompt_tokens,
                cached_tokens: raw.cached_tokens,
                finish_reason: match raw.finish_reason {
                    0 => None,
                    1 => Some(FinishReason::Stop),
                    _ => Some(FinishReason::Length),
                },
            }
        }
    }
}

/// A language model. Any number of threads may call it, and it batches their requests.
#[derive(Debug)]
pub struct Generator {
    raw: *mut sys::Opaque,
}

// SAFETY: A generator belongs to no thread.
unsafe impl Send for Generator {}
// SAFETY: The library locks what its calls share.
unsafe impl Sync for Generator {}

fn address<T>(value: &Option<T>) -> *const T {
    value.as_ref().map_or(null(), std::ptr::from_ref)
}

impl Generator {
    /// Keeps the model alive. That cannot be a borrowed one, since a request that was forgotten
    /// would go on reading it.
    pub fn new(model: &Model<'static>, options: &GeneratorOptions) -> Result<Self> {
        let options = text_sys::GeneratorOptions {
            struct_size: size_of::<text_sys::GeneratorOptions>(),
            cache_tokens: options.cache_tokens,
            step_tokens: options.step_tokens.into(),
            max_running: options.max_running.into(),
            no_drafts: options.no_drafts.into(),
        };
        let mut raw = null_mut();
        // SAFETY: The model is alive.
        unsafe { check(text_sys::tiercel_generator_create(model.raw, &options, &mut raw))? };
        Ok(Self { raw })
    }

    /// The most tokens of a prompt and its reply together.
    pub fn context_length(&self) -> usize {
        // SAFETY: The generator is alive.
        unsafe { text_sys::tiercel_generator_context_length(self.raw) }
    }

    /// Waits for the whole reply.
    pub fn generate(&self, prompt: Prompt, options: &GenerateOptions) -> Result<Reply> {
        self.stream(prompt, options)?.read(text_sys::tiercel_generation_finish)
    }

    /// Queues the request, and returns at once.
    pub fn stream(&self, prompt: Prompt, options: &GenerateOptions) -> Result<Stream<'_>> {
        let stops = options.stop.iter().map(c_string).collect::<Result<Vec<_>>>()?;
        let stop: Vec<*const c_char> = stops.iter().map(|stop| stop.as_ptr()).collect();
        let given = text_sys::GenerateOptions {
            struct_size: size_of::<text_sys::GenerateOptions>(),
            max_tokens: address(&options.max_tokens),
            repetition_penalty: address(&options.repetition_penalty),
            presence_penalty: options.presence_penalty,
            frequency_penalty: options.frequency_penalty,
            logit_bias: options.logit_bias.as_ptr(),
            logit_bias_count: options.logit_bias.len(),
            temperature: address(&options.temperature),
            top_k: address(&options.top_k),
            top_p: address(&options.top_p),
            min_p: address(&options.min_p),
            seed: address(&options.seed),
            stop: stop.as_ptr(),
            stop_count: stop.len(),
            ignore_eos: options.ignore_eos.into(),
            logprobs: options.logprobs.is_some().into(),
            top_logprobs: options.logprobs.unwrap_or(0).into(),
            prompt_logprobs: options.prompt_logprobs.into(),
            // SAFETY: Zero is each member's default.
            ..unsafe { std::mem::zeroed() }
        };
        let mut raw = null_mut();
        // SAFETY: The generator is alive, and the library copies all that it is given.
        unsafe {
            check(match prompt {
                Prompt::Text(text) => {
                    let (data, size) = (text.as_ptr().cast(), text.len());
                    text_sys::tiercel_generator_start_text(self.raw, data, size, &given, &mut raw)
                }
                Prompt::Tokens(ids) => {
                    let (data, count) = (ids.as_ptr(), ids.len());
                    text_sys::tiercel_generator_start_tokens(
                        self.raw, data, count, &given, &mut raw,
                    )
                }
                Prompt::Chat(messages) => with_chat(messages, options.chat_end, |chat| {
                    Ok(text_sys::tiercel_generator_start_chat(self.raw, chat, &given, &mut raw))
                })?,
            })?;
        }
        Ok(Stream { raw, has_ended: false, generator: PhantomData })
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        // SAFETY: It is ours.
        unsafe { text_sys::tiercel_generator_free(self.raw) }
    }
}

/// The parts of a reply, as they come. Dropping it cancels the request.
#[derive(Debug)]
pub struct Stream<'a> {
    raw: *mut sys::Opaque,
    has_ended: bool,
    generator: PhantomData<&'a Generator>,
}

// SAFETY: One thread at a time may read it, whichever that is.
unsafe impl Send for Stream<'_> {}

type Wait =
    unsafe extern "C" fn(*mut sys::Opaque, f64, &mut *const text_sys::Reply) -> sys::Fallible;

impl Stream<'_> {
    fn read(&mut self, wait: Wait) -> Result<Reply> {
        let mut part = null();
        // SAFETY: The request is alive, and the part is copied before the next call.
        unsafe {
            check(wait(self.raw, -1.0, &mut part))?;
            Ok(Reply::from_raw(part))
        }
    }
}

impl Iterator for Stream<'_> {
    type Item = Result<Reply>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        let part = self.read(text_sys::tiercel_generation_next);
        self.has_ended = !part.as_ref().is_ok_and(|part| part.finish_reason.is_none());
        Some(part)
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        // SAFETY: It is ours.
        unsafe { text_sys::tiercel_generation_free(self.raw) }
    }
}
