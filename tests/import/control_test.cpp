// Loops and sequences.
#include <gmock/gmock.h>

#include "model_file.h"
#include "support/error.h"

namespace fg {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Adds the outer `x` to a total for `count` steps, or until `stop`, which may read the step `i`, is true.
ModelFile summing_loop(int64_t count, std::string_view stop) {
  return ModelFile(fmt::format(R"((float[2] x) => (float total, float steps)
    <int64 count = {{{}}}, bool yes = {{1}}, int64 one = {{1}}, float zero = {{0}}> {{
    total, steps = Loop<body = b (int64 i, bool going, float[2] sum) => (bool on, float next, float seen) {{
      next = Add(sum, x)
      seen = Identity(sum)
      top = ReduceMax(next)
      stop = {}
      on = Not(stop) }}>(count, yes, x) }})",
                               count, stop));
}

TEST(Loop, EndsAtItsCountOrWhenItsConditionFails) {
  EXPECT_THAT(summing_loop(3, "Not(going)").run({{1, 2}}), ElementsAre(4, 8));
  EXPECT_THAT(summing_loop(3, "Not(going)").run({{1, 2}}, 1), ElementsAre(1, 2, 2, 4, 3, 6));
  EXPECT_THAT(summing_loop(9, "Equal(i, one)").run({{1, 2}}, 1), ElementsAre(1, 2, 2, 4));
}

TEST(Loop, OfNoStepsGivesItsInitialValuesAndAnEmptyStack) {
  const ModelFile file = summing_loop(0, "Not(going)");
  EXPECT_THAT(file.run({{1, 2}}), ElementsAre(1, 2));
  const Graph graph = file.import();
  EXPECT_THAT(graph.shape(graph.outputs[1].value), ElementsAre(0, 2));
}

TEST(Loop, MayBeEndedByTheDataLongBeforeItsCount) {
  const ModelFile file = summing_loop(1'000'000'000, "Less(zero, top)");
  EXPECT_THAT(file.run({{-1, 2}}, 1), ElementsAre(-1, 2));
  EXPECT_LT(file.import().commands.size(), 20);
}

TEST(Scan, TakesItsAxesAndDirections) {
  const ModelFile file(R"((float[2] start, float[2, 3] x) => (float last, float y) {
    last, y = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                   scan_output_axes = [-1], scan_output_directions = [1],
                   body = b (float[2] sum, float[2] column) => (float next, float seen) {
      next = Add(sum, column)
      seen = Identity(next) }>(start, x) })");
  EXPECT_THAT(file.run({{0, 100}, {1, 2, 3, 4, 5, 6}}, 1), ElementsAre(6, 5, 3, 115, 111, 106));
}

TEST(Sequences, AreSplitEditedMappedAndJoined) {
  const ModelFile file(R"((float[5] x) => (float y) <int64 two = {2}, int64 first = {0}, int64 last = {-1}> {
    pieces = SplitToSequence(x, two)
    tail = SequenceAt(pieces, last)
    fewer = SequenceErase(pieces)
    turned = SequenceInsert(fewer, tail, first)
    scaled = SequenceMap<body = b (float piece, float by) => (float r) { r = Mul(piece, by) }>(turned, tail)
    y = ConcatFromSequence<axis = 0>(scaled) })");
  EXPECT_THAT(file.run({{1, 2, 3, 4, 5}}), ElementsAre(25, 5, 10, 15, 20));
}

TEST(Sequences, GrowInALoop) {
  const ModelFile file(R"((float[2] x) => (float y) <int64 count = {3}, bool yes = {1}> {
    empty = SequenceEmpty()
    rows = Loop<body = b (int64 i, bool going, float list) => (bool on, float longer) {
      factor = Cast<to = 1>(i)
      row = Mul(x, factor)
      longer = SequenceInsert(list, row)
      on = Identity(going) }>(count, yes, empty)
    y = ConcatFromSequence<axis = -1, new_axis = 1>(rows) })");
  EXPECT_THAT(file.run({{1, 5}}), ElementsAre(0, 1, 2, 0, 5, 10));
}

TEST(Sequences, AreNotTensors) {
  const auto refusal = [](std::string_view node) {
    return ModelFile(
               fmt::format("(float[2] x) => (float y) <int64 one = {{1}}> {{ s = SequenceConstruct(x) {} }}",
                           node))
        .refusal();
  };
  EXPECT_THAT(refusal("y = Relu(s)"), HasSubstr("input 0 must be a tensor, not a sequence"));
  EXPECT_THAT(refusal("y = SequenceAt(x, one)"), HasSubstr("input 0 must be a sequence"));
  EXPECT_THAT(refusal("y = SequenceAt(s, one)"), HasSubstr("position 1 is out of range"));
  EXPECT_THAT(refusal("y = Identity(s)"), HasSubstr(R"(output "y" must be a tensor)"));
}

}  // namespace
}  // namespace fg
