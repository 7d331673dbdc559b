// Tiercel's runtime for C++17 and later: owners for the objects of tiercel.h, which states the
// full contracts. Failures are thrown as tiercel::Error.
#pragma once

#include "tiercel/model.hpp"
#include "tiercel/session.hpp"
#include "tiercel/tensor.hpp"
