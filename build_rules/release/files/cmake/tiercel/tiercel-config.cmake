# find_package(tiercel) defines:
#   tiercel::lite         the runtime, as a shared library
#   tiercel::lite_static  the same, as an archive
#   tiercel::convert      the converter and the runtime; not in the arm64 package
#   tiercel::text         tokenizers, generation and embeddings, and the runtime; likewise

if(TARGET tiercel::lite)
  return()
endif()

get_filename_component(_tiercel_lib "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
get_filename_component(_tiercel_include "${_tiercel_lib}/../include" ABSOLUTE)

function(_tiercel_import name kind file)
  if(EXISTS "${_tiercel_lib}/${file}")
    add_library(tiercel::${name} ${kind} IMPORTED)
    set_target_properties(tiercel::${name} PROPERTIES
      IMPORTED_LOCATION "${_tiercel_lib}/${file}"
      IMPORTED_SONAME "${file}"
      INTERFACE_INCLUDE_DIRECTORIES "${_tiercel_include}"
      INTERFACE_LINK_LIBRARIES "${ARGN}")
  endif()
endfunction()

_tiercel_import(lite SHARED libtiercel_lite.so)
_tiercel_import(lite_static STATIC libtiercel_lite.a m dl pthread)
_tiercel_import(convert SHARED libtiercel_convert.so tiercel::lite)
_tiercel_import(text SHARED libtiercel_text.so tiercel::lite)

unset(_tiercel_lib)
unset(_tiercel_include)
