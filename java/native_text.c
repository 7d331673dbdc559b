/* The Generator's C API for tiercel/Native.java. */
#include <stdlib.h>

#include "native.h"
#include "tiercel/tiercel_generator.h"

JNIEXPORT jlong JNICALL Java_tiercel_Native_createGenerator(JNIEnv* env, jclass type, jlong model,
                                                            jlong cache_tokens) {
  const tiercel_generator_options options = {.struct_size = sizeof(options),
                                             .cache_tokens = (size_t)cache_tokens};
  tiercel_generator* generator = NULL;
  check(env, tiercel_generator_create(pointer(model), &options, &generator));
  return address_of(generator);
}

JNIEXPORT void JNICALL Java_tiercel_Native_freeGenerator(JNIEnv* env, jclass type,
                                                         jlong generator) {
  tiercel_generator_free(pointer(generator));
}

JNIEXPORT jint JNICALL Java_tiercel_Native_contextLength(JNIEnv* env, jclass type,
                                                         jlong generator) {
  return (jint)tiercel_generator_context_length(pointer(generator));
}

static tiercel_error* start_chat(tiercel_generator* generator, const char* const* roles,
                                 const char* const* contents, size_t count,
                                 const tiercel_generate_options* options,
                                 tiercel_generation** out) {
  tiercel_message* messages = calloc(count + 1, sizeof(*messages));
  if (!messages) return tiercel_error_create(TIERCEL_OUT_OF_MEMORY, "out of host memory");
  for (size_t i = 0; i < count; ++i) {
    messages[i] = (tiercel_message){roles[i], {contents[i], strlen(contents[i])}, NULL, 0};
  }
  const tiercel_chat chat = {
      .struct_size = sizeof(chat), .messages = messages, .message_count = count};
  tiercel_error* error = tiercel_generator_start_chat(generator, &chat, options, out);
  free(messages);
  return error;
}

JNIEXPORT jlong JNICALL Java_tiercel_Native_startGeneration(
    JNIEnv* env, jclass type, jlong generator, jlong text, jlong roles, jlong contents,
    jint message_count, jlong max_tokens, jlong repetition_penalty, jlong temperature, jlong top_k,
    jlong top_p, jlong min_p, jlong seed, jlong stops, jint stop_count) {
  const tiercel_generate_options options = {.struct_size = sizeof(options),
                                            .max_tokens = pointer(max_tokens),
                                            .repetition_penalty = pointer(repetition_penalty),
                                            .temperature = pointer(temperature),
                                            .top_k = pointer(top_k),
                                            .top_p = pointer(top_p),
                                            .min_p = pointer(min_p),
                                            .seed = pointer(seed),
                                            .stop = pointer(stops),
                                            .stop_count = (size_t)stop_count};
  tiercel_generation* generation = NULL;
  if (text) {
    check(env, tiercel_generator_start_text(pointer(generator), pointer(text),
                                            strlen(pointer(text)), &options, &generation));
  } else {
    check(env, start_chat(pointer(generator), pointer(roles), pointer(contents),
                          (size_t)message_count, &options, &generation));
  }
  return address_of(generation);
}

JNIEXPORT jlongArray JNICALL Java_tiercel_Native_readReply(JNIEnv* env, jclass type,
                                                           jlong generation, jdouble seconds,
                                                           jboolean whole) {
  const tiercel_reply* reply = NULL;
  tiercel_error* error = (whole ? tiercel_generation_finish : tiercel_generation_next)(
      pointer(generation), seconds, &reply);
  if (error) {
    check(env, error);
    return NULL;
  }
  const jlong facts[] = {address_of(reply->text),     (jlong)reply->text_size,
                         address_of(reply->tokens),   (jlong)reply->token_count,
                         (jlong)reply->prompt_tokens, (jlong)reply->cached_tokens,
                         reply->finish_reason};
  return new_longs(env, facts, sizeof(facts) / sizeof(*facts));
}

JNIEXPORT void JNICALL Java_tiercel_Native_cancelGeneration(JNIEnv* env, jclass type,
                                                            jlong generation) {
  tiercel_generation_cancel(pointer(generation));
}

JNIEXPORT void JNICALL Java_tiercel_Native_freeGeneration(JNIEnv* env, jclass type,
                                                          jlong generation) {
  tiercel_generation_free(pointer(generation));
}
