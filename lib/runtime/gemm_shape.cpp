#include "runtime/gemm_shape.h"

#include <utility>

namespace fg::runtime {
namespace {

/// Calls `visit` on each scalar field of the shape, and on the length of each list before its loops. Encoding
/// reads the fields and decoding assigns them, so the two cannot disagree. The structured bindings stop
/// compiling if a field is added.
template <typename Visit>
void visit_fields(GemmShape& shape, const Visit& visit) {
  const auto visit_loop = [&](GemmLoop& loop) {
    auto& [extent, a, b, c] = loop;
    for (int64_t* field : {&extent, &a, &b, &c}) visit(*field);
  };
  auto& [dtype, rows, depth, columns, batches, repeats, resumes, open, panels, pairs, next_a] = shape;
  visit(dtype);
  visit_loop(rows);
  visit_loop(depth);
  visit_loop(panels);
  visit(columns);
  visit(next_a);
  for (std::vector<GemmLoop>* loops : {&batches, &repeats}) {
    size_t length = loops->size();
    visit(length);
    loops->resize(length);
    for (GemmLoop& loop : *loops) visit_loop(loop);
  }
  auto& [open_columns, open_depth, open_rows] = open;
  for (bool* flag : {&resumes, &open_columns, &open_depth, &open_rows, &pairs}) visit(*flag);
}

}  // namespace

std::vector<GemmLoop> GemmShape::live_loops() const {
  std::vector<GemmLoop> loops{column_loop(), depth, rows};
  loops.insert(loops.end(), repeats.begin(), repeats.end());
  return loops;
}

std::vector<GemmLoop> points_of(const std::vector<GemmLoop>& loops) {
  std::vector<GemmLoop> points(1);
  for (const GemmLoop& loop : loops) {
    std::vector<GemmLoop> finer;
    for (const GemmLoop& point : points) {
      for (int64_t step = 0; step < loop.extent; ++step)
        finer.push_back({1, point.a + step * loop.a, point.b + step * loop.b, point.c + step * loop.c});
    }
    points = std::move(finer);
  }
  return points;
}

std::vector<int64_t> encode_shapes(std::span<const GemmShape> shapes) {
  std::vector<int64_t> numbers;
  for (GemmShape shape : shapes)
    visit_fields(shape, [&](auto field) { numbers.push_back(static_cast<int64_t>(field)); });
  return numbers;
}

std::vector<GemmShape> decode_shapes(std::span<const int64_t> numbers) {
  std::vector<GemmShape> shapes;
  for (auto next = numbers.begin(); next != numbers.end();) {
    visit_fields(shapes.emplace_back(),
                 [&]<typename Field>(Field& field) { field = static_cast<Field>(*next++); });
  }
  return shapes;
}

}  // namespace fg::runtime
