#pragma once

namespace tiercel::platform {

// The address of a symbol of one of our own libraries, such as "tiercel_cuda", which then stays
// open. The library is looked for beside the one or the program that holds this code, in that
// program's ../lib, and then where the system looks. Null sets `failure`, until the next call.
void* FindInOwnLibrary(const char* library, const char* symbol, const char*& failure);

}  // namespace tiercel::platform
