#pragma once

#include "megengine_lite/ciphers.h"

// Lite's two stream ciphers. They are its own variations on RC4, which no library has.
//
// A key is two little-endian 64-bit words: the seed of a checksum, and the key of a stream. The
// plain data is padded with zeros to whole words, which stay in the result, and one word follows.

namespace tiercel::megengine_lite {

// Two streams cover the data: the key's, and one keyed by the plain data's checksum. The last word
// is that checksum, masked by the key's stream and by the checksum of what lies between the two.
Bytes DecryptRc4(ByteSpan data, ByteSpan key);

// The key's stream alone covers the data. The last word is the checksum of the covered data.
Bytes DecryptFastRc4(ByteSpan data, ByteSpan key);

// What Lite's packing tools use unless they are given another.
Bytes DefaultRc4Key();

}  // namespace tiercel::megengine_lite
