# libtiercel_text, on the PCRE2 and utf8proc that were installed for the target.

# A toolchain file would otherwise keep the search out of CMAKE_PREFIX_PATH.
set(search REQUIRED CMAKE_FIND_ROOT_PATH_BOTH)
find_path(TIERCEL_PCRE2_INCLUDE pcre2.h ${search})
find_library(TIERCEL_PCRE2_LIBRARY pcre2-8 ${search})
find_path(TIERCEL_UTF8PROC_INCLUDE utf8proc.h ${search})
find_library(TIERCEL_UTF8PROC_LIBRARY utf8proc ${search})

foreach(part IN LISTS TIERCEL_text_PARTS)
  if(part MATCHES "^tiercel[.]text[.]")
    target_include_directories(${part} SYSTEM PRIVATE
                               ${TIERCEL_PCRE2_INCLUDE} ${TIERCEL_UTF8PROC_INCLUDE})
  endif()
endforeach()

tiercel_library(text)
foreach(kind "" _static)
  if(TARGET tiercel_text${kind})
    target_link_libraries(tiercel_text${kind} PUBLIC tiercel_lite${kind}
                          PRIVATE ${TIERCEL_PCRE2_LIBRARY} ${TIERCEL_UTF8PROC_LIBRARY})
  endif()
endforeach()
if(TARGET tiercel_text)  # It finds the runtime beside itself.
  set_property(TARGET tiercel_text APPEND PROPERTY INSTALL_RPATH
               $<IF:$<BOOL:${APPLE}>,@loader_path,$ORIGIN>)
endif()
