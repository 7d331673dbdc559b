# libtiercel_jni: the native half of the Java API, with the runtime inside it. The source package
# builds it under -DTIERCEL_JAVA=ON. To build it against an installed runtime instead:
#   cmake -S java -B build -DCMAKE_PREFIX_PATH=THE_UNPACKED_ARCHIVE && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(tiercel_jni C)

add_compile_options(-Wno-unused-parameter)  # JNI dictates the first two of each function.
set(sources native.c)
set(library lite_static)
if(TIERCEL_TEXT)
  list(APPEND sources native_text.c)
  set(library text_static)
endif()
add_library(tiercel_jni SHARED ${sources})
if(PROJECT_IS_TOP_LEVEL)
  find_package(tiercel 0.1 REQUIRED)
  if(TIERCEL_TEXT AND NOT TARGET tiercel::text_static)
    set(library text)  # The archive has only the shared one.
  endif()
else()
  foreach(source IN LISTS sources)
    file(READ ${source} text)
    string(REGEX MATCHALL "Java_tiercel_Native_[a-zA-Z]+" names "${text}")
    list(APPEND functions ${names})
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  tiercel_export_only(tiercel_jni ${functions})
endif()
target_link_libraries(tiercel_jni PRIVATE tiercel::${library})
if(WIN32)
  set_target_properties(tiercel_jni PROPERTIES PREFIX "")
endif()

if(NOT ANDROID)  # The NDK has jni.h among its own headers.
  find_package(JNI)  # It counts as not found without AWT, of which nothing is used.
  if(NOT JAVA_INCLUDE_PATH)
    message(FATAL_ERROR "jni.h was not found. Set JAVA_HOME to a JDK.")
  endif()
  target_include_directories(tiercel_jni SYSTEM PRIVATE ${JAVA_INCLUDE_PATH} ${JAVA_INCLUDE_PATH2})
endif()

install(TARGETS tiercel_jni)
