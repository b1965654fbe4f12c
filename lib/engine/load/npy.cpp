// A file is the magic, two version bytes, the header's length, the header, and the elements. The header is a
// Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#include "engine/load/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "graph/infer.h"
#include "reference/commands.h"
#include "support/error.h"
#include "support/output_file.h"
#include "support/quote.h"

namespace fg::engine {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"b1", DType::Bool},
    {"i1", DType::I8},
    {"u1", DType::U8},
    {"i2", DType::I16},
    {"u2", DType::U16},
    {"i4", DType::I32},
    {"u4", DType::U32},
    {"i8", DType::I64},
    {"u8", DType::U64},
    {"f2", DType::F16},
    {"f4", DType::F32},
    {"f8", DType::F64},
});

struct Header {
  TensorType type;
  bool is_big_endian = false;
  bool is_fortran_order = false;
};

class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> descriptor;
    std::optional<bool> is_fortran_order;
    std::optional<Shape> shape;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail("it holds records with named fields; save one field as a plain array");
        descriptor = string();
      } else if (key == "fortran_order") {
        is_fortran_order = boolean();
      } else if (key == "shape") {
        shape = tuple();
      } else {
        fail("its header has the unknown key {}", quote(key));
      }
      accept(",");
    }
    if (!descriptor || !is_fortran_order || !shape) fail("its header lacks descr, fortran_order or shape");
    check_shape(*shape);
    return {.type = {dtype_of(*descriptor), *shape},
            .is_big_endian = descriptor->starts_with('>'),
            .is_fortran_order = *is_fortran_order};
  }

 private:
  static DType dtype_of(std::string_view descriptor) {
    const std::string_view code = descriptor.substr(descriptor.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
    if (found != kTypeCodes.end()) return found->dtype;
    if (code.starts_with('O')) fail("it holds pickled Python objects; save an array of numbers");
    fail("its elements are of NumPy's type {}; save booleans, integers, or floats of 16 to 64 bits",
         quote(descriptor));
  }

  [[noreturn]] void malformed() const { fail("its header is malformed at {}", quote(rest_.substr(0, 20))); }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed();
  }

  std::string_view string() {
    const char mark = accept("\"") ? '"' : '\'';
    if (mark == '\'') expect("'");
    const size_t end = rest_.find(mark);
    if (end == std::string_view::npos) malformed();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  Shape tuple() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
      if (error != std::errc()) malformed();
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 marks its long integers.
      accept(",");
    }
    return shape;
  }

  std::string_view rest_;
};

std::string_view take(std::string_view& bytes, size_t count) {
  if (bytes.size() < count) fail("it is cut short inside its header");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

Header take_header(std::string_view& bytes) {
  if (bytes.empty()) fail("it is empty");
  if (bytes.starts_with("PK\x03\x04")) {
    fail(
        "it is a zip archive; the name of one from numpy.savez must end in .npz, and a tensor from "
        "torch.save must be saved with numpy.save instead");
  }
  if (!bytes.starts_with(kMagic)) fail("it is not a .npy file; save the array with numpy.save");
  take(bytes, kMagic.size());
  const int version = static_cast<uint8_t>(take(bytes, 2).front());
  if (version < 1 || version > 3) fail("it has .npy version {}, and only 1 to 3 are known", version);
  const std::string_view length_bytes = take(bytes, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return HeaderParser(take(bytes, length)).parse();
}

Tensor decode(const TensorType& type, std::string_view data, bool is_big_endian) {
  Tensor tensor(type);
  const std::span<char> bytes = tensor.writable<char>();
  std::ranges::copy(data, bytes.begin());
  const int64_t width = size_of(type.dtype);
  if (is_big_endian) {
    for (auto element = bytes.begin(); element != bytes.end(); element += width) {
      std::reverse(element, element + width);
    }
  }
  // A view of other bytes as booleans is saved as it is, and NumPy takes any nonzero one as true.
  if (type.dtype == DType::Bool) {
    for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
  }
  return tensor;
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  auto [type, is_big_endian, is_fortran_order] = take_header(bytes);
  if (std::ssize(bytes) != type.bytes()) {
    fail("{} takes {} bytes but the file has {}, so it {}", to_string(type), type.bytes(), bytes.size(),
         std::ssize(bytes) < type.bytes() ? "is cut short" : "holds more than one array");
  }
  if (!is_fortran_order || bytes.empty()) return decode(type, bytes, is_big_endian);

  std::ranges::reverse(type.shape);
  std::vector<int64_t> reversal;
  for (int64_t axis = type.rank(); axis-- > 0;) reversal.push_back(axis);
  return reference::transposed(decode(type, bytes, is_big_endian), reversal);
}

void write_npy(const std::string& path, const Tensor& tensor) {
  const auto& [dtype, shape] = tensor.type();
  if (dtype == DType::BF16)
    return write_npy(path, Tensor::from_doubles({DType::F32, shape}, tensor.to_doubles()));

  constexpr int64_t kPreambleBytes = 10;
  constexpr int64_t kAlignment = 64;
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(dtype) == 1 ? '|' : '<',
                                   std::ranges::find(kTypeCodes, dtype, &TypeCode::dtype)->code,
                                   fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  header.resize(round_up(kPreambleBytes + std::ssize(header) + 1, kAlignment) - kPreambleBytes, ' ');
  header.back() = '\n';
  const std::array<uint8_t, 4> version_and_length = {1, 0, static_cast<uint8_t>(header.size()),
                                                     static_cast<uint8_t>(header.size() >> 8)};
  OutputFile file(path);
  file.write(kMagic);
  file.write(std::as_bytes(std::span(version_and_length)));
  file.write(header);
  file.write(tensor.bytes());
  file.commit();
}

}  // namespace fg::engine
