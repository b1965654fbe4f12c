// Paired products must be as trustworthy as the direct sum. They are right on any CPU with AVX-512, so these
// tests run them even where they would be slower.
#include "runtime/paired/paired_gemm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <limits>
#include <random>

#include "runtime/paired/balance.h"
#include "runtime/paired/pairing.h"

namespace fg::runtime {
namespace {

using Floats = std::vector<float>;
using Entry = std::function<float(int64_t row, int64_t column, float normal)>;

constexpr int64_t kPanel = 64;
constexpr int64_t kColumns = 2 * kPanel;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

float as_drawn(int64_t /*row*/, int64_t /*column*/, float normal) { return normal; }

/// A product whose B is two packed panels, and whose entries are made from normally distributed numbers.
struct Product {
  Product(const Entry& of_a, const Entry& of_b, int64_t rows = 53, int64_t depth = 208)
      : shape{.rows = {rows, depth, 0, kColumns},
              .depth = {depth, 1, kPanel, 0},
              .columns = kPanel,
              .panels = {2, 0, depth * kPanel, kPanel},
              .pairs = true},
        a(rows * depth),
        b(depth * kColumns) {
    std::mt19937 engine(depth);
    std::normal_distribution<float> normal;
    for (int64_t step = 0; step < depth; ++step) {
      for (int64_t row = 0; row < rows; ++row) a[row * depth + step] = of_a(row, step, normal(engine));
      for (int64_t column = 0; column < kColumns; ++column)
        b[(column / kPanel * depth + step) * kPanel + column % kPanel] = of_b(step, column, normal(engine));
    }
  }

  Floats run(bool pairs, const int64_t* live = nullptr) const {
    GemmShape chosen = shape;
    chosen.pairs = pairs;
    EXPECT_TRUE(can_pair(chosen));
    const auto gemm = make_paired_gemm(chosen, GemmLevel::Avx512);
    Floats c(shape.rows.extent * kColumns * std::ssize(points_of(shape.repeats)), 7);
    gemm->call(gemm.get(), reinterpret_cast<const std::byte*>(a.data()),
               reinterpret_cast<const std::byte*>(b.data()), reinterpret_cast<std::byte*>(c.data()), live);
    return c;
  }

  /// The error of each result, as a share of the sum of its terms' magnitudes.
  std::vector<double> errors(const Floats& c) const {
    std::vector<GemmLoop> results = shape.repeats;
    results.insert(results.end(), {shape.rows, shape.panels, shape.column_loop()});
    std::vector<GemmLoop> sums = shape.batches;
    sums.push_back(shape.depth);
    const std::vector<GemmLoop> terms = points_of(sums);
    std::vector<double> shares;
    for (const GemmLoop& result : points_of(results)) {
      double sum = 0;
      double size = 0;
      for (const GemmLoop& at : terms) {
        const double term = double{a[result.a + at.a]} * b[result.b + at.b];
        sum += term;
        size += std::abs(term);
      }
      const float got = c[result.c];
      const bool is_exact = got == sum || (std::isnan(got) && std::isnan(sum));
      shares.push_back(is_exact ? 0 : std::isfinite(got + sum) ? std::abs(got - sum) / size : kInfinity);
    }
    return shares;
  }

  double worst_error(bool pairs) const { return std::ranges::max(errors(run(pairs))); }

  /// A row that was paired differs from the direct sum in some last bit.
  int64_t paired_rows() const {
    const Floats paired = run(true);
    const Floats direct = run(false);
    int64_t count = 0;
    for (size_t start = 0; start < paired.size(); start += kColumns) {
      const auto is_same = [](float x, float y) { return x == y || (std::isnan(x) && std::isnan(y)); };
      count += std::equal(&paired[start], &paired[start] + kColumns, &direct[start], is_same) ? 0 : 1;
    }
    return count;
  }

