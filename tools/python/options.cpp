#include "options.h"

#include <fmt/format.h>

#include "support/quote.h"

namespace fg::python {
namespace {

using Name = std::optional<std::string>;
using Names = std::vector<std::string>;

}  // namespace

engine::LoadOptions Options::loading(const std::string& path) const {
  engine::LoadOptions options{.frozen = borrow(constants_),
                              .shapes = get<engine::Shapes>("shapes"),
                              .dims = get<engine::SizeLists>("dims"),
                              .data_sizes = get<std::optional<DataSizes>>("data_sizes"),
                              .outputs = get<Names>("outputs"),
                              .weights = weights(path),
                              .threads = engine::thread_count(get<std::optional<int>>("threads"))};
  for (const auto& [name, ends] : get<engine::SizeLists>("ranges")) {
    if (ends.size() != 2) fail("the range of {} must be a lowest and a highest size", quote(name));
    options.ranges[name] = {ends.front(), ends.back()};
  }
  return options;
}

engine::CompileOptions Options::compiling() const {
  engine::CompileOptions options{.machine = jit::find_machine(get<std::string>("cpu", "native")),
                                 .disabled_passes = disabled_passes(),
                                 .threads = engine::thread_count(get<std::optional<int>>("threads"))};
  options.ask_for(engine::find_precision(get<Name>("precision")));
  options.use_device(get<std::string>("device", "cpu"));
  return options;
}

std::vector<std::string> Options::disabled_passes() const {
  Names disabled = get<Names>("disable_passes");
  const std::vector<std::string_view> known = passes::pass_names();
  for (const std::string& pass : disabled) {
    if (std::ranges::count(known, pass) == 0)
      fail("no pass is named {}; the passes are {}", quote(pass), fmt::join(known, ", "));
  }
  return disabled;
}

engine::SessionOptions Options::for_session(const std::string& path) const {
  return {.shapes = get<engine::Shapes>("shapes"),
          .dims = get<engine::Sizes>("dims"),
          .threads = get<std::optional<int>>("threads"),
          .max_shapes = get<int>("max_shapes"),
          .is_lazy = get<bool>("lazy"),
          .precision = engine::find_precision(get<Name>("precision")),
          .maps_files = get<bool>("map"),
          .weights = weights(path),
          .outputs = get<Names>("outputs"),
          .constants = borrow(constants_),
          .disabled_passes = disabled_passes(),
          .device = get<std::string>("device", "cpu"),
          .workers = get<bool>("spin", true) ? runtime::Workers::Spinning : runtime::Workers::Sleeping};
}

std::optional<WeightFormat> Options::weights(const std::string& path) const {
  return engine::find_weight_format(get<Name>("weights"), get<Name>("precision"), path);
}

}  // namespace fg::python
