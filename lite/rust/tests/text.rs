//! test/packages/test_rust.py writes the model, whose tokens are bytes.
#![cfg(feature = "text")]

use tiercel::{ErrorKind, FinishReason, GenerateOptions, Generator, Model, Prompt, TokenScore};

fn generator() -> Generator {
    let folder = std::env::var("TIERCEL_TEST_MODELS").unwrap();
    let model = Model::open(format!("{folder}/chat.tier"), &Default::default()).unwrap();
    Generator::new(&model, &Default::default()).unwrap()
}

#[test]
fn streams_what_it_generates() {
    let generator = generator();
    let chat = Prompt::Chat(&[("user", "Hello")]);
    let options = GenerateOptions {
        max_tokens: Some(20),
        temperature: Some(1.0),
        seed: Some(1),
        logprobs: Some(2),
        ignore_eos: true,
        ..Default::default()
    };
    let (whole, text) = std::thread::scope(|scope| {
        let whole = scope.spawn(|| generator.generate(chat, &options).unwrap());
        let parts = generator.stream(chat, &options).unwrap();
        let text: String = parts.map(|part| part.unwrap().text).collect();
        (whole.join().unwrap(), text)
    });
    assert_eq!(whole.text, text);
    assert_eq!((whole.prompt_tokens, whole.finish_reason), (23, Some(FinishReason::Length)));
    assert_eq!((whole.logprobs.len(), whole.top_logprobs[19].len()), (20, 2));
}

#[test]
fn stops_and_refuses() {
    let generator = generator();
    let logit_bias = &[TokenScore { token: 66, score: 100.0 }];
    let options = GenerateOptions { logit_bias, stop: &["BB"], ..Default::default() };
    let reply = generator.generate(Prompt::Text("a"), &options).unwrap();
    assert_eq!((reply.tokens, reply.finish_reason), (vec![66, 66], Some(FinishReason::Stop)));
    let long = vec![1; generator.context_length()];
    let error = generator.generate(Prompt::Tokens(&long), &options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
}
