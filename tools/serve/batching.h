// Runs several requests as one, joined along dimension 0.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "tiercel/model.hpp"
#include "tools/serve/kserve.h"
#include "tools/serve/row_proof.h"

namespace tiercel::serve {

using Batch = std::span<const kserve::InferRequest* const>;

// Whether the model's shapes allow joining requests. Its rows may still affect each other.
bool HasRows(const Model& model);

// Whether they have few rows, and differ only in the number and values of those. It is transitive.
bool CanJoin(const kserve::InferRequest& a, const kserve::InferRequest& b);

// Whether each request would get the same answer from the joined run as from one of its own.
bool IsProved(Batch batch, RowProof& proof);

// The inputs of requests that can be joined. Strings still belong to the requests.
NamedTensors Join(Batch batch);

// Each request's rows of `outputs`, to which strings still belong. None if an output has not as
// many rows as the batch.
std::optional<std::vector<NamedTensors>> Split(const NamedTensors& outputs, Batch batch);

}  // namespace tiercel::serve
