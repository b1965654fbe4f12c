// The helpers of the C back end, on OpenCL's vectors.
#pragma once

#include <span>

#include "jit/c/helpers.h"

namespace fg::jit::opencl {

/// A scalar if the width is 1.
std::string vector_type(DType dtype, int64_t width);

/// Each method gives the name of a function, and defines it on first use. All its operands have that width.
class VectorHelpers {
 public:
  /// `operands` has the type of each.
  std::string function(Function function, std::span<const DType> operands, DType result, int64_t width);
  std::string multiply_add(DType dtype, int64_t width);
  std::string dot_bytes(int64_t width);

  /// The text that goes before the kernels.
  std::string definitions() const;

 private:
  std::string scalar_function(Function function, DType from, DType to);
  std::string define(const std::string& scalar, std::span<const DType> operands, DType result, int64_t width,
                     std::string body = "");

  c::Helpers helpers_;
};

}  // namespace fg::jit::opencl
