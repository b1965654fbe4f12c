// graph_seeds FOLDER: writes random graphs that the fuzzer will compile and run, fused and not, in each form.
#include <array>

#include "graph/file.h"
#include "graph/text.h"
#include "passes/pipeline.h"
#include "small_graph.h"
#include "support/error.h"
#include "test_helpers/control_graphs.h"
#include "test_helpers/random_graph.h"

namespace {

constexpr uint64_t kSeeds = 600;
/// In a longer file, most mutations would land among the constants.
constexpr size_t kMostCharacters = 3000;
constexpr std::array kForms = {"fb", "txt", "fb", "txt", "json"};

}  // namespace

int main(int count, char** words) {
  if (count != 2) return 2;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    fg::Graph graph = fg::test::random_graph(seed, {.most_steps = 2}).graph;
    if (seed % 7 == 0) graph = fg::test::nested_in_control(graph, seed);
    if (!fg::fuzz::is_small(graph) || fg::to_text(graph).size() > kMostCharacters) continue;
    if (seed % 3 == 0) graph = fg::passes::optimize(std::move(graph), {});
    fg::write_model({{graph}}, fmt::format("{}/{}.{}", words[1], seed, kForms[seed % kForms.size()]));
  }
  for (size_t index = 0; const fg::test::ControlCase& example : fg::test::control_cases()) {
    fg::write_model({{example.graph}},
                    fmt::format("{}/control{}.{}", words[1], index, kForms[index % kForms.size()]));
    ++index;
  }
}
