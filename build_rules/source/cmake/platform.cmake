# Sets TIERCEL_PLATFORM, which names a file of graph/.

if(MSVC OR CMAKE_CXX_SIMULATE_ID STREQUAL "MSVC" OR (WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU"))
  # GCC does not align the stack for AVX there.
  message(FATAL_ERROR "On Windows, build Tiercel with Clang for MinGW, such as llvm-mingw. "
                      "Programs of any compiler can then use its DLL.")
endif()

list(LENGTH CMAKE_OSX_ARCHITECTURES architectures)
if(architectures GREATER 1)
  message(FATAL_ERROR "Each architecture has sources of its own. Build one at a time, and join "
                      "the libraries with lipo.")
endif()

# Toolchain files spell CMAKE_SYSTEM_PROCESSOR in many ways, so this asks the compiler.
function(tiercel_find_processor result)
  include(CheckCXXSourceCompiles)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  set(CMAKE_REQUIRED_QUIET ON)
  foreach(name aarch64 x86_64 wasm32)
    check_cxx_source_compiles("static_assert(__${name}__, \"\");" TIERCEL_IS_${name})
    if(TIERCEL_IS_${name})
      set(${result} ${name} PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

tiercel_find_processor(TIERCEL_PLATFORM)
if(WIN32)
  string(APPEND TIERCEL_PLATFORM -windows)
endif()
if(NOT EXISTS ${CMAKE_CURRENT_LIST_DIR}/graph/${TIERCEL_PLATFORM}.cmake)
  message(FATAL_ERROR "Tiercel runs on arm64, x86-64 and WebAssembly, and on Windows only on "
                      "x86-64; found ${CMAKE_SYSTEM_NAME} on ${CMAKE_SYSTEM_PROCESSOR}. "
                      "For Android, keep to the ABIs arm64-v8a and x86_64.")
endif()
