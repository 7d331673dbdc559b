/* The C API for tiercel/Native.java, which says what each function does. Java checks the arguments.
 */
#include "native.h"

#include <stdlib.h>

JNIEXPORT jlong JNICALL Java_tiercel_Native_allocate(JNIEnv* env, jclass type, jlong bytes) {
  void* block = calloc((size_t)bytes + 1, 1);
  if (!block) check(env, tiercel_error_create(TIERCEL_OUT_OF_MEMORY, "out of host memory"));
  return address_of(block);
}

JNIEXPORT void JNICALL Java_tiercel_Native_free(JNIEnv* env, jclass type, jlong block) {
  free(pointer(block));
}

JNIEXPORT void JNICALL Java_tiercel_Native_writeBytes(JNIEnv* env, jclass type, jlong target,
                                                      jbyteArray bytes) {
  (*env)->GetByteArrayRegion(env, bytes, 0, (*env)->GetArrayLength(env, bytes), pointer(target));
}

JNIEXPORT void JNICALL Java_tiercel_Native_writeLongs(JNIEnv* env, jclass type, jlong target,
                                                      jlongArray longs) {
  (*env)->GetLongArrayRegion(env, longs, 0, (*env)->GetArrayLength(env, longs), pointer(target));
}

JNIEXPORT jbyteArray JNICALL Java_tiercel_Native_readText(JNIEnv* env, jclass type, jlong text) {
  return new_text(env, pointer(text));
}

JNIEXPORT jbyteArray JNICALL Java_tiercel_Native_readBytes(JNIEnv* env, jclass type, jlong source,
                                                           jint count) {
  return new_bytes(env, pointer(source), (size_t)count);
}

JNIEXPORT jlongArray JNICALL Java_tiercel_Native_readLongs(JNIEnv* env, jclass type, jlong source,
                                                           jint count) {
  return new_longs(env, pointer(source), (size_t)count);
}

JNIEXPORT jlong JNICALL Java_tiercel_Native_addressOf(JNIEnv* env, jclass type, jobject buffer) {
  return address_of((*env)->GetDirectBufferAddress(env, buffer));
}

JNIEXPORT jlong JNICALL Java_tiercel_Native_loadModel(JNIEnv* env, jclass type, jlong path,
                                                      jlong data, jint descriptor, jlong offset,
                                                      jlong size, jlong device, jlong precision,
                                                      jint threads, jlong memory_limit,
                                                      jboolean verify, jboolean copy,
                                                      jboolean map) {
  const tiercel_model_options options = {.struct_size = sizeof(options),
                                         .device = pointer(device),
                                         .precision = pointer(precision),
                                         .threads = threads,
                                         .verify_weights = verify,
                                         .host_memory_limit = (size_t)memory_limit,
                                         .copy_file = copy,
                                         .map_file = map};
  tiercel_model* model = NULL;
  if (path) {
    check(env, tiercel_model_load(pointer(path), &options, &model));
  } else if (descriptor >= 0) {
    check(env, tiercel_model_load_descriptor(descriptor, offset, size, &options, &model));
  } else {
    check(env, tiercel_model_load_memory(pointer(data), size, NULL, NULL, &options, &model));
  }
  return address_of(model);
}

JNIEXPORT void JNICALL Java_tiercel_Native_freeModel(JNIEnv* env, jclass type, jlong model) {
  tiercel_model_free(pointer(model));
}

JNIEXPORT jlongArray JNICALL Java_tiercel_Native_describeValue(JNIEnv* env, jclass type,
                                                               jlong model, jboolean is_output,
                                                               jint index) {
  const tiercel_value_info* info = is_output ? tiercel_model_output(pointer(model), index)
                                             : tiercel_model_input(pointer(model), index);
  if (!info) return NULL;
  const jlong facts[] = {address_of(info->name),
                         info->container_count ? info->containers[0] : TIERCEL_TENSOR,
                         info->type,
                         info->rank,
                         address_of(info->shape),
                         address_of(info->dim_names),
                         info->may_be_left_out};
  return new_longs(env, facts, sizeof(facts) / sizeof(*facts));
}

JNIEXPORT jlongArray JNICALL Java_tiercel_Native_metadataEntry(JNIEnv* env, jclass type,
                                                               jlong model, jint index) {
  const char* entry[] = {tiercel_model_metadata_key(pointer(model), index),
                         tiercel_model_metadata_value(pointer(model), index)};
  return entry[0] ? new_longs(env, entry, 2) : NULL;
}

JNIEXPORT jlong JNICALL Java_tiercel_Native_hostBytes(JNIEnv* env, jclass type, jlong model) {
  return (jlong)tiercel_model_host_bytes(pointer(model));
}

