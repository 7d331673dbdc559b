use std::ffi::{CString, c_char};
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use crate::error::{c_string, check};
use crate::tensor::c_shape;
use crate::{Buffer, Result, Tensor, Value, sys};

#[derive(Debug)]
struct Handle<'a>(*mut sys::Opaque, PhantomData<&'a [u8]>);

// SAFETY: A session belongs to no thread.
unsafe impl Send for Handle<'_> {}
// SAFETY: Any thread may cancel. Every other call is made through `&mut Session`.
unsafe impl Sync for Handle<'_> {}

impl Drop for Handle<'_> {
    fn drop(&mut self) {
        // SAFETY: It is ours, and idle.
        unsafe { sys::tiercel_session_free(self.0) }
    }
}

/// An array of C strings.
struct Names {
    pointers: Vec<*const c_char>,
    _texts: Vec<CString>,
}

impl Names {
    fn new<'n>(names: impl Iterator<Item = &'n str>) -> Result<Self> {
        let texts: Vec<_> = names.map(c_string).collect::<Result<_>>()?;
        Ok(Self { pointers: texts.iter().map(|text| text.as_ptr()).collect(), _texts: texts })
    }
}

/// One caller's arena and plans. Threads that run at once each need their own.
#[derive(Debug)]
pub struct Session<'a> {
    handle: Arc<Handle<'a>>,
    output_count: usize,
}

impl<'a> Session<'a> {
    /// Takes over a new session of a model that borrows nothing for less than `'a`.
    pub(crate) unsafe fn from_raw(raw: *mut sys::Opaque, output_count: usize) -> Self {
        Self { handle: Arc::new(Handle(raw, PhantomData)), output_count }
    }

    /// Gives every output, in the model's order. They outlive later runs.
    pub fn run(&mut self, inputs: &[(&str, &Value)]) -> Result<Vec<Tensor<'a>>> {
        self.run_to_new(inputs, None)
    }

    /// Computes only these outputs, and gives them in this order.
    pub fn run_only(
        &mut self,
        inputs: &[(&str, &Value)],
        outputs: &[&str],
    ) -> Result<Vec<Tensor<'a>>> {
        self.run_to_new(inputs, Some(&Names::new(outputs.iter().copied())?))
    }

    /// Computes only these outputs, into the caller's memory.
    pub fn run_into(
        &mut self,
        inputs: &[(&str, &Value)],
        outputs: &mut [(&str, Buffer)],
    ) -> Result<()> {
        let names = Names::new(outputs.iter().map(|(name, _)| *name))?;
        let mut targets: Vec<_> =
            outputs.iter_mut().map(|(_, buffer)| buffer.as_output()).collect();
        // SAFETY: Each buffer is borrowed exclusively, so it overlaps nothing.
        unsafe { self.run_raw(inputs, Some(&names), &mut targets) }
    }

    fn run_to_new(
        &mut self,
        inputs: &[(&str, &Value)],
        names: Option<&Names>,
    ) -> Result<Vec<Tensor<'a>>> {
        let count = names.map_or(self.output_count, |names| names.pointers.len());
        let mut outputs = vec![ptr::null_mut(); count];
        // SAFETY: A run that succeeds fills each null entry with a new tensor.
        unsafe {
            self.run_raw(inputs, names, &mut outputs)?;
            Ok(outputs.into_iter().map(|raw| Tensor::from_raw(raw)).collect())
        }
    }

    /// Each of `outputs` must be null or writable, and have a name if any does.
    unsafe fn run_raw(
        &mut self,
        inputs: &[(&str, &Value)],
        output_names: Option<&Names>,
        outputs: &mut [*mut Value],
    ) -> Result<()> {
        let input_names = Names::new(inputs.iter().map(|(name, _)| *name))?;
        let values: Vec<_> = inputs.iter().map(|(_, value)| ptr::from_ref(*value)).collect();
        // SAFETY: The caller's promise. Everything outlives the call, which waits for the run.
        unsafe {
            check(sys::tiercel_session_run(
                self.handle.0,
                input_names.pointers.as_ptr(),
                values.as_ptr(),
                values.len(),
                output_names.map_or(ptr::null(), |names| names.pointers.as_ptr()),
                outputs.as_mut_ptr(),
                outputs.len(),
            ))
        }
    }

    /// Plans a run on inputs of these shapes, and gives the bytes that the model would then hold on
    /// its device. Fails for a model whose steps or sizes depend on values.
    pub fn prepare(&mut self, inputs: &[(&str, &[usize])]) -> Result<usize> {
        let names = Names::new(inputs.iter().map(|(name, _)| *name))?;
        let shapes: Vec<_> =
            inputs.iter().map(|(_, shape)| c_shape(shape)).collect::<Result<_>>()?;
        let (ranks, sizes): (Vec<_>, Vec<_>) =
            shapes.iter().map(|(rank, sizes)| (*rank, sizes.as_ptr())).unzip();
        let mut peak = 0;
        // SAFETY: The arrays have one entry for each input.
        unsafe {
            let names = names.pointers.as_ptr();
            check(sys::tiercel_session_prepare(
                self.handle.0,
                names,
                ranks.as_ptr(),
                sizes.as_ptr(),
                inputs.len(),
                &mut peak,
            ))?;
        }
        Ok(peak)
    }

    /// Frees the arena and the plans. The next run makes them again.
    pub fn release_memory(&mut self) -> Result<()> {
        // SAFETY: The session is idle.
        unsafe { check(sys::tiercel_session_release_memory(self.handle.0)) }
    }

    /// Ends each later run that takes longer.
    pub fn set_timeout(&mut self, limit: Option<Duration>) -> Result<()> {
        // To the library, 0 means no limit.
        let seconds = limit.map_or(0.0, |limit| limit.max(Duration::from_nanos(1)).as_secs_f64());
        // SAFETY: The session is idle.
        unsafe { check(sys::tiercel_session_set_timeout(self.handle.0, seconds)) }
    }

    /// For another thread to end this session's runs with.
    pub fn canceller(&self) -> Canceller<'a> {
        Canceller(Arc::clone(&self.handle))
    }
}

/// Made by [`Session::canceller`]. It keeps the session's memory alive.
#[derive(Clone, Debug)]
pub struct Canceller<'a>(Arc<Handle<'a>>);

impl Canceller<'_> {
    /// Ends the run in progress, if there is one.
    pub fn cancel(&self) {
        // SAFETY: The session is alive, and any thread may cancel.
        unsafe { sys::tiercel_session_cancel(self.0.0) }
    }
}
