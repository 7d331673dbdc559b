# Tiercel's runtime, for any toolchain. README.md has the commands.
cmake_minimum_required(VERSION 3.22)
project(tiercel VERSION @VERSION@ LANGUAGES C CXX)

set(TIERCEL_MODELS "" CACHE STRING "Keep only the kernels that these .tier files need")
set(TIERCEL_HOST_CXX "" CACHE FILEPATH "A C++ compiler for this machine, to read TIERCEL_MODELS")
option(TIERCEL_JAVA "Build the Java API's native library" OFF)
option(TIERCEL_BENCH "Build tiercel_bench, which times a model" ${PROJECT_IS_TOP_LEVEL})
option(TIERCEL_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
include(cmake/platform.cmake)
include(cmake/selection.cmake)
include(cmake/rules.cmake)
# Generated from the project's own build: each part's sources and flags, and who needs which.
include(cmake/graph/${TIERCEL_PLATFORM}.cmake)

tiercel_program(list_operators EXCLUDE_FROM_ALL)
tiercel_library(lite)

if(TIERCEL_BENCH)
  tiercel_program(bench)
  install(TARGETS tiercel_bench)
  if(EMSCRIPTEN)
    target_link_options(tiercel_bench PRIVATE -sNODERAWFS)
    install(FILES ${PROJECT_BINARY_DIR}/tiercel_bench.wasm TYPE BIN)
  endif()
endif()
if(TIERCEL_JAVA)
  add_subdirectory(java)
endif()
if(EMSCRIPTEN)
  add_subdirectory(web)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tiercel)
install(EXPORT tiercel NAMESPACE tiercel:: FILE tiercel-config.cmake DESTINATION ${package_folder})
install(FILES cmake/tiercel-config-version.cmake DESTINATION ${package_folder})
install(FILES THIRD_PARTY_NOTICES.txt DESTINATION ${CMAKE_INSTALL_DATADIR}/tiercel)
