//! What must not compile. Error codes are compared only under RUSTC_BOOTSTRAP=1 or on nightly.
//!
//! A tensor outlives its data:
//! ```compile_fail,E0597
//! # use tiercel::*; fn misuse(session: &mut Session) -> Result<()> {
//! let tensor;
//! {
//!     let data = vec![0.0f32];
//!     tensor = Tensor::borrowed(&data, &[1])?;
//! }
//! # Ok(()) }
//! ```
//!
//! A tensor's data changes under it:
//! ```compile_fail,E0502
//! # use tiercel::*; fn misuse(session: &mut Session) -> Result<()> {
//! let mut data = vec![0.0f32];
//! let tensor = Tensor::borrowed(&data, &[1])?;
//! data.clear();
//! # Ok(()) }
//! ```
//!
//! A container outlives an item's data:
//! ```compile_fail,E0505
//! # use tiercel::*; fn misuse(session: &mut Session) -> Result<()> {
//! let data = vec![0.0f32];
//! let list = Tensor::container(Kind::Sequence, vec![Tensor::borrowed(&data, &[1])?])?;
//! drop(data);
//! # Ok(()) }
//! ```
//!
//! A session outlives its model's bytes:
//! ```compile_fail,E0505
//! # use tiercel::*; fn misuse(session: &mut Session) -> Result<()> {
//! let bytes = vec![0];
//! let session = Model::from_bytes(&bytes, &Options::default())?.session()?;
//! drop(bytes);
//! # Ok(()) }
//! ```
//!
//! Elements outlive their tensor:
//! ```compile_fail,E0505
//! # use tiercel::*; fn misuse(session: &mut Session) -> Result<()> {
//! let outputs = session.run(&[])?;
//! let elements: &[f32] = outputs[0].data()?;
//! drop(outputs);
//! let first = elements[0];
//! # Ok(()) }
//! ```
//!
//! An output is written over an input:
//! ```compile_fail,E0502
//! # use tiercel::*; fn misuse(session: &mut Session) -> Result<()> {
//! let mut data = [0.0f32];
//! let input = Tensor::borrowed(&data, &[1])?;
//! session.run_into(&[("x", &input)], &mut [("y", Buffer::new(&mut data, &[1])?)])?;
//! # Ok(()) }
//! ```
//!
//! A buffer is read while it is written:
//! ```compile_fail,E0502
//! # use tiercel::*; fn misuse(session: &mut Session) -> Result<()> {
//! let mut data = [0.0f32];
//! let mut outputs = [("y", Buffer::new(&mut data, &[1])?)];
//! session.run_into(&[("x", &outputs[0].1)], &mut outputs)?;
//! # Ok(()) }
//! ```
//!
//! Two threads run one session:
//! ```compile_fail,E0499
//! # use tiercel::*; fn misuse(session: &mut Session) -> Result<()> {
//! std::thread::scope(|scope| {
//!     scope.spawn(|| session.run(&[]).is_ok());
//!     scope.spawn(|| session.run(&[]).is_ok());
//! });
//! # Ok(()) }
//! ```
