/* Tiercel's tokenizers, chat templates, embeddings and reranking, for a model that was converted
 * from a Hugging Face folder. The conventions are those of tiercel.h, whose library also reads and
 * frees the errors. Any number of threads may use an object, but for a tiercel_decode_stream. Text
 * that is not UTF-8 is refused. */
#ifndef TIERCEL_TIERCEL_TEXT_H_
#define TIERCEL_TIERCEL_TEXT_H_

#include "tiercel/tiercel.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN: C has no `using`, and its names and enums follow C's conventions. */

typedef struct tiercel_tokenizer tiercel_tokenizer;
typedef struct tiercel_decode_stream tiercel_decode_stream;
typedef struct tiercel_embedder tiercel_embedder;
typedef struct tiercel_reranker tiercel_reranker;

/* It may hold null characters, and need not end with one. Never gains a member. */
typedef struct tiercel_text {
  const char* data;
  size_t size;
} tiercel_text;

typedef int32_t tiercel_task;
enum {
  TIERCEL_TASK_NONE = 0,
  TIERCEL_TASK_GENERATION = 1,
  TIERCEL_TASK_EMBEDDING = 2,
  TIERCEL_TASK_RERANKING = 3 /* Any sequence classifier. */
};

/* What the model's folder said that it is for. */
TIERCEL_FALLIBLE tiercel_model_task(const tiercel_model* model, tiercel_task* out);

/* ---- Tokenizers ---- */

/* It does not need the Model afterwards. */
TIERCEL_FALLIBLE tiercel_tokenizer_create(const tiercel_model* model, tiercel_tokenizer** out);
TIERCEL_API void tiercel_tokenizer_free(tiercel_tokenizer* tokenizer);

/* One more than the largest id. */
TIERCEL_API int32_t tiercel_tokenizer_size(const tiercel_tokenizer* tokenizer);
/* The token as the vocabulary spells it, or -1. */
TIERCEL_API int32_t tiercel_tokenizer_find(const tiercel_tokenizer* tokenizer, tiercel_text token);
/* The reverse; empty if there is no such id. It lives as long as the tokenizer. */
TIERCEL_API tiercel_text tiercel_tokenizer_token(const tiercel_tokenizer* tokenizer, int32_t id);

/* A call that makes text or tokens hands them to a function once, if it succeeds. They are valid
 * until that returns. A token's type tells the texts of a pair apart. */
typedef void (*tiercel_take_text)(void* context, tiercel_text text);
typedef void (*tiercel_take_tokens)(void* context, const int32_t* ids, const int32_t* types,
                                    size_t count);

typedef struct tiercel_encode_options {
  size_t struct_size;
  /* Nonzero leaves out the tokens, such as [CLS], that the tokenizer puts around a text. */
  int32_t omit_special_tokens;
  /* Nonzero keeps text that spells a special token from becoming it. */
  int32_t plain_text;
  /* Nonzero drops tokens from the end until so many are left; of a pair, from the longer text. */
  size_t max_tokens;
  const tiercel_text* pair; /* A second text, or NULL. */
} tiercel_encode_options;

TIERCEL_FALLIBLE tiercel_tokenizer_encode(const tiercel_tokenizer* tokenizer, tiercel_text text,
                                          const tiercel_encode_options* options,
                                          tiercel_take_tokens take, void* context);

/* Ids that the vocabulary lacks give no text, and broken characters give U+FFFD. */
TIERCEL_FALLIBLE tiercel_tokenizer_decode(const tiercel_tokenizer* tokenizer, const int32_t* ids,
                                          size_t count, int keep_special_tokens,
                                          tiercel_take_text take, void* context);

/* What one token stands for in the middle of a text. It may be a part of a character. */
TIERCEL_FALLIBLE tiercel_tokenizer_token_bytes(const tiercel_tokenizer* tokenizer, int32_t id,
                                               tiercel_take_text take, void* context);

/* Decodes tokens as they come. The pieces are whole characters, and join to what
 * tiercel_tokenizer_decode gives. The tokenizer must outlive the stream. */
TIERCEL_FALLIBLE tiercel_decode_stream_create(const tiercel_tokenizer* tokenizer,
                                              int keep_special_tokens, tiercel_decode_stream** out);
TIERCEL_API void tiercel_decode_stream_free(tiercel_decode_stream* stream);
/* The piece may be empty, and is valid until the next call. */
TIERCEL_FALLIBLE tiercel_decode_stream_push(tiercel_decode_stream* stream, int32_t id,
                                            tiercel_text* piece);
