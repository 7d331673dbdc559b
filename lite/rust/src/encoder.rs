//! Embeddings and reranking, under the feature `text`.

use std::ptr::{null, null_mut};

use crate::error::{c_string, check};
use crate::text_sys::{self, Text};
use crate::{Model, Result, sys};

/// Zero is each one's default. Write `..Default::default()`.
#[derive(Clone, Debug, Default)]
pub struct EncoderOptions {
    /// Where a text or a pair is cut, instead of at the model's own limit.
    pub max_tokens: usize,
    /// The most tokens in one run of the model, unless a text has more.
    pub batch_tokens: usize,
}

impl EncoderOptions {
    fn to_raw(&self) -> text_sys::EncoderOptions {
        text_sys::EncoderOptions {
            struct_size: size_of::<text_sys::EncoderOptions>(),
            max_tokens: self.max_tokens,
            batch_tokens: self.batch_tokens,
        }
    }
}

fn texts_of(texts: &[impl AsRef<str>]) -> Vec<Text> {
    texts.iter().map(|text| Text::of(text.as_ref())).collect()
}

/// Turns texts into vectors, with the model's own pooling. Threads that call it take turns.
#[derive(Debug)]
pub struct Embedder {
    raw: *mut sys::Opaque,
}

// SAFETY: An embedder belongs to no thread.
unsafe impl Send for Embedder {}
// SAFETY: The library locks what its calls share.
unsafe impl Sync for Embedder {}

impl Embedder {
    /// Keeps the model alive, which therefore cannot be a borrowed one.
    pub fn new(model: &Model<'static>, options: &EncoderOptions) -> Result<Self> {
        let (mut raw, options) = (null_mut(), options.to_raw());
        // SAFETY: The model is alive.
        unsafe { check(text_sys::tiercel_embedder_create(model.raw, &options, &mut raw))? };
        Ok(Self { raw })
    }

    /// The length of a vector.
    pub fn dimensions(&self) -> usize {
        // SAFETY: The embedder is alive.
        unsafe { text_sys::tiercel_embedder_dimensions(self.raw) }
    }

    /// A vector for each text. `prompt_name` picks one of the model's prompts, such as "query";
    /// `None` is its default, and "" is none.
    pub fn embed(
        &self,
        texts: &[impl AsRef<str>],
        prompt_name: Option<&str>,
    ) -> Result<Vec<Vec<f32>>> {
        let (texts, name) = (texts_of(texts), prompt_name.map(c_string).transpose()?);
        let mut vectors = vec![0.0; texts.len() * self.dimensions()];
        // SAFETY: All of it is alive, and there is room for each text's vector.
        unsafe {
            check(text_sys::tiercel_embedder_embed(
                self.raw,
                texts.as_ptr(),
                texts.len(),
                name.as_ref().map_or(null(), |name| name.as_ptr()),
                vectors.as_mut_ptr(),
                null_mut(),
            ))?;
        }
        Ok(vectors.chunks(self.dimensions().max(1)).map(Vec::from).collect())
    }
}

impl Drop for Embedder {
    fn drop(&mut self) {
        // SAFETY: It is ours.
        unsafe { text_sys::tiercel_embedder_free(self.raw) }
    }
}

/// Scores passages against a query. Threads that call it take turns.
#[derive(Debug)]
pub struct Reranker {
    raw: *mut sys::Opaque,
}

// SAFETY: A reranker belongs to no thread.
unsafe impl Send for Reranker {}
// SAFETY: The library locks what its calls share.
unsafe impl Sync for Reranker {}

impl Reranker {
    /// Keeps the model alive, which therefore cannot be a borrowed one.
    pub fn new(model: &Model<'static>, options: &EncoderOptions) -> Result<Self> {
        let (mut raw, options) = (null_mut(), options.to_raw());
        // SAFETY: The model is alive.
        unsafe { check(text_sys::tiercel_reranker_create(model.raw, &options, &mut raw))? };
        Ok(Self { raw })
    }

    /// A score for each passage. Higher is more relevant.
    pub fn score(&self, query: &str, passages: &[impl AsRef<str>]) -> Result<Vec<f32>> {
        let (queries, passages) = (texts_of(&vec![query; passages.len()]), texts_of(passages));
        let mut scores = vec![0.0; passages.len()];
        // SAFETY: All of it is alive, and the three arrays are equally long.
        unsafe {
            check(text_sys::tiercel_reranker_score(
                self.raw,
                queries.as_ptr(),
                passages.as_ptr(),
                passages.len(),
                scores.as_mut_ptr(),
                null_mut(),
            ))?;
        }
        Ok(scores)
    }
}

impl Drop for Reranker {
    fn drop(&mut self) {
        // SAFETY: It is ours.
        unsafe { text_sys::tiercel_reranker_free(self.raw) }
    }
}
