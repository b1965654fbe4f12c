#include "runtime/gemm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <random>
#include <tuple>

namespace fg::runtime {
namespace {

constexpr std::array kLevels{GemmLevel::Avx2, GemmLevel::AvxVnni, GemmLevel::Avx512, GemmLevel::Avx512Vnni,
                             GemmLevel::Avx512Bf16};

constexpr std::array kLevelNames{"Avx2", "AvxVnni", "Avx512", "Avx512Vnni", "Avx512Bf16"};

bool cpu_has(GemmLevel level) {
  const bool has_avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512vl");
  const bool has_vnni = has_avx512 && __builtin_cpu_supports("avx512vnni");
  const bool has_bf16 = has_vnni && __builtin_cpu_supports("avx512bf16");
  return std::array<bool, 5>{true, __builtin_cpu_supports("avxvnni"), has_avx512, has_vnni,
                             has_bf16}[static_cast<size_t>(level)];
}

using Numbers = std::vector<int32_t>;

/// As floats or bf16, whole numbers this small have exact sums.
Numbers drawn(int64_t count, DType operands, bool is_signed) {
  std::minstd_rand engine(count);
  const int low = operands != DType::I8 ? -30 : is_signed ? -128 : 0;
  std::uniform_int_distribution<int32_t> any(low, operands != DType::I8 ? 30 : low + 255);
  Numbers numbers(count);
  for (int32_t& number : numbers) number = any(engine);
  return numbers;
}

std::vector<std::byte> stored(const Numbers& numbers, bool as_floats, int64_t bytes) {
  std::vector<std::byte> memory(numbers.size() * bytes);
  for (size_t index = 0; index < numbers.size(); ++index) {
    const uint32_t bits =
        as_floats ? std::bit_cast<uint32_t>(static_cast<float>(numbers[index])) >> (32 - 8 * bytes)
                  : numbers[index];
    std::memcpy(&memory[index * bytes], &bits, bytes);
  }
  return memory;
}

/// Every term of the product, as offsets into each matrix. The last reaches the end of all three.
std::vector<GemmLoop> terms_of(const GemmShape& shape) {
  const int64_t word = kWordBytes / size_of(shape.dtype);
  std::vector<GemmLoop> loops{shape.rows, shape.depth, {shape.columns, 0, word, 1}, {word, 1, 1, 0}};
  loops.insert(loops.end(), shape.batches.begin(), shape.batches.end());
  loops.insert(loops.end(), shape.repeats.begin(), shape.repeats.end());
  return points_of(loops);
}

void expect_exact(GemmLevel level, const GemmShape& shape, const Numbers& a, const Numbers& b) {
  const std::vector<GemmLoop> terms = terms_of(shape);
  const Numbers before = drawn(terms.back().c + 1, DType::F32, true);
  Numbers want = before;
  for (const GemmLoop& term : terms) want[term.c] = shape.resumes ? before[term.c] : 0;
  for (const GemmLoop& term : terms) want[term.c] += a[term.a] * b[term.b];

  const bool as_floats = shape.dtype != DType::I8;
  const int64_t bytes = size_of(shape.dtype);
  std::vector<std::byte> c = stored(before, as_floats, kWordBytes);
  const auto gemm = make_gemm(shape, level);
  gemm->call(gemm.get(), stored(a, as_floats, bytes).data(), stored(b, as_floats, bytes).data(), c.data(),
             nullptr);
  EXPECT_TRUE(c == stored(want, as_floats, kWordBytes))
      << shape.rows.extent << "x" << shape.depth.extent << "x" << shape.columns;
}

void expect_exact(GemmLevel level, const GemmShape& shape) {
  const GemmLoop last = terms_of(shape).back();
  expect_exact(level, shape, drawn(last.a + 1, shape.dtype, false), drawn(last.b + 1, shape.dtype, true));
}

/// `depth` is in words, and each row of each matrix is followed by `gap` elements.
GemmShape plain_shape(DType operands, int64_t rows, int64_t depth, int64_t columns, int64_t gap = 0) {
  const int64_t word = kWordBytes / size_of(operands);
  return {.dtype = operands,
          .rows = {rows, depth * word + gap, 0, columns + gap},
          .depth = {depth, word, columns * word + gap, 0},
          .columns = columns};
}

/// `make_gemm` falls back to a lower level on a CPU that lacks the one asked for. The test would then pass
/// without having run that level's code, so it is skipped instead.
class Gemms : public testing::TestWithParam<std::tuple<DType, GemmLevel>> {
 protected:
  void SetUp() override {
    if (!cpu_has(level())) GTEST_SKIP() << "this CPU lacks " << kLevelNames[static_cast<size_t>(level())];
  }

