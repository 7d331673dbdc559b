//! Text to tokens and back, under the feature `text`.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};

use crate::error::{c_string, check};
use crate::text_sys::{self, Text};
use crate::{Model, Result, sys};

/// How to encode a text. Write `..Default::default()`.
#[derive(Clone, Debug, Default)]
pub struct EncodeOptions<'a> {
    /// Leaves out the tokens, such as `[CLS]`, that the tokenizer puts around a text.
    pub omit_special_tokens: bool,
    /// Keeps text that spells a special token from becoming it.
    pub plain_text: bool,
    /// Drops tokens from the end until so many are left. 0 is no limit.
    pub max_tokens: usize,
    /// A second text.
    pub pair: Option<&'a str>,
}

/// Where the text of a chat ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChatEnd {
    /// With the opening of the assistant's reply.
    #[default]
    GenerationPrompt,
    /// After its last message.
    AfterFinalMessage,
    /// Inside its last message, for the model to go on with.
    ContinueFinalMessage,
}

/// Lends `call` the C form of messages, each of which is a role and a content.
pub(crate) fn with_chat<T>(
    messages: &[(&str, &str)],
    end: ChatEnd,
    call: impl FnOnce(&text_sys::Chat) -> Result<T>,
) -> Result<T> {
    let roles = messages.iter().map(|message| c_string(message.0)).collect::<Result<Vec<_>>>()?;
    let messages: Vec<_> = std::iter::zip(messages, &roles)
        .map(|(message, role)| text_sys::Message {
            role: role.as_ptr(),
            content: Text::of(message.1),
            fields: null(),
            field_count: 0,
        })
        .collect();
    call(&text_sys::Chat {
        struct_size: size_of::<text_sys::Chat>(),
        messages: messages.as_ptr(),
        message_count: messages.len(),
        variables: null(),
        variable_count: 0,
        omit_generation_prompt: (end != ChatEnd::GenerationPrompt).into(),
        chat_template: null(),
        continue_final_message: (end == ChatEnd::ContinueFinalMessage).into(),
    })
}

unsafe extern "C" fn take_text(to: *mut c_void, text: Text) {
    // SAFETY: `to` is the String of `filled`, and the text is valid during the call.
    unsafe { *to.cast::<String>() = text.copied() }
}

unsafe extern "C" fn take_ids(to: *mut c_void, ids: *const i32, _: *const i32, count: usize) {
    // SAFETY: `to` is the Vec of `filled`, and the ids are valid during the call.
    unsafe { *to.cast::<Vec<i32>>() = sys::slice(ids, count).to_vec() }
}

/// Gives `call` the address of a value to fill. That must return what a fallible C function does.
unsafe fn filled<T: Default>(call: impl FnOnce(*mut c_void) -> sys::Fallible) -> Result<T> {
    let mut value = T::default();
    // SAFETY: The caller's promise.
    unsafe { check(call((&raw mut value).cast()))? };
    Ok(value)
}

/// A model's tokenizer and chat template. Any number of threads may call it.
#[derive(Debug)]
pub struct Tokenizer {
    raw: *mut sys::Opaque,
}

// SAFETY: A tokenizer belongs to no thread.
unsafe impl Send for Tokenizer {}
// SAFETY: Its calls share nothing that is not atomic.
unsafe impl Sync for Tokenizer {}

