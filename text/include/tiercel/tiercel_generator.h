/* Text generation, in libtiercel_text. The conventions are those of tiercel.h.
 *
 * A Generator may be called from any number of threads, and batches their requests. It computes on
 * a thread of its own, which exists only while there are requests. A Generation is one request, and
 * is read by one thread at a time. It keeps its Generator alive, which keeps the Model alive.
 *
 * In a forked child a Generator on the CPU takes new requests, and those in progress fail. */
#ifndef TIERCEL_TIERCEL_GENERATOR_H_
#define TIERCEL_TIERCEL_GENERATOR_H_

#include "tiercel/tiercel.h"
#include "tiercel/tiercel_text.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN: C has no `using`, and its names and enums follow C's conventions. */

typedef struct tiercel_generator tiercel_generator;
typedef struct tiercel_generation tiercel_generation;

/* ---- Generators ---- */

typedef struct tiercel_generator_options {
  size_t struct_size;
  /* The tokens that the KV cache holds, for all requests together. The default takes 4 GiB on the
   * CPU and 8 GiB on a GPU, but at most half of what can be allocated, and no more than can be
   * used. The CPU's is touched only as it fills, so a container's limit does not shrink it. */
  size_t cache_tokens;
  /* The most tokens in one run of the model. The default is 256 on the CPU and 2048 on a GPU. */
  int32_t step_tokens;
  /* The most requests in one run; others wait. The default is 32 on the CPU and 256 on a GPU. */
  int32_t max_running;
  /* Nonzero stops it from trying, several tokens at a time, whether the text repeats itself. */
  int64_t no_drafts;
} tiercel_generator_options;

/* The Model is a language model that was converted from a Hugging Face folder. This reads its
 * weights. `options` may be NULL. */
TIERCEL_FALLIBLE tiercel_generator_create(const tiercel_model* model,
                                          const tiercel_generator_options* options,
                                          tiercel_generator** out);
TIERCEL_API void tiercel_generator_free(tiercel_generator* generator);

/* The most tokens of a prompt and its reply together: the model's limit, or the cache's. */
TIERCEL_API size_t tiercel_generator_context_length(const tiercel_generator* generator);
/* The number of logits, which may exceed the tokenizer's number of tokens. */
TIERCEL_API size_t tiercel_generator_vocabulary_size(const tiercel_generator* generator);

/* Since it was created. Never gains a member. */
typedef struct tiercel_generator_counts {
  uint64_t steps;         /* Runs of the model. */
  uint64_t step_requests; /* The requests in them, summed. */
  uint64_t step_tokens;   /* Likewise the tokens, with drafts but without padding. */
  uint64_t unfinished;    /* Requests that wait or run now. */
} tiercel_generator_counts;
TIERCEL_API tiercel_generator_counts tiercel_generator_count(const tiercel_generator* generator);

/* ---- Starting a request ---- */

typedef struct tiercel_token_score {
  int32_t token;
  float score;
} tiercel_token_score;

enum { TIERCEL_MAX_TOP_LOGPROBS = 20 };

/* Everything is copied; functions and contexts are used until the Generation is freed. The rules of
 * sampling apply in the order of their members, from `repetition_penalty` to `min_p`. Where a
 * pointer to a number is NULL, the model's own setting applies. */