  static DType operands() { return std::get<DType>(GetParam()); }
  static GemmLevel level() { return std::get<GemmLevel>(GetParam()); }
};

std::string case_name(const testing::TestParamInfo<Gemms::ParamType>& info) {
  const auto [operands, level] = info.param;
  const std::string type = operands == DType::F32 ? "F32" : operands == DType::BF16 ? "Bf16" : "I8";
  return type + "On" + kLevelNames[static_cast<size_t>(level)];
}

TEST_P(Gemms, AreExactAtRaggedSizes) {
  for (const int64_t rows : {1, 2, 5, 7, 15}) {
    for (const int64_t columns : {1, 7, 8, 17, 32, 43, 64, 83}) {
      GemmShape shape = plain_shape(operands(), rows, (rows + columns) % 19 + 1, columns, rows % 2 * 4);
      shape.resumes = (rows + columns) % 3 == 0;
      expect_exact(level(), shape);
    }
  }
  expect_exact(level(), plain_shape(operands(), 9, 201, 33));
}

TEST_P(Gemms, OpenOnesAreExactInTheirLivePartAndStayInsideTheirMatrices) {
  const int64_t word = word_elements(operands());
  const bool as_floats = operands() != DType::I8;
  for (const int64_t most_rows : {31, 32}) {
    GemmShape shape = plain_shape(operands(), most_rows, 150, 83);
    shape.repeats = {{2, most_rows * shape.rows.a, 0, most_rows * shape.rows.c}};
    shape.open = {true, true, true};
    const auto gemm = make_gemm(shape, level());
    const GemmLoop last = terms_of(shape).back();
    const Numbers b = drawn(last.b + 1, operands(), true);
    for (const auto& live :
         {std::array<int64_t, 4>{1, 1, 1, 1}, {17, 16, 7, 2}, {65, 130, 25, 1}, {83, 150, most_rows, 2}}) {
      // The terms are 0 up to the next whole step, and must not be read after it.
      Numbers a = drawn(last.a + 1, operands(), false);
      for (int64_t index = 0; index < std::ssize(a); ++index) {
        const int64_t term = index % shape.rows.a / word;
        if (term >= live[kLiveDepth] && term < round_up(live[kLiveDepth], kTermStep)) a[index] = 0;
      }
      GemmShape part = shape;
      part.columns = live[kLiveColumns];
      part.depth.extent = live[kLiveDepth];
      part.rows.extent = live[kLiveRows];
      part.repeats[0].extent = live[kLiveRepeats];
      Numbers want(last.c + 1);
      std::vector<bool> is_live(want.size());
      for (const GemmLoop& term : terms_of(part)) {
        want[term.c] += a[term.a] * b[term.b];
        is_live[term.c] = true;
      }
      const std::vector<std::byte> wanted = stored(want, as_floats, kWordBytes);
      constexpr std::byte kUntouched{0x5a};
      std::vector<std::byte> c(wanted.size() + kCacheLine, kUntouched);
      gemm->call(gemm.get(), stored(a, as_floats, size_of(operands())).data(),
                 stored(b, as_floats, size_of(operands())).data(), c.data(), live.data());
      int64_t wrong = 0;
      for (size_t byte = 0; byte < c.size(); ++byte)
        wrong += (byte >= wanted.size() ? c[byte] != kUntouched
                                        : is_live[byte / kWordBytes] && c[byte] != wanted[byte])
                     ? 1
                     : 0;
      EXPECT_EQ(wrong, 0) << testing::PrintToString(live);
    }
  }
}

TEST_P(Gemms, TakePitchesThatAreNoWholeWords) {
  for (const int64_t gap : {1, 2, 3}) expect_exact(level(), plain_shape(operands(), 5, 6, 20, gap));
}

TEST_P(Gemms, SumOverTapsWhoseRowsOverlap) {
  const int64_t word = kWordBytes / size_of(operands());
  expect_exact(level(), {.dtype = operands(),
                         .rows = {10, 2 * word, 0, 24},
                         .depth = {23, word, 24 * word, 0},
                         .columns = 24,
                         .batches = {{3, 50 * word, 23 * 24 * word, 0}},
                         .repeats = {{2, 100 * word, 0, 240}}});
}

INSTANTIATE_TEST_SUITE_P(Of, Gemms,
                         testing::Combine(testing::Values(DType::F32, DType::BF16, DType::I8),
                                          testing::ValuesIn(kLevels)),
                         case_name);

class Int8Gemms : public Gemms {};

TEST_P(Int8Gemms, DoNotSaturate) {
  for (const int32_t weight : {-128, 127})
    expect_exact(level(), plain_shape(DType::I8, 2, 192, 16), Numbers(2 * 768UL, 255),
                 Numbers(16 * 768UL, weight));
}

INSTANTIATE_TEST_SUITE_P(Of, Int8Gemms,
                         testing::Combine(testing::Values(DType::I8), testing::ValuesIn(kLevels)), case_name);

TEST(GemmShapes, SurviveEncoding) {
  const std::vector<GemmShape> shapes{{DType::I8,
                                       {2, 3, 4, 5},
                                       {6, 7, 8, 9},
                                       10,
                                       {{11, 12, 13, 14}, {15, -16, 17, 18}},
                                       {{19, 20, 21, 22}},
                                       true},
                                      plain_shape(DType::BF16, 3, 5, 7)};
  EXPECT_TRUE(decode_shapes(encode_shapes(shapes)) == shapes);
}

TEST(GemmLevels, GiveNarrowOperandsToTheLibraryOnlyWhereTheCpuHasTheirInstructions) {
  const bool has_vnni = __builtin_cpu_supports("avx512vnni") != 0;
  const bool has_avx_vnni = __builtin_cpu_supports("avxvnni") != 0;
  const bool has_avx512 = __builtin_cpu_supports("avx512vl") != 0;
  const bool has_bf16 = __builtin_cpu_supports("avx512bf16") != 0;
  for (const GemmLevel level : kLevels) {
    EXPECT_TRUE(has_instructions(DType::F32, level));
    EXPECT_EQ(
        has_instructions(DType::I8, level),
        (has_vnni && level >= GemmLevel::Avx512Vnni) ||
            (has_avx_vnni && (level == GemmLevel::AvxVnni || (level > GemmLevel::AvxVnni && !has_avx512))));
    EXPECT_EQ(has_instructions(DType::BF16, level), has_bf16 && level == GemmLevel::Avx512Bf16);
  }
}

}  // namespace
}  // namespace fg::runtime
