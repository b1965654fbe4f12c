#include "test_helpers/random_graph.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/builder.h"
#include "graph/names.h"
#include "graph/verify.h"
#include "reference/reference.h"
#include "test_helpers/conditioning.h"
#include "test_helpers/tensors.h"

namespace fg::test {
namespace {

std::vector<Tensor> outputs_of(const RandomGraph& random) {
  return reference::run(random.graph, random.inputs);
}

bool has_nan(const Tensor& tensor) {
  return std::ranges::any_of(tensor.to_doubles(), [](double number) { return std::isnan(number); });
}

TEST(RandomGraph, DependsOnTheSeedAlone) {
  EXPECT_TRUE(identical(outputs_of(random_graph(5)), outputs_of(random_graph(5))));
  EXPECT_FALSE(identical(outputs_of(random_graph(5)), outputs_of(random_graph(6))));
}

TEST(RandomGraph, CoversEveryCommandFunctionAndType) {
  std::set<std::string> ops;
  std::set<DType> dtypes;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const Graph graph = random_graph(seed).graph;
    ASSERT_NO_THROW(verify(graph)) << "seed " << seed;
    for (const Command& command : graph.commands) {
      ops.insert(op_name(command.op));
      dtypes.insert(graph.type(command.output()).dtype);
    }
  }
  for (int function = 0; function <= static_cast<int>(Function::Select); ++function) {
    const std::string name(info(static_cast<Function>(function)).name);
    EXPECT_TRUE(ops.contains(name)) << name;
  }
  for (int reducer = 0; reducer <= static_cast<int>(Reducer::ArgMin); ++reducer) {
    EXPECT_TRUE(ops.contains(op_name(Reduce{static_cast<Reducer>(reducer)}))) << reducer;
  }
  for (const char* name : {"raster", "gather", "scatter", "scatter_sum", "scan_sum", "sort", "matmul", "conv",
                           "pool_sum", "pool_max"}) {
    EXPECT_TRUE(ops.contains(name)) << name;
  }
  EXPECT_EQ(dtypes.size(), static_cast<size_t>(DType::F64) + 1);
}

TEST(RandomGraph, HasNanAmongItsInputsOnlyWhenAsked) {
  int plain = 0;
  int special = 0;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    plain += std::ranges::any_of(random_graph(seed).inputs, has_nan);
    special += std::ranges::any_of(random_graph(seed, {.special_values = true}).inputs, has_nan);
  }
  EXPECT_EQ(plain, 0);
  EXPECT_GT(special, 5);
}

/// Whether each function in turn, applied to the result of the one before, is well conditioned.
bool is_well_conditioned(double number, std::initializer_list<Function> functions) {
  Graph graph;
  Builder builder(graph);
  const Tensor tensor = Tensor::scalar(DType::F32, number);
  ValueId value = builder.constant(tensor);
  std::optional<Observation> observation = Observation{tensor, tensor};
  for (const Function function : functions) {
    value = builder.apply(function, {value});
    observation = observe(graph, graph.commands.back(), {&*observation, 1}, 0);
    if (!observation) return false;
  }
  return true;
}

TEST(Conditioning, ADiscontinuityNeedsAnExactOperand) {
  EXPECT_TRUE(is_well_conditioned(0.3, {Function::Abs, Function::Floor}));
  EXPECT_FALSE(is_well_conditioned(0.3, {Function::Exp, Function::Floor}));
}

TEST(Conditioning, ASteepFunctionOfAnInexactOperandIsRefused) {
  EXPECT_TRUE(is_well_conditioned(1, {Function::Tanh, Function::Atanh}));
  EXPECT_FALSE(is_well_conditioned(6, {Function::Tanh, Function::Atanh}));
}

}  // namespace
}  // namespace fg::test
