//! Runs `.tier` models.
//!
//! ```no_run
//! # fn main() -> tiercel::Result<()> {
//! # let pixels = [0.0f32; 64];
//! let model = tiercel::Model::load("digits.tier", &Default::default())?;
//! let mut session = model.session()?;
//! let input = tiercel::Tensor::borrowed(&pixels, &[1, 1, 8, 8])?;
//! let outputs = session.run(&[("input", &input)])?;
//! let logits: &[f32] = outputs[0].data()?;
//! # Ok(()) }
//! ```
//!
//! Lifetimes keep borrowed memory from outliving its owner, and a [`Session`] from running twice at
//! once.

mod element;
#[cfg(feature = "text")]
mod encoder;
mod error;
#[cfg(feature = "text")]
mod generator;
mod model;
mod pinned;
mod session;
mod sys;
mod tensor;
#[cfg(feature = "text")]
mod text_sys;
#[cfg(feature = "text")]
mod tokenizer;
mod value;

#[cfg(doctest)]
mod misuse;

pub use element::{DType, Element, Number};
#[cfg(feature = "text")]
pub use encoder::{Embedder, EncoderOptions, Reranker};
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "text")]
pub use generator::{
    FinishReason, GenerateOptions, Generator, GeneratorOptions, Prompt, Reply, Stream, TokenScore,
};
pub use model::{Dim, Model, Options, ValueInfo};
pub use pinned::Pinned;
pub use session::{Canceller, Session};
pub use tensor::{Buffer, Tensor};
#[cfg(feature = "text")]
pub use tokenizer::{ChatEnd, Detokenizer, EncodeOptions, Tokenizer};
pub use value::{Kind, Value};

/// The runtime's version, as "major.minor.patch".
pub fn version() -> String {
    // SAFETY: The string is static.
    unsafe { sys::string(sys::tiercel_version()) }
}
