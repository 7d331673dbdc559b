# Installs web/: tiercel.js, and the module that it loads, with only the functions that it calls.
file(READ tiercel.js text)
string(REGEX MATCHALL "_tiercel_[a-z_]+" functions "${text}")
list(REMOVE_DUPLICATES functions)
list(JOIN functions , functions)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tiercel.js)

tiercel_objects_of(lite objects)
add_executable(tiercel_runtime ${objects})
set_target_properties(tiercel_runtime PROPERTIES LINKER_LANGUAGE CXX)
target_link_options(tiercel_runtime PRIVATE --no-entry -sMODULARIZE -sEXPORT_ES6 -sFILESYSTEM=0
                    -sDYNAMIC_EXECUTION=0 -sEXPORTED_RUNTIME_METHODS=wasmMemory
                    -sEXPORTED_FUNCTIONS=_malloc,_free,${functions})
target_link_libraries(tiercel_runtime PRIVATE ${TIERCEL_SYSTEM_LIBRARIES})
if(TIERCEL_WEB_THREADS)
  # A browser starts no Worker while a run blocks it, so they start beforehand. A thread beyond them
  # fails to start, and the pool does without it.
  target_link_options(tiercel_runtime PRIVATE -sPTHREAD_POOL_SIZE=Module.workers
                      -sPTHREAD_POOL_SIZE_STRICT=2)
endif()

set(built ${CMAKE_CURRENT_BINARY_DIR}/tiercel_runtime)
install(FILES package.json tiercel.d.ts tiercel.js ${built}.js ${built}.wasm DESTINATION web)
