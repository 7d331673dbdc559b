//! test/packages/test_rust.py writes the models, whose tokens are bytes.
#![cfg(feature = "text")]

use tiercel::{
    ChatEnd, Embedder, EncodeOptions, EncoderOptions, ErrorKind, FinishReason, GenerateOptions,
    Generator, Model, Prompt, Reranker, TokenScore, Tokenizer,
};

fn open(name: &str) -> Model<'static> {
    let folder = std::env::var("TIERCEL_TEST_MODELS").unwrap();
    Model::open(format!("{folder}/{name}.tier"), &Default::default()).unwrap()
}

fn generator() -> Generator {
    Generator::new(&open("chat"), &Default::default()).unwrap()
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

#[test]
fn tokenizes() {
    let tokenizer = Tokenizer::new(&open("chat")).unwrap();
    assert_eq!(tokenizer.vocabulary_size(), 258);
    assert_eq!((tokenizer.token_to_id("<|end|>"), tokenizer.token_to_id("no")), (Some(257), None));
    assert_eq!((tokenizer.id_to_token(97), tokenizer.id_to_token(258)), (Some("a".into()), None));
    let ids = tokenizer.encode("é<|end|>", &Default::default()).unwrap();
    assert_eq!(ids, [0xc3, 0xa9, 257]);
    assert_eq!(tokenizer.decode(&ids, true).unwrap(), "é<|end|>");
    assert_eq!(tokenizer.decode(&[], false).unwrap(), "");
    let options =
        EncodeOptions { plain_text: true, max_tokens: 3, pair: Some("a"), ..Default::default() };
    assert_eq!(tokenizer.encode("<|end|>", &options).unwrap(), b"<|a".map(i32::from));
    let mut stream = tokenizer.detokenizer(false).unwrap();
    assert_eq!([0xc3, 0xa9, 0xc3].map(|id| stream.push(id).unwrap()), ["", "é", ""]);
    assert_eq!(stream.finish().unwrap(), "\u{fffd}");
}

#[test]
fn ends_a_chat_in_each_way() {
    let tokenizer = Tokenizer::new(&open("chat")).unwrap();
    let chat = &[("user", "Hi")];
    for (end, rest) in [
        (ChatEnd::GenerationPrompt, "<|end|><|start|>assistant\n"),
        (ChatEnd::AfterFinalMessage, "<|end|>"),
        (ChatEnd::ContinueFinalMessage, ""),
    ] {
        let text = tokenizer.render_chat(chat, end).unwrap();
        assert_eq!(text, format!("<|start|>user\nHi{rest}"));
        let ids = tokenizer.encode_chat(chat, end).unwrap();
        assert_eq!(ids, tokenizer.encode(&text, &Default::default()).unwrap());
        let options = GenerateOptions { max_tokens: Some(1), chat_end: end, ..Default::default() };
        let reply = generator().generate(Prompt::Chat(chat), &options).unwrap();
        assert_eq!(reply.prompt_tokens, ids.len());
    }
}

#[test]
fn embeds_and_reranks() {
    let cut = EncoderOptions { max_tokens: 6, ..Default::default() };
    let embedder = Embedder::new(&open("embed"), &cut).unwrap();
    let vectors = embedder.embed(&["falcon", "owl", "falconry"], None).unwrap();
    assert_eq!((vectors.len(), vectors[0].len(), embedder.dimensions()), (3, 64, 64));
    assert!(vectors[0] == vectors[2] && vectors[0] != vectors[1]);
    assert!(embedder.embed(&[""; 0], None).unwrap().is_empty());
    assert_eq!(
        embedder.embed(&["a"], Some("absent")).unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );

    let reranker = Reranker::new(&open("rank"), &Default::default()).unwrap();
    let scores = reranker.score("bird", &["falcon", "stone", "falcon"]).unwrap();
    assert!(scores[0] == scores[2] && scores[0] != scores[1]);
    assert_ne!(reranker.score("rock", &["falcon"]).unwrap()[0], scores[0]);
    assert_eq!(Reranker::new(&open("embed"), &cut).unwrap_err().kind(), ErrorKind::InvalidArgument);
}
