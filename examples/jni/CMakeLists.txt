# cmake -S . -B build -DCMAKE_PREFIX_PATH=THE_UNPACKED_ARCHIVE && cmake --build build
cmake_minimum_required(VERSION 3.24)
project(tiercel_jni C)

find_package(tiercel 0.1 REQUIRED)
# Naming an optional component keeps CMake from requiring the others.
find_package(JNI REQUIRED OPTIONAL_COMPONENTS JVM)

add_library(tiercel_jni SHARED model_jni.c)
target_link_libraries(tiercel_jni PRIVATE tiercel::lite_static JNI::JNI)
