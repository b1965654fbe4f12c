// A line is padded to a power of two, and starts as that many sorted runs of one element. Each round merges
// the first half of the runs with the second by Batcher's bitonic network, which has no branches and no
// gathers. It compares one run with the other one reversed, and then sorts both results by comparing their
// halves, their quarters and so on:
//
//     first run     1 4 6 7        smaller   1 4 3 2   ─▶   1 2 | 3 4
//     second run    2 3 5 8        larger    8 5 6 7   ─▶   6 5 | 8 7   ─▶   5 6 7 8
//
// The larger ones are dropped once a run is as long as the sort asks for. So the first k of n take
// O(n log² k) steps, whatever the data.
#include "planner/ordered/bitonic_sort.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <tuple>
#include <utility>

namespace fg::planner {
namespace {

using enum Function;

constexpr int64_t kPositionsPerKey = int64_t{1} << 32;
/// One pass over the runs takes two rounds of comparisons, in registers.
constexpr int64_t kMostParts = 4;

/// An element as i64 words, which are compared in turn. They are its key and its position, or else both in
/// one word. No two items are equal, so the sort is stable.
using Item = std::vector<ExpressionId>;

/// Sorted runs, as an array of shape `[length, count]` for each word. So adjacent lanes work on adjacent
/// runs. The runs of several lines are interleaved.
struct Runs {
  std::vector<Buffer> words;
  int64_t count = 0;
  int64_t length = 1;

