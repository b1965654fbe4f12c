// ONNX Runtime's operators on weights that have a scale for each block.
#include <bit>

#include "import/onnx/convolution.h"
#include "import/onnx/matrix.h"
#include "import/onnx/operators.h"
#include "import/onnx/quantized.h"

namespace fg::importer::onnx {
namespace {

int64_t read_bits(Node& node) {
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail("attribute bits is {}, not 2, 4 or 8", bits);
  return bits;
}

int64_t read_block_size(Node& node) {
  const int64_t block = node.integer("block_size", 128);
  if (block < 16 || block > kMaxElements || !std::has_single_bit<uint64_t>(block))
    fail("attribute block_size is {}, not a power of two from 16", block);
  return block;
}

/// The codes in bytes, the lowest bits first. The last axis grows to hold them.
Term unpacked(Term bytes, int64_t bits) {
  if (bits == 8) return bytes;
  Tracer& tracer = *bytes.builder;
  Sizes shape = bytes.lengths();
  shape.back() = shape.back() * (8 / bits);
  if (const Value& value = tracer.graph()[bytes.id]; value.constant)
    return constant(tracer, unpack_codes(*value.constant, bits), value.name);
  const Term shifts = cast(iota(tracer, 8 / bits) * static_cast<double>(bits), DType::U8);
  const Term shifted = apply(Function::ShiftRight, {unsqueeze(bytes, -1), shifts});
  return reshape(shifted & scalar(bytes, (1 << bits) - 1), shape);
}

Term middle_code(Term codes, int64_t bits) { return scalar(codes, 1 << (bits - 1)); }

Outputs lower_matmul_nbits(Node& node) {
  const Term a = node.input(0);
  const auto depth = node.required<int64_t>("K");
  const auto columns = node.required<int64_t>("N");
  const int64_t bits = read_bits(node);
  const int64_t block = read_block_size(node);
  if (depth < 1 || columns < 1 || depth > kMaxElements) fail("K is {} and N is {}", depth, columns);
  if (node.is_nonzero("weight_prepacked")) fail("weights that are packed for a GPU are not supported");
  constexpr int64_t kInt8Level = 4;
  const Matmul form{.transpose_b = true, .may_quantize = node.integer("accuracy_level", 0) == kInt8Level};
  expect_rank_at_least(a, 1, "A");
  expect_dtype(node.input(1), {DType::U8}, "B");
  const int64_t blocks = divide_up(depth, block);
  expect_shape(node.input(1), {columns, blocks, block * bits / 8}, "B");

  const Term codes = unpacked(node.input(1), bits);
  const Term scales = widen(reshape(read_scale(node, 2, "B"), {columns, blocks, 1}));
  Term zeros = node.optional_input(3).value_or(middle_code(codes, bits));
  if (zeros.rank() > 0 && zeros.dtype() == DType::U8)
    zeros = slice(reshape(unpacked(zeros, bits), {columns, round_up(blocks, 8 / bits)}), 1, 0, blocks);
  if (zeros.rank() > 0) zeros = reshape(zeros, {columns, blocks, 1});
  const Term reals = (cast(codes, DType::F32) - cast(zeros, DType::F32)) * scales;
  const Term b = slice(reshape(reals, {columns, blocks * block}), 1, 0, depth);

  const Term y = drop_vector_axes(matmul(as_left_matrix(a), b, form), a, b);
  return {add_bias(node, 5, y)};
}

/// A table of codes. It stays packed along its last axis where it can, so that only the rows that are picked
/// are widened.
struct CodeTable {
  Term stored;
  /// 8 if `stored` is not packed.
  int64_t bits = 8;
  bool is_signed = false;

  Term widen(Term picked) const {
    const Term codes = cast(unpacked(picked, bits), DType::I32);
    return is_signed ? apply(Function::Xor, {codes, 8.0}) - 8.0 : codes;
  }
};

CodeTable read_table(Node& node, size_t place, int64_t bits, bool may_stay_packed) {
  const auto* nibbles = std::get_if<Nibbles>(&node.value(place));
  if (nibbles == nullptr) {
    expect_dtype(node.input(place), {DType::U8}, "a table that is not of 4 bits");
    expect_rank_at_least(node.input(place), 1, "a table");
    return may_stay_packed ? CodeTable{node.input(place), bits}
                           : CodeTable{unpacked(node.input(place), bits)};
  }
  if (!may_stay_packed || nibbles->shape.empty() || nibbles->shape.back() % 2 != 0)
    return {read_codes(node, place)};
  Shape shape = nibbles->shape;
  shape.back() /= 2;
  return {constant(node.builder(), nibbles->bytes.reshaped(shape), node.input_name(place)), 4,
          nibbles->is_signed};
}

Outputs lower_gather_block_quantized(Node& node) {
  const Term all_scales = read_scale(node, 2, "the table");
  const int64_t rank = all_scales.rank();
  const int64_t axis = resolve_axis(node.integer("gather_axis", 0), rank);
  const int64_t blocked = resolve_axis(node.integer("quantize_axis", 1), rank);
  const int64_t bits = read_bits(node);
  const int64_t block = read_block_size(node);
  const CodeTable table = read_table(node, 0, bits, axis != rank - 1);
  expect_rank(table.stored, rank, "the table");
  Shape shape = table.stored.shape();
  shape.back() *= 8 / table.bits;
  Shape block_shape = shape;
  block_shape[blocked] = divide_up(shape[blocked], block);
  expect_shape(all_scales, block_shape, "the scales");

  const Term indices = node.input(1);
  const Term rows = along(checked_indices(indices, shape[axis], round_up(shape[axis], block)), axis, rank);
  const Term codes = table.widen(gather(table.stored, rows, axis));
  const auto of_blocks = [&](Term numbers) {
    if (axis == blocked) return gather(numbers, rows / static_cast<double>(block), axis);
    return slice(repeat_each(gather(numbers, rows, axis), blocked, block), blocked, 0, shape[blocked]);
  };
  const bool is_bytes = std::holds_alternative<Term>(node.value(0));
  Term zeros = is_bytes ? middle_code(codes, bits) : scalar(codes, 0);
  if (node.has_input(3)) {
    const Term given = read_table(node, 3, bits, false).stored;
    expect_rank(given, rank, "the zero points");
    const Term trimmed = slice(given, rank - 1, 0, std::min(given.size(-1), block_shape.back()));
    expect_shape(trimmed, block_shape, "the zero points");
    zeros = cast(of_blocks(trimmed), DType::I32);
  }
  const Term y = cast(dequantize({codes, {of_blocks(all_scales), zeros}}), all_scales.dtype());
  return {reshape(y, chained({lengths(y, 0, axis), indices.lengths(), lengths(y, axis + 1, rank)}))};
}

constexpr Operator kOperators[] = {
    microsoft("GatherBlockQuantized", lower_gather_block_quantized, "From integers."),
    microsoft(
        "MatMulNBits", lower_matmul_nbits,
        "At 2, 4 or 8 bits, without `g_idx`. An `accuracy_level` of 4 rounds the activations to 8 bits."),
};

}  // namespace

std::span<const Operator> blocked_weight_operators() { return kOperators; }

}  // namespace fg::importer::onnx
