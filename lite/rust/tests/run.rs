//! test/packages/test_rust.py makes the models, and names their folder in TIERCEL_TEST_MODELS.

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use tiercel::ErrorKind::*;
use tiercel::*;

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("TIERCEL_TEST_MODELS").unwrap()).join(format!("{name}.tier"))
}

fn load(name: &str) -> Result<Model<'static>> {
    Model::load(path(name), &Options::default())
}

#[track_caller]
fn assert_fails(result: Result<impl Debug>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[track_caller]
fn check_signs(session: &mut Session, rows: usize) -> Result<()> {
    let x = [1.0f32, -2.0].repeat(rows);
    let outputs = session.run(&[("x", &*Tensor::borrowed(&x, &[rows, 2])?)])?;
    assert_eq!(outputs[0].shape(), [rows, 2]);
    assert_eq!(outputs[0].data::<f32>()?, [-1.0, 2.0].repeat(rows));
    assert_eq!(outputs[1].data::<bool>()?, [true, false].repeat(rows));
    Ok(())
}

#[test]
fn a_changed_file_gives_the_right_answer_or_an_error() -> Result<()> {
    let sum = |model: &Model| -> Result<f32> {
        let x = Tensor::borrowed(&[1.0f32; 300], &[1, 300])?;
        Ok(model.session()?.run(&[("x", &x)])?[0].data::<f32>()?[299])
    };
    let good = fs::read(path("ones")).unwrap();
    let mut damaged = good.clone();
    damaged[good.len() - 1000..].fill(0);
    let open = || Model::open(path("changed"), &Options::default());
    for changed in [&damaged, &good[..5000]] {
        fs::write(path("changed"), &good).unwrap();
        let (cold, warm, copied) = (open()?, open()?, load("changed")?);
        sum(&warm)?;
        fs::write(path("changed"), changed).unwrap();
        assert_fails(sum(&cold), InvalidModel, "changed.tier");
        assert_fails(load("changed"), InvalidModel, "changed.tier");
        assert_eq!((sum(&warm)?, sum(&copied)?), (300.0, 300.0));
    }
    let borrowed = Model::from_bytes(&damaged, &Options::default())?;
    assert_fails(sum(&borrowed), InvalidModel, "damaged");
    Ok(())
}

#[test]
fn describes_a_model() -> Result<()> {
    let model = load("signs")?;
    assert_eq!(version(), env!("CARGO_PKG_VERSION"));
    assert_eq!(model.device(), "cpu");
    assert_eq!(model.metadata()["author"], "faucon émerillon");
    let x = &model.inputs()[0];
    assert_eq!((&*x.name, x.dtype, x.may_be_left_out), ("x", f32::DTYPE, false));
    assert_eq!(x.shape, Some(vec![Dim::Free("rows".into()), Dim::Fixed(2)]));
    assert_eq!(model.outputs()[1].dtype, bool::DTYPE);
    Ok(())
}

#[test]
fn loads_from_bytes_and_from_part_of_a_file() -> Result<()> {
    let bytes = fs::read(path("signs")).unwrap();
    check_signs(&mut Model::from_bytes(&bytes, &Options::default())?.session()?, 0)?;
    fs::write(path("package"), [&[0; 128], &bytes[..], &[0; 5]].concat()).unwrap();
    let file = fs::File::open(path("package")).unwrap();
    // SAFETY: Nothing changes the file.
    let model = unsafe { Model::map(file, 128, bytes.len() as u64, &Options::default())? };
    check_signs(&mut model.session()?, 3)
}

#[test]
fn a_loaded_file_may_be_overwritten() -> Result<()> {
    fs::copy(path("signs"), path("doomed")).unwrap();
    let model = load("doomed")?;
    fs::write(path("doomed"), "").unwrap();
    check_signs(&mut model.session()?, 1)
}

#[test]
fn threads_share_a_model() -> Result<()> {
    let model = &load("signs")?;
    thread::scope(|scope| {
        let run = |rows| scope.spawn(move || check_signs(&mut model.session()?, rows));
        let threads: Vec<_> = (1..9).map(run).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn gives_chosen_outputs_in_new_or_borrowed_memory() -> Result<()> {
    let mut session = load("signs")?.session()?;
    let x = Tensor::new(vec![3.0f32, -4.0], &[1, 2])?;
    let mut negated = [0.0f32; 2];
    session.run_into(&[("x", &x)], &mut [("negated", Buffer::new(&mut negated, &[1, 2])?)])?;
    assert_eq!(negated, [-3.0, 4.0]);
    let outputs = session.run_only(&[("x", &x)], &["positive"])?;
    drop((session, x));
    assert_eq!(outputs[0].data::<bool>()?, [true, false]);
    Ok(())
}

#[test]
fn carries_strings_containers_and_other_numbers() -> Result<()> {
    let model = load("echo")?;
    assert_eq!(model.inputs()[1].containers, [Kind::Sequence]);
    let text = Tensor::from_strings(&["", "émerillon"], &[2])?;
    let items = vec![Tensor::new(vec![1i64], &[1])?, Tensor::new(vec![2i64, 3], &[2])?];
    let list = Tensor::container(Kind::Sequence, items)?;
    let half = Tensor::from_bytes(DType::FLOAT16, &[0x00, 0x3c], &[1])?;
    let outputs = model.session()?.run(&[("text", &text), ("list", &list), ("half", &half)])?;
    drop((text, list, half));
    assert_eq!(outputs[0].strings()?, ["", "émerillon"]);
    let items: Result<Vec<&[i64]>> = outputs[1].items().map(Value::data).collect();
    assert_eq!(items?, [&[1][..], &[2, 3]]);
    assert_eq!(outputs[2].bytes()?, [0x00, 0xbc]);
    assert_fails(outputs[0].bytes(), InvalidArgument, "strings");
    assert_fails(outputs[1].data::<i64>(), InvalidArgument, "Sequence");
    Ok(())
}

#[test]
fn refuses_wrong_arguments() -> Result<()> {
    assert_fails(load("absent"), Io, "absent.tier");
    assert_fails(Model::from_bytes(&[], &Options::default()), InvalidModel, "");
    let options = Options { device: "abacus", ..Default::default() };
    assert_fails(Model::load(path("signs"), &options), InvalidArgument, "abacus");
    assert_fails(Tensor::borrowed(&[1u8], &[2]), InvalidArgument, "do not fill");
    assert_fails(Tensor::borrowed::<u8>(&[], &[1 << 32, 1 << 32]), InvalidArgument, "do not fill");
    assert_fails(Tensor::from_bytes(DType::STRING, &[1; 8], &[1]), InvalidArgument, "not numbers");
    assert_fails(
        Tensor::from_bytes(bool::DTYPE, &[2], &[1])?.data::<bool>(),
        InvalidArgument,
        "0 or 1",
    );

    let mut session = load("signs")?.session()?;
    let x = Tensor::new(vec![0.0f32; 4], &[2, 2])?;
    assert_fails(x.data::<i32>(), InvalidArgument, "found float32");
    assert_fails(session.run(&[]), InvalidArgument, "'x'");
    assert_fails(session.run(&[("z", &x)]), InvalidArgument, "'z'");
    assert_fails(session.run(&[("x\0", &x)]), InvalidArgument, "null");
    let mut small = [0.0f32; 2];
    let outputs = &mut [("negated", Buffer::new(&mut small, &[1, 2])?)];
    assert_fails(session.run_into(&[("x", &x)], outputs), InvalidArgument, "'negated'");
    check_signs(&mut session, 2)
}

#[test]
fn pinned_slices_serve_as_inputs_and_outputs() -> Result<()> {
    let model = load("signs")?;
    let (mut x, mut negated) = (model.pinned::<f32>(2)?, model.pinned::<f32>(2)?);
    assert!(model.pinned::<u8>(0)?.is_empty());
    let mut session = model.session()?;
    drop(model);
    assert_eq!(*x, [0.0, 0.0]);
    x.copy_from_slice(&[3.0, -4.0]);
    let input = Tensor::borrowed(&x, &[1, 2])?;
    session.run_into(&[("x", &input)], &mut [("negated", Buffer::new(&mut negated, &[1, 2])?)])?;
    assert_eq!(*negated, [-3.0, 4.0]);
    Ok(())
}

#[test]
fn foretells_and_limits_memory() -> Result<()> {
    let options = Options { host_memory_limit: 1 << 20, ..Default::default() };
    let mut session = Model::load(path("signs"), &options)?.session()?;
    assert!(session.prepare(&[("x", &[1 << 18, 2])])? > 2 << 20);
    assert_fails(check_signs(&mut session, 1 << 18), OutOfMemory, "");
    session.release_memory()?;
    check_signs(&mut session, 2)
}

#[test]
fn ends_an_endless_loop() -> Result<()> {
    let mut session = load("endless")?.session()?;
    let x = Tensor::new(vec![1.0f32], &[1])?;
    session.set_timeout(Some(Duration::ZERO))?;
    assert_fails(session.run(&[("x", &x)]), TimedOut, "");
    session.set_timeout(None)?;
    let canceller = session.canceller();
    let running = thread::spawn(move || session.run(&[("x", &x)]));
    while !running.is_finished() {
        canceller.cancel();
        thread::yield_now();
    }
    assert_fails(running.join().unwrap(), Cancelled, "");
    Ok(())
}
