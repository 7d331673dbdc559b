#pragma once

// Shared libraries. None is ever closed.

namespace tiercel::platform {

// Opens a library by its path, or by its file's name where the system looks. Null sets `failure`,
// until the next call.
void* OpenLibrary(const char* file, const char*& failure);
// Opens a file in the folder of an open library. Null if it is not there. Only with glibc.
void* OpenLibraryBeside(void* library, const char* file);
// Null if the library lacks it.
void* FindSymbol(void* library, const char* symbol);

// The address of a symbol of one of our own libraries, such as "tiercel_cuda". The library is
// looked for beside the one or the program that holds this code, in that program's ../lib, and then
// where the system looks. Null sets `failure`, until the next call.
void* FindInOwnLibrary(const char* library, const char* symbol, const char*& failure);

}  // namespace tiercel::platform
