#pragma once

#include "onnx_case.h"

namespace fg::onnx_case {

/// Runs all of ONNX's cases, and fails the current test for each that is wrong, or refused for no listed
/// reason. They come from the folder in the variable FUSE_GRAPH_ONNX_CASES, or else from libonnx-testdata.
void expect_conformance(const Runner& runner);

}  // namespace fg::onnx_case
