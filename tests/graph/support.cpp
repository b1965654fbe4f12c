#include "support.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "graph/text.h"
#include "support/error.h"
#include "support/mapped_file.h"

namespace fg {
namespace {

class Comparison {
 public:
  Comparison(const Graph& a, const Graph& b) : a_(&a), b_(&b) {}

  bool holds() {
    const auto port = [&](const Port& a, const Port& b) {
      return a.name == b.name && same(a.value, b.value);
    };
    const auto command = [&](const Command& a, const Command& b) {
      return same(a.op, b.op) && same(a.inputs, b.inputs) && same(a.outputs, b.outputs) &&
             a.sources == b.sources;
    };
    return a_->values.size() == b_->values.size() && std::ranges::equal(a_->inputs, b_->inputs, port) &&
           std::ranges::equal(a_->commands, b_->commands, command) &&
           std::ranges::equal(a_->outputs, b_->outputs, port);
  }

 private:
  bool same(ValueId a, ValueId b) {
    const Value& x = (*a_)[a];
    const Value& y = (*b_)[b];
    if (partners_.emplace(a, b).first->second != b || x.type != y.type || x.name != y.name) return false;
    if (!x.constant || !y.constant) return !x.constant && !y.constant;
    return std::ranges::equal(x.constant->bytes(), y.constant->bytes());
  }

  bool same(const std::vector<ValueId>& a, const std::vector<ValueId>& b) {
    return std::ranges::equal(a, b, [&](ValueId x, ValueId y) { return same(x, y); });
  }

  static bool same(const Op& a, const Op& b) {
    if (!subgraphs_of(a).empty()) {
      const auto numbers = [](const Op& op) {
        const auto* loop = std::get_if<Loop>(&op);
        return loop != nullptr ? Loop{nullptr, loop->carried, loop->rows, loop->has_condition} : Loop();
      };
      const auto is_same = [](const auto& x, const auto& y) { return Comparison(*x, *y).holds(); };
      return numbers(a) == numbers(b) && std::ranges::equal(subgraphs_of(a), subgraphs_of(b), is_same);
    }
    const auto* x = std::get_if<Plugin>(&a);
    const auto* y = std::get_if<Plugin>(&b);
    if (x == nullptr || y == nullptr) return a == b;
    return x->kernel == y->kernel && x->schedule == y->schedule && x->boundaries == y->boundaries &&
           Comparison(*x->body, *y->body).holds();
  }

  const Graph* a_;
  const Graph* b_;
  std::map<ValueId, ValueId> partners_;
};

}  // namespace

testing::AssertionResult fails_with(std::string_view cause, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(cause) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "it was accepted";
}

testing::AssertionResult same_graph(const Graph& a, const Graph& b) {
  if (Comparison(a, b).holds()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << to_text(a) << "differs from\n" << to_text(b);
}

Graph graph_with_everything() {
  return parse_text(R"(
    input x: f32[1,6,7,4] as "input.1", %0 "ids \x1b[31m\x00\xff\"é\n": i64[3,1], %1: bool
    unused = u16[2]{1, 65535}
    odd = f32[8]{-0, 1e-12, 1e-45, 3.4028235e38, nan, 0xffc00000, 0x7f800001, -inf}
    c = conv(x, f32[3,2,2,6] random(1), strides=[2,1], dilations=[1,2], pad_before=[1,0], pad_after=[0,2], groups=2)
        from "conv\t1", "", "\xe2\x80\xae"
    p = pool_sum(pool_max(c, size=2, pad=1), size=[1,2], strides=2)
    %2 "p" = reshape(p, [8,6])
    m = matmul(matmul(%2, %2, transpose_a=true), f32[5,6] random(2), transpose_b=true)
    exact = matmul(u8[2,4]{255}, i8[4,2]{-128}, widens=true)
    summed = conv(bf16[1,3,2]{1}, bf16[2,2,2]{2}, widens=true)
    g = gather(m, %0)
    %3 "input" = reduce_argmin(gather(g, i32[1,2]{0, -1}, axis=1), [0])
    joined = concat(pad(g, -0, before=[1,0], after=[0,1]), slice(f32[4,3]{2}, axis=1, start=2, count=2, step=-2), axis=1)
    flat: f32[32] = view(joined, shape=[8,4], strides=[1,8])
    none = slice(flat, axis=0, count=0)
    hollow: f32[0] = raster(flat, none, frame=[3,0]) {}
    picked = select(%1, i8{-128}, i8{127})
    half = 0.5
    a, b = plugin(flat, half, kernel=3, schedule=[-1, 9223372036854775807]) {
      boundary 0 "a_code" "Why \"not\"."
      input v: f32[32], h: f32
      s = reduce_sum(mul(v, h), [0]) from "inner"
      output s, or(less(v, 0), false) as "never"
    } from "outer"
    seven = plugin(kernel=1) { output cast(u64{18446744073709551615}, f64) }
    chosen = if(%1, flat) { input v: f32[32]; y = neg(v) from "then"; output y } else { output f32[32] random(3) }
    steps, going, rows = loop(i64{3}, %1, chosen, carried=1, rows=2, has_condition=true) {
      input i: i64, on: bool, v: f32[32]
      y = plugin(v, kernel=2) { input p: f32[32]; output exp(p) }
      output on, y
    } from "loop"
    output rows, reinterpret(half)
    output a, b as "b\x07", a, x, odd, half, %3, hollow, picked, seven
    output f16[3]{65504, 6e-8, 0x7c01}, bf16[2]{-1.5, nan}, f64[2]{5e-324, 0.1}, bool[3]{true, false, true}
    output i16{-32768}, u8[0]{}, u32{4294967295}, i64{-9223372036854775808}
  )");
}

TemporaryFolder::TemporaryFolder() : path_(testing::TempDir() + "fuse-graph-XXXXXX") {
  ensure(::mkdtemp(path_.data()) != nullptr, "tests can make a folder");
}

TemporaryFolder::~TemporaryFolder() { std::filesystem::remove_all(path_); }

int64_t TemporaryFolder::file_count() const {
  return std::distance(std::filesystem::directory_iterator(path_), {});
}

std::string contents_of(const std::string& path) { return std::string(map_file(path).text()); }

}  // namespace fg
