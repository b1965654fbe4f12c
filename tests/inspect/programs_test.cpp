#include <thread>

#include "engine/load/load.h"
#include "engine/seeded_inputs.h"
#include "inspect/check.h"
#include "inspect/dump.h"
#include "inspect/explain.h"
#include "test_helpers/control_graphs.h"
#include "test_helpers/files.h"

namespace fg::inspect {
namespace {

using test::InFolder;
using test::refuses;
using test::tensor;

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Program program_of(const std::string& text) { return engine::prepare(parse_text(text), {}); }

/// Three kernels in a row, of which the second applies `function`.
std::string chain(const std::string& function) {
  return fmt::format(R"(input x: f32[3,11]
                        a = plugin(x, kernel=0) {{ input p: f32[3,11]; q = exp(p) from "first"; output q }}
                        b = plugin(a, kernel=1) {{ input p: f32[3,11]; q = {}(p, 2) from "second"; output q }}
                        y = plugin(b, kernel=2) {{ input p: f32[3,11]; q = neg(p) from "third"; output q }}
                        output y)",
                     function);
}

struct Checked {
  CheckReport report;
  std::string text;
};

Checked check_against(Program program, const std::string& original) {
  const engine::Executable executable(std::move(program), {}, 2);
  const Baseline baseline{"the original", parse_text(original)};
  CheckReport report = check(executable, engine::with_seeded_inputs(baseline.graph, {}), {&baseline, 1});
  std::string text = to_text(report, executable.program());
  return {std::move(report), std::move(text)};
}

using Check = InFolder;

TEST_F(Check, PassesRightKernels) {
  const auto [report, text] = check_against(program_of(chain("mul")), chain("mul"));
  EXPECT_TRUE(report.passed());
  EXPECT_THAT(text, AllOf(HasSubstr(": 3 of 3\n"), HasSubstr("\npassed"), Not(HasSubstr("nothing"))));
}

TEST_F(Check, FindsAWrongKernelInALaterStepOfALoop) {
  const auto looped = [](std::string_view function) {
    return fmt::format(R"(input x: f32[3,11]
                          steps, y = loop(i64{{3}}, x, carried=1) {{
                            input i: i64, h: f32[3,11]
                            output {}(h, cast(i, f32))
                          }}
                          output y)",
                       function);
  };
  EXPECT_TRUE(check_against(program_of(looped("add")), looped("add")).report.passed());
  EXPECT_FALSE(check_against(program_of(looped("sub")), looped("add")).report.passed());
}

TEST(Views, ShowTheKernelsInsideBranchesAndLoops) {
  for (const test::ControlCase& example : test::control_cases()) {
    const Program program = engine::prepare(example.graph, {});
    const std::string text = to_text(program);
    const std::string dot = to_dot(program);
    for (size_t step = 0; step < program.steps.size(); ++step) {
      EXPECT_THAT(text, HasSubstr(fmt::format("step {}", step)));
      EXPECT_THAT(dot, HasSubstr(fmt::format("step {}", step)));
    }
    for (const Crossing& crossing : explain(program).crossings) EXPECT_THAT(crossing.code, Not(IsEmpty()));
  }
}

TEST_F(Check, ReadsThePartsOfAConcatThroughTheirStrides) {
  const std::string graph = R"(input x: f32[5,3], y: f32[5,1]
                               a = exp(x)
                               output concat(a, tanh(y), neg(a), axis=1))";
  const Program program = engine::prepare(parse_text(graph), {.disabled_passes = {"fuse"}});
  ASSERT_EQ(program.steps.size(), 3) << "the concat itself has no step";
  const auto [report, text] = check_against(program, graph);
  EXPECT_TRUE(report.passed()) << text;
}

