#pragma once

#include <vector>

#include "serialization/lowering/blocker_collector.h"
#include "serialization/mge/source.h"

namespace tiercel::mge {

// The dimensions of each input, in the order of InputsOf.
using Signature = std::vector<std::vector<graph::DeclaredDim>>;

std::vector<const SourceTensor*> InputsOf(const SourceGraph& source);

// The shapes that the model was traced with.
Signature DeclaredSignature(const SourceGraph& source);

graph::Graph Lower(const SourceGraph& source, const Signature& signature,
                   BlockerCollector* collector = nullptr);

// A file states only the shapes that the model was traced with. This finds by trial which
// dimensions can have other sizes, and leaves those open. Throws if the declared shapes do not fit.
Signature FindSignature(const SourceGraph& source);

}  // namespace tiercel::mge
