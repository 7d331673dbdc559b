#pragma once

// What belongs to the whole process: its environment, its terminal and its heap.

namespace tiercel::platform {

// Null if it is unset or empty, and in a program that runs with more rights than its user has.
const char* EnvironmentVariable(const char* name);

bool StandardInputIsTerminal();
bool StandardErrorIsTerminal();

// Gives the system the pages that the C library's allocator holds but does not use.
void TrimHeap();

}  // namespace tiercel::platform