  Item load(NestBuilder& nest, const Affine& index) const {
    Item item;
    for (const Buffer& word : words) item.push_back(nest.load(word, index));
    return item;
  }
  void store(NestBuilder& nest, const Affine& index, const Item& item) const {
    for (size_t word = 0; word < words.size(); ++word) nest.store(words[word], index, item[word]);
  }
};

ExpressionId integer(NestBuilder& nest, int64_t number) {
  return nest.literal({static_cast<uint64_t>(number)}, DType::I64);
}

/// A signed integer of 32 or 64 bits that sorts as the number does. NaN is the largest, and the zeros are
/// equal.
ExpressionId key_of(NestBuilder& nest, ExpressionId x) {
  const DType dtype = nest.dtype(x);
  const DType key = size_of(dtype) == 8 ? DType::I64 : DType::I32;
  if (is_signed_integer(dtype)) return nest.cast(x, key);
  const ExpressionId most = nest.literal(identity_of(Reducer::Min, key), key);
  if (is_integer(dtype)) return nest.apply(Xor, {nest.cast(x, key), nest.apply(Not, {most})});
  if (is_half(dtype)) x = nest.cast(x, DType::F32);
  const ExpressionId bits = nest.cast(nest.apply(Reinterpret, {x}), key);
  const ExpressionId magnitude = nest.apply(And, {bits, most});
  const ExpressionId is_negative = nest.apply(Less, {bits, nest.literal({}, key)});
  return nest.apply(Select, {nest.apply(IsNan, {x}), most,
                             nest.apply(Select, {is_negative, nest.apply(Neg, {magnitude}), magnitude})});
}

Nest read_lines(const Runs& runs, Axis line, int64_t length, const Operand& input, const Lines& from,
                bool descending) {
  const Axis step{loop_id(0), length};
  NestBuilder nest({step, line});
  ExpressionId key =
      key_of(nest, nest.load(input, Affine(step, from.stride).add(line, from.pitch).add(from.start)));
  key = nest.cast(descending ? nest.apply(Not, {key}) : key, DType::I64);
  Item item{key, nest.position(Affine(step))};
  if (runs.words.size() == 1)
    item = {nest.apply(Add, {nest.apply(Mul, {key, integer(nest, kPositionsPerKey)}), item[1]})};
  runs.store(nest, Affine(step, line.extent).add(line, 1), item);
  return nest.finish();
}

/// Fills the runs from `first` on with items that sort last.
Nest pad_lines(const Runs& runs, int64_t first) {
  const Axis run{loop_id(0), runs.count - first};
  NestBuilder nest({run});
  runs.store(nest, Affine(run).add(first),
             Item(runs.words.size(), integer(nest, std::numeric_limits<int64_t>::max())));
  return nest.finish();
}

/// Returns the smaller item, and then the larger.
std::pair<Item, Item> in_order(NestBuilder& nest, const Item& a, const Item& b) {
  if (a.size() == 1) return {{nest.apply(Min, {a[0], b[0]})}, {nest.apply(Max, {a[0], b[0]})}};
  const ExpressionId wins_tie =
      nest.apply(And, {nest.apply(Equal, {a[0], b[0]}), nest.apply(Less, {a[1], b[1]})});
  const ExpressionId wins = nest.apply(Or, {nest.apply(Less, {a[0], b[0]}), wins_tie});
  const auto pick = [&](const Item& x, const Item& y) {
    return Item{nest.apply(Select, {wins, x[0], y[0]}), nest.apply(Select, {wins, x[1], y[1]})};
  };
  return {pick(a, b), pick(b, a)};
}

/// Compares each run of the first half with one of the second half, reversed.
Nest compare_runs(const Runs& from, const Runs& to) {
  const Axis step{loop_id(0), from.length};
  const Axis run{loop_id(1), to.count};
  NestBuilder nest({step, run});
  const Item first = from.load(nest, Affine(step, from.count).add(run, 1));
  const Item second =
      from.load(nest, Affine(step, -from.count).add(run, 1).add(from.length * from.count - to.count));
  const auto [smaller, larger] = in_order(nest, first, second);
  Affine index = Affine(step, to.count).add(run, 1);
  to.store(nest, index, smaller);
  if (to.length > from.length) to.store(nest, index.add(from.length * to.count), larger);
  return nest.finish();
}

/// Cuts each run into blocks of `length` items, and puts the `parts` parts of each block in order, by
/// comparing its halves, then its quarters and so on.
Nest compare_within_runs(const Runs& runs, int64_t length, int64_t parts) {
  const Axis block{loop_id(0), runs.length / length};
  const Axis item{loop_id(1), length / parts * runs.count};
  NestBuilder nest({block, item});
  const auto index_in = [&](int64_t part) {
    return Affine(block, parts * item.extent).add(item, 1).add(part * item.extent);
  };
  std::vector<Item> items(parts);
  for (int64_t part = 0; part < parts; ++part) items[part] = runs.load(nest, index_in(part));
  for (int64_t distance = parts / 2; distance > 0; distance /= 2) {
    for (int64_t low = 0; low < parts; ++low) {
      if ((low & distance) == 0)
        std::tie(items[low], items[low + distance]) = in_order(nest, items[low], items[low + distance]);
    }
  }
  for (int64_t part = 0; part < parts; ++part) runs.store(nest, index_in(part), items[part]);
  return nest.finish();
}

Nest write_lines(const Runs& runs, Axis line, int64_t length, const Buffer& output, const Lines& to) {
  const Axis step{loop_id(0), length};
  NestBuilder nest({step, line});
  ExpressionId position = nest.load(runs.words.back(), Affine(step, line.extent).add(line, 1));
  if (runs.words.size() == 1) position = nest.apply(And, {position, integer(nest, kPositionsPerKey - 1)});
  nest.store(output, Affine(step, to.stride).add(line, to.pitch).add(to.start), position);
  return nest.finish();
}

}  // namespace

std::vector<Nest> bitonic_sort(const Sort& sort, int64_t count, int64_t length, const Operand& input,
                               const Lines& from, const Buffer& output, const Lines& to,
                               int64_t& scratch_bytes) {
  const int64_t items = count * static_cast<int64_t>(std::bit_ceil<uint64_t>(length));
  Runs runs{.count = items};
  Runs merged;
  const bool fits_one_word = size_of(input.buffer.dtype) < 8 && length < kPositionsPerKey;
  for (int word = 0; word < (fits_one_word ? 1 : 2); ++word) {
    for (Runs* each : {&runs, &merged}) each->words.push_back(take_scratch(scratch_bytes, DType::I64, items));
  }

  const Axis line{loop_id(1), count};
  std::vector<Nest> nests{read_lines(runs, line, length, input, from, sort.descending)};
  if (count * length < items) nests.push_back(pad_lines(runs, count * length));
  for (; runs.count > count; std::swap(runs, merged)) {
    merged.count = runs.count / 2;
    merged.length = runs.length < sort.count ? 2 * runs.length : runs.length;
    nests.push_back(compare_runs(runs, merged));
    for (int64_t block = runs.length; block > 1; block /= kMostParts)
      nests.push_back(compare_within_runs(merged, block, std::min(block, kMostParts)));
  }
  nests.push_back(write_lines(runs, line, sort.count, output, to));
  return nests;
}

}  // namespace fg::planner