JNIEXPORT jlong JNICALL Java_tiercel_Native_createSession(JNIEnv* env, jclass type, jlong model,
                                                          jlong state_inputs, jlong state_outputs,
                                                          jint state_count) {
  const tiercel_session_options options = {.struct_size = sizeof(options),
                                           .state_inputs = pointer(state_inputs),
                                           .state_outputs = pointer(state_outputs),
                                           .state_count = (size_t)state_count};
  tiercel_session* session = NULL;
  check(env, tiercel_session_create(pointer(model), &options, &session));
  return address_of(session);
}

JNIEXPORT void JNICALL Java_tiercel_Native_freeSession(JNIEnv* env, jclass type, jlong session) {
  tiercel_session_free(pointer(session));
}

JNIEXPORT void JNICALL Java_tiercel_Native_setTimeout(JNIEnv* env, jclass type, jlong session,
                                                      jdouble seconds) {
  check(env, tiercel_session_set_timeout(pointer(session), seconds));
}

JNIEXPORT void JNICALL Java_tiercel_Native_releaseMemory(JNIEnv* env, jclass type, jlong session) {
  check(env, tiercel_session_release_memory(pointer(session)));
}

struct tiercel_poll {
  JNIEnv* env;
  jobject owner;
  jmethodID should_stop;
};

static int should_stop(void* context) {
  const struct tiercel_poll* poll = context;
  JNIEnv* env = poll->env;
  if ((*env)->ExceptionCheck(env)) return 1;
  const jboolean stop = (*env)->CallBooleanMethod(env, poll->owner, poll->should_stop);
  return (*env)->ExceptionCheck(env) || stop;
}

JNIEXPORT void JNICALL Java_tiercel_Native_run(JNIEnv* env, jclass type, jlong session,
                                               jobject owner, jlong input_names, jlong inputs,
                                               jint input_count, jlong output_names, jlong outputs,
                                               jint output_count) {
  struct tiercel_poll poll = {
      env, owner,
      (*env)->GetMethodID(env, (*env)->GetObjectClass(env, owner), "shouldStop", "()Z")};
  if (!poll.should_stop) return;
  tiercel_session_set_cancel_poll(pointer(session), should_stop, &poll);
  tiercel_error* error =
      tiercel_session_run(pointer(session), pointer(input_names), pointer(inputs), input_count,
                          pointer(output_names), pointer(outputs), output_count);
  tiercel_session_set_cancel_poll(pointer(session), NULL, NULL);
  if ((*env)->ExceptionCheck(env)) {
    tiercel_error_free(error);
  } else {
    check(env, error);
  }
}

JNIEXPORT jlong JNICALL Java_tiercel_Native_wrapTensor(JNIEnv* env, jclass type, jlong data,
                                                       jint element_type, jint rank, jlong shape) {
  tiercel_tensor* tensor = NULL;
  check(env, tiercel_tensor_wrap(pointer(data), element_type, rank, pointer(shape), NULL, NULL,
                                 &tensor));
  return address_of(tensor);
}

JNIEXPORT jlong JNICALL Java_tiercel_Native_createContainer(JNIEnv* env, jclass type, jint kind,
                                                            jlong items, jint count) {
  tiercel_tensor* tensor = NULL;
  check(env, tiercel_tensor_create_container(kind, pointer(items), count, &tensor));
  return address_of(tensor);
}

JNIEXPORT void JNICALL Java_tiercel_Native_freeTensor(JNIEnv* env, jclass type, jlong tensor) {
  tiercel_tensor_free(pointer(tensor));
}

JNIEXPORT jlongArray JNICALL Java_tiercel_Native_describeTensor(JNIEnv* env, jclass type,
                                                                jlong handle) {
  const tiercel_tensor* tensor = pointer(handle);
  const jlong facts[] = {tiercel_tensor_kind(tensor),
                         (jlong)tiercel_tensor_item_count(tensor),
                         tiercel_tensor_type(tensor),
                         tiercel_tensor_rank(tensor),
                         address_of(tiercel_tensor_shape(tensor)),
                         address_of(tiercel_tensor_data(tensor))};
  return new_longs(env, facts, sizeof(facts) / sizeof(*facts));
}

JNIEXPORT jlong JNICALL Java_tiercel_Native_itemOf(JNIEnv* env, jclass type, jlong container,
                                                   jint index) {
  return address_of(tiercel_tensor_item(pointer(container), index));
}

JNIEXPORT void JNICALL Java_tiercel_Native_readTensor(JNIEnv* env, jclass type, jlong tensor,
                                                      jlong target, jlong bytes) {
  check(env, tiercel_tensor_read(pointer(tensor), pointer(target), (size_t)bytes));
}
