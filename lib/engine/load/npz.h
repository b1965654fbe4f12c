// NumPy's archive of named arrays.
#pragma once

#include <map>
#include <string>

#include "graph/tensor.h"

namespace fg::engine {

/// Takes what `numpy.savez` and `numpy.savez_compressed` write.
std::map<std::string, Tensor> read_npz(const std::string& path);

}  // namespace fg::engine
