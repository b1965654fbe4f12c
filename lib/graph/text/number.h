// One element as text. Printing and then parsing keeps every bit.
#pragma once

#include <string>
#include <string_view>

#include "graph/tensor.h"

namespace fg::text {

std::string print_element(const Tensor& tensor, int64_t index);
/// A number that the dtype cannot hold is an Error.
void parse_element(std::string_view spelling, Tensor& tensor, int64_t index);

Tensor parse_scalar(std::string_view spelling, DType dtype);

}  // namespace fg::text
