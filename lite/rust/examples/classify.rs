//! Names a handwritten digit: classify digits.tier

use tiercel::{Model, Options, Tensor};

const SEVEN: &str = "..#####.\
                     .....##.\
                     .....#..\
                     ..#####.\
                     ...##...\
                     ...#....\
                     ...#....\
                     ..##....";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: classify digits.tier")?;
    let pixels: Vec<f32> = SEVEN.chars().map(|pixel| f32::from(pixel == '.')).collect();

    let mut session = Model::open(path, &Options::default())?.session()?;
    let input = Tensor::borrowed(&pixels, &[1, 1, 8, 8])?;
    let outputs = session.run(&[("input", &input)])?;
    let logits: &[f32] = outputs[0].data()?;

    let best = (0..logits.len()).max_by(|&a, &b| logits[a].total_cmp(&logits[b]));
    println!("{}", best.ok_or("the model has no classes")?);
    Ok(())
}
