// In a matrix product, a vector is a row on the left and a column on the right.
#pragma once

#include "import/term.h"

namespace fg::importer::onnx {

inline Term as_left_matrix(Term a) { return a.rank() == 1 ? unsqueeze(a, 0) : a; }
inline Term as_right_matrix(Term b) { return b.rank() == 1 ? unsqueeze(b, 1) : b; }

/// Takes from the product of `a` and `b` the unit axes that they were given as matrices.
Term drop_vector_axes(Term product, Term a, Term b);

}  // namespace fg::importer::onnx
