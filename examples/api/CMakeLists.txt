# cmake -S . -B build -DCMAKE_PREFIX_PATH=THE_UNPACKED_ARCHIVE && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(classify C CXX)

find_package(tiercel 0.1 REQUIRED)

add_executable(classify_c classify.c)
target_link_libraries(classify_c PRIVATE tiercel::lite)

add_executable(classify_static classify.c)
target_link_libraries(classify_static PRIVATE tiercel::lite_static)

add_executable(classify_cpp classify.cc)
target_compile_features(classify_cpp PRIVATE cxx_std_17)
target_link_libraries(classify_cpp PRIVATE tiercel::convert)