impl Tokenizer {
    /// It does not need the model afterwards.
    pub fn new(model: &Model) -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: The model is alive.
        unsafe { check(text_sys::tiercel_tokenizer_create(model.raw, &mut raw))? };
        Ok(Self { raw })
    }

    /// One more than the largest id.
    pub fn vocabulary_size(&self) -> usize {
        // SAFETY: The tokenizer is alive.
        unsafe { text_sys::tiercel_tokenizer_size(self.raw) as usize }
    }

    /// Of a token as the vocabulary spells it.
    pub fn token_to_id(&self, token: &str) -> Option<i32> {
        // SAFETY: The tokenizer is alive.
        let id = unsafe { text_sys::tiercel_tokenizer_find(self.raw, Text::of(token)) };
        (id >= 0).then_some(id)
    }

    /// The reverse.
    pub fn id_to_token(&self, id: i32) -> Option<String> {
        // SAFETY: The tokenizer is alive, and so is its text.
        let token = unsafe { text_sys::tiercel_tokenizer_token(self.raw, id).copied() };
        (!token.is_empty()).then_some(token)
    }

    /// Gives the ids that Hugging Face's `tokenizers` does.
    pub fn encode(&self, text: &str, options: &EncodeOptions) -> Result<Vec<i32>> {
        let pair = options.pair.map(Text::of);
        let given = text_sys::EncodeOptions {
            struct_size: size_of::<text_sys::EncodeOptions>(),
            omit_special_tokens: options.omit_special_tokens.into(),
            plain_text: options.plain_text.into(),
            max_tokens: options.max_tokens,
            pair: pair.as_ref(),
        };
        let text = Text::of(text);
        // SAFETY: All of it is alive, and `take_ids` fills a Vec.
        unsafe {
            filled(|to| text_sys::tiercel_tokenizer_encode(self.raw, text, &given, take_ids, to))
        }
    }

    /// Of each message's role and content. No text in them can become a special token.
    pub fn encode_chat(&self, messages: &[(&str, &str)], end: ChatEnd) -> Result<Vec<i32>> {
        // SAFETY: All of it is alive, and `take_ids` fills a Vec.
        with_chat(messages, end, |chat| unsafe {
            filled(|to| text_sys::tiercel_tokenizer_encode_chat(self.raw, chat, take_ids, to))
        })
    }

    /// The same as text, for reading. Encoding that could turn a message into special tokens.
    pub fn render_chat(&self, messages: &[(&str, &str)], end: ChatEnd) -> Result<String> {
        // SAFETY: All of it is alive, and `take_text` fills a String.
        with_chat(messages, end, |chat| unsafe {
            filled(|to| text_sys::tiercel_tokenizer_render_chat(self.raw, chat, take_text, to))
        })
    }

    /// Ids that the vocabulary lacks give no text, and broken characters give U+FFFD.
    pub fn decode(&self, ids: &[i32], keep_special_tokens: bool) -> Result<String> {
        let (data, count, keep) = (ids.as_ptr(), ids.len(), c_int::from(keep_special_tokens));
        // SAFETY: All of it is alive, and `take_text` fills a String.
        unsafe {
            filled(|to| {
                text_sys::tiercel_tokenizer_decode(self.raw, data, count, keep, take_text, to)
            })
        }
    }

    /// A decoder for tokens that come one at a time.
    pub fn detokenizer(&self, keep_special_tokens: bool) -> Result<Detokenizer<'_>> {
        let (mut raw, keep) = (null_mut(), keep_special_tokens.into());
        // SAFETY: The tokenizer outlives the stream.
        unsafe { check(text_sys::tiercel_decode_stream_create(self.raw, keep, &mut raw))? };
        Ok(Detokenizer { raw, tokenizer: PhantomData })
    }
}

impl Drop for Tokenizer {
    fn drop(&mut self) {
        // SAFETY: It is ours.
        unsafe { text_sys::tiercel_tokenizer_free(self.raw) }
    }
}

/// Its pieces are whole characters, and join to what [`Tokenizer::decode`] gives.
#[derive(Debug)]
pub struct Detokenizer<'a> {
    raw: *mut sys::Opaque,
    tokenizer: PhantomData<&'a Tokenizer>,
}

// SAFETY: One thread at a time may use it, whichever that is.
unsafe impl Send for Detokenizer<'_> {}

impl Detokenizer<'_> {
    /// The piece may be empty.
    pub fn push(&mut self, id: i32) -> Result<String> {
        let mut piece = Text::of("");
        // SAFETY: The stream is alive, and the piece is copied before the next call.
        unsafe {
            check(text_sys::tiercel_decode_stream_push(self.raw, id, &mut piece))?;
            Ok(piece.copied())
        }
    }

    /// Gives what was held back, and starts a new text.
    pub fn finish(&mut self) -> Result<String> {
        let mut piece = Text::of("");
        // SAFETY: As in `push`.
        unsafe {
            check(text_sys::tiercel_decode_stream_finish(self.raw, &mut piece))?;
            Ok(piece.copied())
        }
    }
}

impl Drop for Detokenizer<'_> {
    fn drop(&mut self) {
        // SAFETY: It is ours.
        unsafe { text_sys::tiercel_decode_stream_free(self.raw) }
    }
}