typedef struct tiercel_generate_options {
  size_t struct_size;
  /* The reply's limit. With NULL, and in any case, it ends where the context does. */
  const int32_t* max_tokens;
  const float* repetition_penalty; /* On the tokens of the prompt and the reply. 1 is none. */
  float presence_penalty;          /* Taken off the logit of each token that is in the reply. */
  float frequency_penalty;         /* Likewise, for each time that it is. */
  const tiercel_token_score* logit_bias;
  size_t logit_bias_count;
  /* Called before each token, only from tiercel_generation_next or _finish and on their thread,
   * with the reply so far. `allowed` has a 1 for each token of the vocabulary; write 0 to forbid
   * one. It returns NULL, or an error with which that call fails. Other requests do not wait. */
  tiercel_error* (*mask)(void* context, const int32_t* reply, size_t count, uint8_t* allowed,
                         size_t vocabulary_size);
  void* mask_context;
  const float* temperature; /* 0 always takes the likeliest token. */
  const int32_t* top_k;     /* 0 is no limit. */
  const float* top_p;
  const float* min_p;
  const uint64_t* seed; /* NULL for a new one. */
  /* The reply ends before the first of these: at most 64, of up to 256 bytes each. */
  const char* const* stop;
  size_t stop_count;
  int32_t ignore_eos; /* Nonzero goes on after the model's end-of-sequence tokens. */
  /* Nonzero gives each token's log-probability, under the model's logits as they are. */
  int32_t logprobs;
  int32_t top_logprobs;    /* Also so many of the likeliest tokens at each place. */
  int32_t prompt_logprobs; /* Nonzero scores the prompt too, which then reuses no cached prefix. */
  /* For event loops: called on the Generator's thread when there is something to read. It must
   * return at once, and must not call the library or wait for a thread that does. */
  void (*on_progress)(void* context, int has_ended);
  void* progress_context;
} tiercel_generate_options;

/* Each of these tokenizes the prompt, queues it and returns. A prompt that does not fit the context
 * is TIERCEL_INVALID_ARGUMENT. `options` may be NULL. */

/* Continues a text, with no template. It gets the tokenizer's special tokens, and may spell more.
 */
TIERCEL_FALLIBLE tiercel_generator_start_text(tiercel_generator* generator, const char* text,
                                              size_t size, const tiercel_generate_options* options,
                                              tiercel_generation** out);
/* Writes the assistant's next message, through the model's template. */
TIERCEL_FALLIBLE tiercel_generator_start_chat(tiercel_generator* generator,
                                              const tiercel_chat* chat,
                                              const tiercel_generate_options* options,
                                              tiercel_generation** out);
TIERCEL_FALLIBLE tiercel_generator_start_tokens(tiercel_generator* generator, const int32_t* tokens,
                                                size_t count,
                                                const tiercel_generate_options* options,
                                                tiercel_generation** out);

/* ---- Reading the reply ---- */

typedef int32_t tiercel_finish_reason;
enum {
  TIERCEL_UNFINISHED = 0,
  TIERCEL_FINISH_STOP = 1,  /* An end-of-sequence token, or a stop string. */
  TIERCEL_FINISH_LENGTH = 2 /* `max_tokens`, or the end of the context. */
};

/* A part of a reply. Its text is whole characters, with no special token and no stop string, and so
 * may lag behind its tokens. Those include the token that ended the reply. */
typedef struct tiercel_reply {
  const char* text; /* A zero byte follows. */
  size_t text_size;
  const int32_t* tokens;
  size_t token_count;
  const float* logprobs;                   /* One for each token, if asked for. */
  const tiercel_token_score* top_logprobs; /* `top_logprob_count` for each, the likeliest first. */
  size_t top_logprob_count;
  /* Over all parts, one for each token of the prompt but its first. */
  const float* prompt_logprobs;
  size_t prompt_logprob_count;
  size_t prompt_tokens;
  size_t cached_tokens; /* Those of them that did not have to be computed. */
  tiercel_finish_reason finish_reason;
} tiercel_reply;

/* Waits for a new token or the end, and gives all that has not been read, which is valid until the
 * next call. If `seconds` pass first, that is empty; a negative number is no limit. A request that
 * has failed first gives its tokens, and then its error. */
TIERCEL_FALLIBLE tiercel_generation_next(tiercel_generation* generation, double seconds,
                                         const tiercel_reply** out);
/* The same, but it waits for the end, and gives a failure's error at once. */
TIERCEL_FALLIBLE tiercel_generation_finish(tiercel_generation* generation, double seconds,
                                           const tiercel_reply** out);

/* From any thread: unless it has ended, the request soon fails with TIERCEL_CANCELLED. */
TIERCEL_API void tiercel_generation_cancel(tiercel_generation* generation);
/* Also cancels it. */
TIERCEL_API void tiercel_generation_free(tiercel_generation* generation);

/* NOLINTEND */
#ifdef __cplusplus
}
#endif

#endif /* TIERCEL_TIERCEL_GENERATOR_H_ */
