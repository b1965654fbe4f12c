#pragma once

#include <string_view>

#include "import/term.h"

namespace fg::importer {

/// NumPy's `einsum`, as transposes, sums and one product for each operand after the first.
Term einsum(std::string_view equation, const std::vector<Term>& operands);

}  // namespace fg::importer
