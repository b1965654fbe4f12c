#include "engine/load/ladder.h"
#include "support/log.h"

#include <fmt/core.h>

#include <bit>

namespace fg::engine {

int64_t capacity_for(int64_t size) {
  // Padding takes address space and spreads rows apart, so the rungs are closer where tensors are large.
  for (const int64_t rung : {0, 1, 16, 64, 256, 512, 1024}) {
    if (size <= rung) return rung;
  }
  constexpr int64_t kTopRung = int64_t{1} << 62;
  if (size > kTopRung) return size;
  const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  return size <= power / 4 * 3 ? power / 4 * 3 : power;
}

importer::Traced import_open(const ForeignModel& model, ImportOptions options, const Shapes& shapes,
                             const Sizes& capacities) {
  importer::Traced traced;
  options.open_sizes = {
      .example_shapes = shapes,
      .capacity =
          [&](const std::string& name, int64_t example) {
            return example > 0 && capacities.contains(name) ? capacities.at(name) : capacity_for(example);
          },
      .on_specialization = [&](const std::string& reason) { traced.specialization = reason; }};
  traced.graph = model.import(options);
  return traced;
}

void log_probe(const std::string& reason) {
  log::info("a first run must measure sizes in the data, since {}", reason);
}

std::string describe_specialization(const std::string& reason) {
  return fmt::format("the model is compiled again for each new shape, because {}", reason);
}

}  // namespace fg::engine