TEST_F(Check, NamesAPlantedWrongKernelAndNotThoseAfterIt) {
  Program program = program_of(chain("mul"));
  program.kernels = program_of(chain("add")).kernels;
  const auto [report, text] = check_against(program, chain("mul"));
  EXPECT_FALSE(report.passed());
  EXPECT_THAT(text, AllOf(HasSubstr(": 2 of 3\n"), HasSubstr("differs is step 1"), HasSubstr("\"second\""),
                          HasSubstr("the worst is at [")));

  ASSERT_TRUE(report.reproducer);
  const std::vector<std::string> replay = write_reproducer(*report.reproducer, ".");
  const engine::Loaded loaded = engine::load(replay.front(), {.inputs = {replay.back()}});
  Program alone = engine::prepare(loaded.model.graphs.front(), {});
  EXPECT_TRUE(check(engine::Executable(alone, {}, 1), loaded.inputs, {}).passed());
  alone.kernels = {program.kernels[program.steps[1].kernel.value()]};
  EXPECT_FALSE(check(engine::Executable(alone, {}, 1), loaded.inputs, {}).passed());
}

TEST_F(Check, CatchesAKernelThatSkipsZerosWhichFreshMemoryHoldsAnyway) {
  const std::string graph = "input x: f32[8]; output exp(pad(mul(x, 0), before=[1]))";
  Program program = engine::prepare(parse_text(graph), {.disabled_passes = {"fuse"}});
  program.kernels[program.steps.front().kernel.value()].phases.clear();
  EXPECT_FALSE(check_against(program, graph).report.passed());
}

TEST_F(Check, CatchesAPlantedWrongRewrite) {
  const auto [report, text] = check_against(program_of(chain("add")), chain("mul"));
  EXPECT_FALSE(report.passed());
  EXPECT_FALSE(report.reproducer);
  EXPECT_THAT(text, HasSubstr("every kernel matches its body, but the outputs differ"));
}

TEST_F(Check, SaysWhenAComparisonProvesNothing) {
  const auto text_for = [](const std::string& output) {
    const std::string graph = "input x: f32[9]; output " + output;
    return check_against(program_of(graph), graph).text;
  };
  EXPECT_THAT(text_for("sqrt(sub(x, 2))"), AllOf(HasSubstr("all NaN"), HasSubstr("inconclusive")));
  EXPECT_THAT(text_for("max(sub(x, 2), 0)"), AllOf(HasSubstr("all zeros"), HasSubstr("inconclusive")));
  EXPECT_THAT(text_for("mul(x, 1e-6)"), AllOf(Not(HasSubstr("nothing")), HasSubstr("\npassed")));
}

TEST_F(Check, RefusesAnOriginalWithOtherOutputs) {
  EXPECT_THAT([] { check_against(program_of(chain("mul")), "input x: f32[3,11]; output x, x"); },
              refuses("the original: it has 2 outputs"));
}

TEST(Executable, AnIndexOutOfRangeNamesItsNode) {
  const engine::Executable lookup(
      program_of(R"(input i: i64[2]; y = gather(f32[3]{5, 6, 7}, i) from "lookup"; output y)"), {}, 1);
  EXPECT_THAT([&] { lookup.run({{tensor("i64[2]{0, 3}")}}); },
              refuses(R"(gather from "lookup": an index is out of range for an axis of size 3)"));
  EXPECT_THAT(lookup.run({{tensor("i64[2]{-1, 0}")}}).front().to_doubles(), ElementsAre(7, 5));
}

TEST(Executable, RefusesInputsOfAnotherTypeOrNumber) {
  const engine::Executable executable(program_of(chain("mul")), {}, 1);
  EXPECT_THAT([&] { executable.run({}); }, refuses("inputs number 1"));
  EXPECT_THAT([&] { executable.run({{tensor("f32[3]{1}")}}); },
              refuses("takes f32[3,11], but is given f32[3]"));
}

TEST(Executable, OutputsMayBeInputsConstantsViewsOrRepeated) {
  const engine::Executable executable(
      program_of("input x: f32[2]; y = neg(x); output x, f32[1]{3}, y, y, reshape(y, [2,1])"), {}, 1);
  std::vector<std::vector<double>> outputs;
  for (const Tensor& output : executable.run({{tensor("f32[2]{1, 2}")}}))
    outputs.push_back(output.to_doubles());
  EXPECT_EQ(outputs, (std::vector<std::vector<double>>{{1, 2}, {3}, {-1, -2}, {-1, -2}, {-1, -2}}));
}

constexpr const char* kNetwork = R"(
  input x: f32[67,130]
  h = tanh(matmul(x, f32[130,75] random(1)))
  output div(h, reduce_sum(abs(h), [1])))";

