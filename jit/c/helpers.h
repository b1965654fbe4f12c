#pragma once

#include <set>
#include <string>

#include "graph/function.h"
#include "graph/type.h"

namespace fg::jit::c {

/// The statements of the helper for a function, whose operands are `a`, `b` and `c`. Arithmetic and library
/// calls on floats give a `result_type`, which may be an OpenCL vector.
std::string function_body(Function function, DType from, DType to, std::string_view result_type);

/// The small static functions that kernels call. Each method gives the name of one, and defines it on first
/// use, since compilers warn of those that nothing calls.
class Helpers {
 public:
  /// `from` is the type of the last operand.
  std::string function(Function function, DType from, DType to);
  std::string multiply_add(DType dtype);
  std::string dot_bytes();
  /// `T load(const unsigned char* buffer, int64_t index)`
  std::string load(DType dtype);
  /// `void store(unsigned char* buffer, int64_t index, T value)`
  std::string store(DType dtype);

  const std::string& definitions() const { return definitions_; }

  /// Defines another function, unless one has that name already, and returns the name.
  std::string define(std::string_view result, std::string name, std::string_view parameters,
                     std::string_view body);

 private:
  std::set<std::string> names_;
  std::string definitions_;
};

}  // namespace fg::jit::c
