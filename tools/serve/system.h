// What the server asks the operating system, apart from sockets.
#pragma once

#include <cstddef>
#include <string>

namespace tiercel::serve {

// Whether `host` is an IPv4 or IPv6 address, and not a name.
bool IsAddress(const std::string& host);
bool IsLoopback(const std::string& host);

// Raises the limit on open files as far as the process may, and returns it.
size_t RaiseOpenFileLimit();

// glibc comes to keep up to 64 MiB of freed memory for each thread, once it has seen large blocks.
// This holds it to a few.
void LimitFreeMemory();
// Gives the system the pages of small blocks that have been freed.
void ReturnFreeMemory();

}  // namespace tiercel::serve