TEST(Executable, GivesTheSameBitsOnAnyThreadsAndToConcurrentCallers) {
  const std::vector<Tensor> inputs = {tensor("f32[67,130] random(2)")};
  const std::vector<double> want =
      engine::Executable(program_of(kNetwork), {}, 1).run(inputs).front().to_doubles();
  const engine::Executable shared(program_of(kNetwork), {}, 7);
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int round = 0; round < 20; ++round) ASSERT_EQ(shared.run(inputs).front().to_doubles(), want);
    });
  }
}

TEST(Executable, RunsSixteenLanesOnAnAvx2Machine) {
  const engine::CompileOptions options{.machine = jit::find_machine("avx2"), .target = {.vector_bytes = 64}};
  const Baseline baseline{"the original", parse_text(kNetwork)};
  const engine::Executable executable(engine::prepare(baseline.graph, options), options, 2);
  EXPECT_TRUE(check(executable, engine::with_seeded_inputs(baseline.graph, {}), {&baseline, 1}).passed());
}

TEST(Prepare, TakesAFusedGraphAsItIsAndOptimizesAnother) {
  EXPECT_EQ(program_of(chain("mul")).steps.size(), 3);
  EXPECT_EQ(program_of("input x: f32[3,11]; output neg(mul(exp(x), 2))").steps.size(), 1);
}

constexpr const char* kBoundaries = R"(
  input x: f32[4,8]
  small = plugin(x, kernel=0) { input p: f32[4,8]; q = reduce_sum(p, [1]) from "sum"; output q }
  large = plugin(small, x, kernel=1) {
    boundary 0 "first-code" "The first reason."
    input p: f32[4,1], r: f32[4,8]
    q = sub(r, p) from "centre"
    s = exp(q) from "exp"
    output s
  }
  flat = reshape(large, [32]) from "flatten"
  y = plugin(flat, kernel=2) {
    boundary 0 "second-code" "The second reason."
    input p: f32[32]; q = tanh(p) from "tanh"; output q
  }
  z = plugin(x, kernel=3) { input p: f32[4,8]; q = abs(p) from "aside"; output q }
  output y, z)";

Explanation explained(const std::vector<std::string>& nodes) {
  return explain(program_of(kBoundaries), nodes);
}

auto has_code(const std::string& code) { return Field(&Crossing::code, code); }

TEST(Explain, ListsCrossingsLargestFirstAndLooksThroughViews) {
  const std::vector<Crossing> crossings = explained({}).crossings;
  ASSERT_THAT(crossings, ElementsAre(has_code("second-code"), has_code("first-code")));
  EXPECT_EQ(crossings[0].type.bytes(), 128);
  EXPECT_EQ(crossings[0].detail, "The second reason.");
  EXPECT_THAT(crossings[0].writer.nodes, ElementsAre("exp"));
  EXPECT_THAT(crossings[1].reader.nodes, ElementsAre("centre"));
}

TEST(Explain, OneNodeKeepsToItsKernel) {
  EXPECT_THAT(explained({"sum"}).crossings, ElementsAre(has_code("first-code")));
  EXPECT_THAT(explained({"aside"}).crossings, IsEmpty());
  EXPECT_THAT([] { explained({"typo"}); }, refuses("\"typo\""));
}

TEST(Explain, TwoNodesShareAKernelOrAreKeptApartOrAreIndependent) {
  EXPECT_THAT(explained({"centre", "exp"}).shared_steps, ElementsAre(1));
  EXPECT_THAT(explained({"exp", "tanh"}).crossings, ElementsAre(has_code("second-code")));
  EXPECT_THAT(explained({"tanh", "sum"}).crossings,
              ElementsAre(has_code("first-code"), has_code("second-code")));
  EXPECT_THAT(explained({"sum", "aside"}).summary, HasSubstr("Neither depends on the other"));
}

TEST(Dump, DrawsAClusterForEachStepAndAnEdgeForEachCrossing) {
  const std::string dot = to_dot(program_of(kBoundaries));
  EXPECT_THAT(dot, AllOf(HasSubstr("cluster_3"), Not(HasSubstr("cluster_4"))));
  EXPECT_THAT(dot, testing::ContainsRegex("step_1_[0-9]+ -> step_2_[0-9]+ .*f32.4,8."));
}

}  // namespace
}  // namespace fg::inspect
