// A model with open sizes is compiled for a few capacities, the rungs of a ladder. A graph runs any size up
// to its capacities, in a time that follows the true size.
#pragma once

#include <map>
#include <string>

#include "import/foreign_model.h"

namespace fg::engine {

/// By the name of a dimension.
using Sizes = std::map<std::string, int64_t>;
using SizeRanges = std::map<std::string, Interval>;
/// By the name of an input.
using Shapes = std::map<std::string, Shape>;

/// The lowest rung that holds a size. The rungs are 0, 1, 16, 64, 256, 512, 1024, and then two for each
/// doubling: 1536, 2048, 3072 and so on. The first two take only that very size.
int64_t capacity_for(int64_t size);

/// Imports a graph that takes the examples of `options`, or else `shapes`, and other sizes up to the same
/// rungs. A dimension in `capacities` gets that capacity instead.
importer::Traced import_open(const ForeignModel& model, ImportOptions options, const Shapes& shapes,
                             const Sizes& capacities = {});

/// For `ImportOptions::on_probe`, where the graph is about to be run.
void log_probe(const std::string& reason);

/// The warning for a `Traced::specialization`.
std::string describe_specialization(const std::string& reason);

}  // namespace fg::engine
