/* What the native sources share. A JNI call that returns NULL has raised an exception of its own.
 */
#pragma once

#include <jni.h>
#include <stdint.h>
#include <string.h>

#include "tiercel/tiercel.h"

_Static_assert(sizeof(void*) == sizeof(jlong), "a long[] serves as an array of pointers");

static inline void* pointer(jlong address) { return (void*)(intptr_t)address; }
static inline jlong address_of(const void* data) { return (jlong)(intptr_t)data; }

static inline jbyteArray new_bytes(JNIEnv* env, const void* values, size_t count) {
  jbyteArray bytes = (*env)->NewByteArray(env, (jsize)count);
  if (bytes && count) (*env)->SetByteArrayRegion(env, bytes, 0, (jsize)count, values);
  return bytes;
}

/* Text crosses as bytes, because JNI's own strings are not quite UTF-8. */
static inline jbyteArray new_text(JNIEnv* env, const char* text) {
  return new_bytes(env, text, strlen(text));
}

static inline jlongArray new_longs(JNIEnv* env, const void* values, size_t count) {
  jlongArray array = (*env)->NewLongArray(env, (jsize)count);
  if (array && count) (*env)->SetLongArrayRegion(env, array, 0, (jsize)count, values);
  return array;
}

/* Raises a TiercelException unless `error` is NULL, and frees it. */
static inline void check(JNIEnv* env, tiercel_error* error) {
  if (!error) return;
  jclass type = (*env)->FindClass(env, "tiercel/TiercelException");
  jmethodID constructor = type ? (*env)->GetMethodID(env, type, "<init>", "(I[B)V") : NULL;
  jbyteArray message = constructor ? new_text(env, tiercel_error_message(error)) : NULL;
  jobject exception =
      message ? (*env)->NewObject(env, type, constructor, tiercel_error_code(error), message)
              : NULL;
  if (exception) (*env)->Throw(env, exception);
  tiercel_error_free(error);
}