  GemmShape shape;
  Floats a;
  Floats b;
};

class PairedProducts : public testing::Test {
 protected:
  void SetUp() override {
    if (!__builtin_cpu_supports("avx512vl")) GTEST_SKIP() << "this CPU lacks AVX-512";
  }

  static void expect_accurate(const Product& product, int64_t paired_rows) {
    EXPECT_LE(product.worst_error(true), 4 * product.worst_error(false));
    EXPECT_EQ(product.paired_rows(), paired_rows);
  }
};

/// A power of two from 2^-24 to 2^24.
float wild_scale(int64_t index) { return std::ldexp(1.0F, static_cast<int>(index * 11 % 49) - 24); }

TEST_F(PairedProducts, AreAccurateAtEveryRemainderOfRowsAndDepth) {
  for (int64_t more = 0; more <= 6; ++more)
    expect_accurate({as_drawn, as_drawn, 48 + more, 96 + 16 * more}, 48 + more);
}

TEST_F(PairedProducts, SumOverTheTapsOfAWindow) {
  Product product(as_drawn, as_drawn, 80, 160);
  product.shape.rows = {25, 32, 0, kColumns};
  product.shape.repeats = {{2, 2000, 0, 25 * kColumns}};
  product.shape.depth.extent = 32;
  product.shape.batches = {{5, 96, 32 * kPanel, 0}};
  expect_accurate(product, 50);
}

TEST_F(PairedProducts, TakeADeepSumInSegments) {
  const Product product(
      [](int64_t row, int64_t step, float x) { return row == 3 && step == 2000 ? 1e6F : x; }, as_drawn, 128,
      3072);
  EXPECT_GT(paired_segments(product.shape), 1);
  EXPECT_LE(product.worst_error(true), 4 * product.worst_error(false));
  EXPECT_GE(product.paired_rows(), 127);
}

TEST_F(PairedProducts, AreAccurateOnWeightsThatAreNearlyTooUnevenToReadInPlace) {
  const auto uneven = [](int64_t step, int64_t column, float x) {
    return x * (step % 2 == 0 ? 4.0F : 1) * (column % 3 == 0 ? 4.0F : 1) * 1e-4F;
  };
  const Product product(as_drawn, uneven);
  EXPECT_TRUE(paired::balance_weights(product.b.data(), 208, product.shape.panels).value().is_even);
  expect_accurate(product, 53);
}

TEST_F(PairedProducts, AreAccurateWhenAllTermsArePositive) {
  const auto positive = [](int64_t, int64_t, float x) { return 3 + std::abs(x); };
  expect_accurate({positive, positive}, 53);
}

TEST_F(PairedProducts, AreAccurateOnRowsAndColumnsOfVeryDifferentScales) {
  expect_accurate({[](int64_t row, int64_t, float x) { return x * wild_scale(row); },
                   [](int64_t, int64_t column, float x) { return x * wild_scale(column); }},
                  53);
}

TEST_F(PairedProducts, AreAccurateOnChannelsWhoseWeightsMakeUpForTheirScales) {
  expect_accurate({[](int64_t, int64_t step, float x) { return x * std::sqrt(wild_scale(step)); },
                   [](int64_t step, int64_t, float x) { return x / std::sqrt(wild_scale(step)); }},
                  53);
}

TEST_F(PairedProducts, KeepTheContractOnChannelsOfVeryDifferentScales) {
  const auto by_column = [](int64_t, int64_t step, float x) { return x * wild_scale(step); };
  const auto by_row = [](int64_t step, int64_t, float x) { return x * wild_scale(step); };
  EXPECT_LT(Product(by_column, as_drawn).worst_error(true), 1e-5);
  EXPECT_LT(Product(as_drawn, by_row).worst_error(true), 1e-5);
}

TEST_F(PairedProducts, GiveExactZerosForRowsAndColumnsOfZeros) {
  const Product product([](int64_t row, int64_t, float x) { return row % 8 == 3 ? 0 : x; },
                        [](int64_t, int64_t column, float x) { return column % 9 == 0 ? 0 : x; });
  expect_accurate(product, 46);
  EXPECT_TRUE(std::ranges::none_of(product.run(true), [](float c) { return c == 0 && std::signbit(c); }));
}

TEST_F(PairedProducts, LeaveOnlyTheRowsWithUnusualValuesToTheDirectSum) {
  for (const float unusual : {1e6F, 3e37F, kInfinity, -kInfinity, std::nanf("")}) {
    expect_accurate(
        {[=](int64_t row, int64_t step, float x) { return row % 10 < 2 && step == row ? unusual : x; },
         as_drawn},
        41);
  }
  expect_accurate({[](int64_t row, int64_t, float x) { return row == 5 ? x * 1e-30F : x; }, as_drawn}, 52);
}

TEST_F(PairedProducts, LeaveSelectingPrunedAndNonFiniteWeightsToTheDirectSum) {
  const std::vector<Entry> weights{
      [](int64_t step, int64_t column, float) { return step == column ? 1.0F : 0; },
      [](int64_t, int64_t, float x) { return std::abs(x) < 0.7 ? 0 : x; },
      [](int64_t step, int64_t column, float x) { return step / 52 == column / 32 ? x : 1e-6F * x; },
      [](int64_t step, int64_t column, float x) { return step == 9 && column == 70 ? 1e9F : x; },
      [](int64_t step, int64_t column, float x) { return step == 9 && column == 70 ? kInfinity : x; },
      [](int64_t step, int64_t column, float x) { return step == 9 && column == 70 ? std::nanf("") : x; }};
  for (const Entry& of_b : weights) expect_accurate({as_drawn, of_b}, 0);
}

TEST_F(PairedProducts, KeepTheContractWhereRowsMeetOnlyTheSmallWeightsOfAColumn) {
  for (const int64_t count : {2, 8, 30}) {
    for (const float small : {0.0F, 1e-3F, 5e-3F, 2e-2F}) {
      const Product product(
          [=](int64_t row, int64_t step, float x) { return step < count + row / 2 ? 1 + x / 8 : 0; },
          [=](int64_t step, int64_t column, float x) { return column == 3 && step < count ? small : x; });
      EXPECT_LT(product.worst_error(true), 1e-3) << count << " of " << small;
    }
  }
}

TEST_F(PairedProducts, GiveARowTheSameBitsWhateverTheOtherRowsHold) {
  const Floats clean = Product(as_drawn, as_drawn).run(true);
  const Floats beside_nan =
      Product([](int64_t row, int64_t, float x) { return row > 0 ? std::nanf("") : x; }, as_drawn).run(true);
  EXPECT_TRUE(std::equal(clean.begin(), clean.begin() + kColumns, beside_nan.begin()));
}

TEST_F(PairedProducts, RunWhileTheProcessExits) {
  static const Product product(as_drawn, as_drawn, 400, 1024);
  static Floats before;
  const auto run_and_exit = [] {
    before = product.run(true);
    std::atexit([] { std::_Exit(product.run(true) == before ? 0 : 1); });
    std::exit(2);
  };
  EXPECT_EXIT(run_and_exit(), testing::ExitedWithCode(0), "");
}

TEST_F(PairedProducts, OpenOnesWriteOnlyTheirLiveRows) {
  Product product(as_drawn, as_drawn, 60);
  product.shape.open.rows = true;
  for (const int64_t rows : {1, 47, 49}) {
    const std::vector<int64_t> live{kPanel, product.shape.depth.extent, rows};
    const Floats c = product.run(true, live.data());
    const std::vector<double> errors = product.errors(c);
    EXPECT_LT(*std::max_element(errors.begin(), errors.begin() + rows * kColumns), 1e-6);
    EXPECT_EQ(std::count(c.begin() + rows * kColumns, c.end(), 7), (60 - rows) * kColumns);
  }
}

}  // namespace
}  // namespace fg::runtime