/* Gives what was held back. The stream then starts a new text. */
TIERCEL_FALLIBLE tiercel_decode_stream_finish(tiercel_decode_stream* stream, tiercel_text* piece);

/* ---- Chats ---- */

typedef int32_t tiercel_chat_kind;
enum {
  TIERCEL_CHAT_NONE = 0,
  TIERCEL_CHAT_BOOL = 1,
  TIERCEL_CHAT_INTEGER = 2,
  TIERCEL_CHAT_REAL = 3,
  TIERCEL_CHAT_TEXT = 4,
  TIERCEL_CHAT_LIST = 5,
  TIERCEL_CHAT_MAP = 6,
  TIERCEL_CHAT_ABSENT = 7 /* Only as the field "content", of a message that has no such key. */
};

/* What JSON can hold, for a template to read. Never gains a member. */
typedef struct tiercel_chat_value {
  tiercel_chat_kind kind;
  tiercel_text key; /* Of an item of a map, a field or a variable. */
  int64_t integer;  /* Or a bool. */
  double real;
  tiercel_text text;
  const struct tiercel_chat_value* items;
  size_t item_count;
} tiercel_chat_value;

/* Never gains a member. */
typedef struct tiercel_message {
  const char* role;
  tiercel_text content;
  /* Further fields, such as "tool_calls". One named "content" stands in for the text. */
  const tiercel_chat_value* fields;
  size_t field_count;
} tiercel_message;

/* No text in it can become a special token or one of the template's markers, or a part of one,
 * but for the usual roles' names. */
typedef struct tiercel_chat {
  size_t struct_size;
  const tiercel_message* messages;
  size_t message_count;
  /* For the template, such as "tools" or "enable_thinking". */
  const tiercel_chat_value* variables;
  size_t variable_count;
  /* Nonzero leaves out the opening of the assistant's reply. */
  int64_t omit_generation_prompt;
  /* A Jinja template to use instead of the model's, or NULL. */
  const char* chat_template;
  /* Nonzero ends the chat inside its last message, for the model to go on with. No reply is opened.
   */
  int64_t continue_final_message;
} tiercel_chat;

/* The first is for reading: encoding its text could turn a message into special tokens. */
TIERCEL_FALLIBLE tiercel_tokenizer_render_chat(const tiercel_tokenizer* tokenizer,
                                               const tiercel_chat* chat, tiercel_take_text take,
                                               void* context);
TIERCEL_FALLIBLE tiercel_tokenizer_encode_chat(const tiercel_tokenizer* tokenizer,
                                               const tiercel_chat* chat, tiercel_take_tokens take,
                                               void* context);

/* ---- Embeddings and reranking ---- */

/* Calls of one object take turns on the model. Texts are cut to the model's own limit. On the CPU
 * the object works in a forked child too. */
typedef struct tiercel_encoder_options {
  size_t struct_size;
  size_t max_tokens;   /* Of a text or a pair, instead of that limit. */
  size_t batch_tokens; /* The most in one run of the model, unless a text has more. */
} tiercel_encoder_options;

/* Both keep their Model alive. `options` may be NULL. */
TIERCEL_FALLIBLE tiercel_embedder_create(const tiercel_model* model,
                                         const tiercel_encoder_options* options,
                                         tiercel_embedder** out);
TIERCEL_API void tiercel_embedder_free(tiercel_embedder* embedder);
TIERCEL_API size_t tiercel_embedder_dimensions(const tiercel_embedder* embedder);
/* Fills `vectors`, of count by dimensions, and `token_counts`, unless that is NULL. `prompt_name`
 * picks one of the model's prompts, such as "query"; NULL is its default, and "" is none. */
TIERCEL_FALLIBLE tiercel_embedder_embed(tiercel_embedder* embedder, const tiercel_text* texts,
                                        size_t count, const char* prompt_name, float* vectors,
                                        size_t* token_counts);

TIERCEL_FALLIBLE tiercel_reranker_create(const tiercel_model* model,
                                         const tiercel_encoder_options* options,
                                         tiercel_reranker** out);
TIERCEL_API void tiercel_reranker_free(tiercel_reranker* reranker);
/* Scores each query against the passage at the same index; higher is more relevant. */
TIERCEL_FALLIBLE tiercel_reranker_score(tiercel_reranker* reranker, const tiercel_text* queries,
                                        const tiercel_text* passages, size_t count, float* scores,
                                        size_t* token_counts);

/* NOLINTEND */
#ifdef __cplusplus
}
#endif

#endif /* TIERCEL_TIERCEL_TEXT_H_ */
