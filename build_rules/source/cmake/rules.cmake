# The commands that graph/ and CMakeLists.txt use.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(NOT EMSCRIPTEN)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
endif()

# In every configuration: without it, an app's debug build would be too slow to use.
if(NOT DEFINED TIERCEL_OPTIMIZATION)
  set(TIERCEL_OPTIMIZATION -O2)
endif()
add_compile_options(${TIERCEL_OPTIMIZATION} -fno-math-errno -ffunction-sections -fdata-sections
                    -Wall -Wextra -Wno-missing-field-initializers
                    $<$<BOOL:${TIERCEL_WERROR}>:-Werror>)
add_compile_definitions(NDEBUG)
# Nothing throws through the runtime, and the tables are an eighth of its size.
add_compile_options("$<$<CONFIG:MinSizeRel>:-fno-asynchronous-unwind-tables;-fno-unwind-tables>")

if(EMSCRIPTEN)
  add_compile_options(-msimd128)
  # Planning needs more stack than the default 64 KB.
  add_link_options(${TIERCEL_OPTIMIZATION} -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=2MB)
  if(TIERCEL_WEB_THREADS)
    add_compile_options(-pthread)
    set(TIERCEL_SYSTEM_LIBRARIES -pthread)
    add_link_options(-Wno-pthreads-mem-growth)  # It slows only JavaScript's own accesses.
  endif()
elseif(WIN32)
  set(TIERCEL_SYSTEM_LIBRARIES api-ms-win-core-synch-l1-2-0)
  add_link_options(-static LINKER:--gc-sections)
elseif(APPLE)
  add_link_options(LINKER:-dead_strip)
else()
  set(TIERCEL_SYSTEM_LIBRARIES m ${CMAKE_DL_LIBS} -pthread)
  add_link_options(LINKER:--gc-sections,-z,relro,-z,now)
  if(ANDROID OR TIERCEL_PLATFORM STREQUAL "aarch64")
    add_link_options(LINKER:-z,max-page-size=16384)
  endif()
endif()

# Parsing the standard headers again for each source would be half of the build's time.
set(TIERCEL_USUAL_OPTIONS -fno-exceptions -fno-rtti)
file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_library(tiercel.standard OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cc)
target_compile_options(tiercel.standard PRIVATE ${TIERCEL_USUAL_OPTIONS})
target_precompile_headers(tiercel.standard PRIVATE <algorithm> <array> <atomic> <bit> <cmath>
                          <optional> <span> <string_view> <utility> <variant>)

# One library of the project's own build, as objects. TABLES are the sources that TIERCEL_MODELS
# concerns. IS_COLD says that it runs once for each model or shape, so that size matters most.
function(tiercel_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "IS_COLD" "" "SOURCES;OPTIONS;INCLUDES;TABLES")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${part_SOURCES})
  target_compile_options(${name} PRIVATE ${part_OPTIONS})
  target_include_directories(${name} PRIVATE . ${part_INCLUDES})
  target_include_directories(${name} SYSTEM PRIVATE third_party/include)
  list(FILTER part_OPTIONS EXCLUDE REGEX "^-D")
  if(part_IS_COLD AND CMAKE_BUILD_TYPE STREQUAL "MinSizeRel")
    target_compile_options(${name} PRIVATE -Os)
  elseif(part_OPTIONS STREQUAL TIERCEL_USUAL_OPTIONS AND NOT XCODE)
    target_precompile_headers(${name} REUSE_FROM tiercel.standard)
  endif()
  if(part_TABLES)
    set_source_files_properties(${part_TABLES} PROPERTIES COMPILE_DEFINITIONS "${TIERCEL_SELECTION}")
  endif()
endfunction()

function(tiercel_objects_of name result)
  list(TRANSFORM TIERCEL_${name}_PARTS REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  set(${result} ${objects} PARENT_SCOPE)
endfunction()

function(tiercel_program name)
  tiercel_objects_of(${name} objects)
  add_executable(tiercel_${name} ${ARGN} ${objects})
  set_target_properties(tiercel_${name} PROPERTIES LINKER_LANGUAGE CXX MACOSX_BUNDLE OFF)
  target_link_libraries(tiercel_${name} PRIVATE ${TIERCEL_SYSTEM_LIBRARIES})
endfunction()

# Makes a shared library export these functions and nothing else.
function(tiercel_export_only target)
  set(file ${PROJECT_BINARY_DIR}/${target}.exports)
  if(WIN32)
    list(JOIN ARGN "\n" names)
    file(CONFIGURE OUTPUT ${file}.def CONTENT "EXPORTS\n${names}\n")
    target_sources(${target} PRIVATE ${file}.def)
    return()
  endif()
  if(APPLE)
    list(JOIN ARGN "\n_" names)
    file(CONFIGURE OUTPUT ${file} CONTENT "_${names}\n")
    target_link_options(${target} PRIVATE LINKER:-exported_symbols_list,${file})
  else()
    file(CONFIGURE OUTPUT ${file} CONTENT "{ global: ${ARGN}; local: *; };\n")
    target_link_options(${target} PRIVATE LINKER:--version-script=${file} LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${file})
endfunction()

# Defines and installs tiercel::NAME_static and, where there are shared libraries, tiercel::NAME.
function(tiercel_library name)
  tiercel_objects_of(${name} objects)
  set(targets ${name}_static)
  add_library(tiercel_${name}_static STATIC ${objects})
  if(NOT EMSCRIPTEN)
    list(APPEND targets ${name})
    add_library(tiercel_${name} SHARED ${objects})
    tiercel_export_only(tiercel_${name} ${TIERCEL_${name}_EXPORTS})
    if(WIN32)
      set_target_properties(tiercel_${name} PROPERTIES PREFIX "")
    endif()
  endif()
  foreach(target IN LISTS targets)
    set_target_properties(tiercel_${target} PROPERTIES
                          OUTPUT_NAME tiercel_${name} EXPORT_NAME ${target} LINKER_LANGUAGE CXX)
    target_link_libraries(tiercel_${target} PRIVATE ${TIERCEL_SYSTEM_LIBRARIES})
    target_include_directories(tiercel_${target} INTERFACE
                               $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${TIERCEL_${name}_HEADERS}>
                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    add_library(tiercel::${target} ALIAS tiercel_${target})
    install(TARGETS tiercel_${target} EXPORT tiercel)
  endforeach()
  install(DIRECTORY ${TIERCEL_${name}_HEADERS}/ TYPE INCLUDE)
endfunction()
