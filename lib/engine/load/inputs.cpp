#include "engine/load/inputs.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "engine/load/npy.h"
#include "engine/load/npz.h"
#include "import/onnx/onnx.h"
#include "support/mistaken_file.h"
#include "support/quote.h"
#include "support/wording.h"

namespace fg::engine {
namespace {

Tensor convert_floats(const Tensor& tensor, const TensorType& type) {
  const std::vector<double> before = tensor.to_doubles();
  Tensor converted = Tensor::from_doubles(type, before);
  const std::vector<double> after = converted.to_doubles();
  for (size_t position = 0; position < before.size(); ++position) {
    if (std::isinf(after[position]) && !std::isinf(before[position])) {
      fail("element {} is {}, which does not fit {}", position, before[position], name_of(type.dtype));
    }
  }
  return converted;
}

Tensor convert_integers(const Tensor& tensor, const TensorType& type) {
  const std::vector<int64_t> before = tensor.to_integers();
  Tensor converted = Tensor::from_integers(type, before);
  const std::vector<int64_t> after = converted.to_integers();
  // The upper half of u64 has the bits of the negative numbers, and no other type holds it.
  const bool is_from_u64 = tensor.type().dtype == DType::U64;
  const bool sign_matters = is_from_u64 || type.dtype == DType::U64;
  for (size_t position = 0; position < before.size(); ++position) {
    const int64_t number = before[position];
    if (after[position] == number && (number >= 0 || !sign_matters)) continue;
    fail("element {} is {}, which does not fit {}", position,
         is_from_u64 ? std::to_string(static_cast<uint64_t>(number)) : std::to_string(number),
         name_of(type.dtype));
  }
  return converted;
}

std::string list_slots(std::span<const InputSlot> slots) {
  std::vector<std::string> names;
  for (const InputSlot& slot : slots) names.push_back(slot.name);
  return quoted_list(names);
}

/// Finds the input that a NAME=FILE argument names, or returns null for a bare path. Both names and paths may
/// contain '=', so the known names decide where the argument splits.
const InputSlot* named_slot(const std::string& argument, std::span<const InputSlot> slots) {
  const InputSlot* longest = nullptr;
  for (const InputSlot& slot : slots) {
    if (!argument.starts_with(slot.name + "=")) continue;
    if (longest == nullptr || slot.name.size() > longest->name.size()) longest = &slot;
  }
  const size_t equals = argument.find('=');
  if (longest == nullptr && equals != std::string::npos && access(argument.c_str(), F_OK) != 0) {
    fail("no input is named {}; the inputs are {}", quote(argument.substr(0, equals)), list_slots(slots));
  }
  return longest;
}

const InputSlot& slot_named(const std::string& name, std::span<const InputSlot> slots) {
  const auto slot = std::ranges::find(slots, name, &InputSlot::name);
  if (slot == slots.end()) fail("no input is named {}; the inputs are {}", quote(name), list_slots(slots));
  return *slot;
}

/// A tensor, and the file that it came from.
struct Read {
  std::string path;
  Tensor tensor;
};

void add_input(NamedTensors& tensors, const InputSlot& slot, const Read& read) {
  if (tensors.contains(slot.name)) fail("input {} is given twice", quote(slot.name));
  const std::string context = fmt::format("{} cannot be input {}", quote(read.path), quote(slot.name));
  tensors.emplace(slot.name, in_context(context, [&] { return convert_input(read.tensor, slot.dtype); }));
}

NamedTensors read_archive(const std::string& path, const OpenFile& open_file) {
  const SharedBytes file = open_file(path);
  return in_context("cannot read " + quote(path), [&] {
    refuse_lfs_pointer(file.text());
    return read_npz(path);
  });
}

/// The file's only tensor, or else the array of an archive that has the input's name.
Tensor read_for(const InputSlot& slot, const std::string& path, const OpenFile& open_file) {
  if (!has_extension(path, ".npz")) return read_tensor(path, open_file);
  const NamedTensors arrays = read_archive(path, open_file);
  if (arrays.size() == 1) return arrays.begin()->second;
  if (!arrays.contains(slot.name))
    fail("{} holds {}, and none is named {}", quote(path), counted(arrays.size(), "array"), quote(slot.name));
  return arrays.at(slot.name);
}

/// Arrays that were saved without names, which NumPy numbers, join the unnamed tensors.
void add_archive(NamedTensors& tensors, std::vector<Read>& unnamed, const std::string& path,
                 std::span<const InputSlot> slots, const OpenFile& open_file) {
  NamedTensors arrays = read_archive(path, open_file);
  for (int number = 0; const auto array = arrays.extract(fmt::format("arr_{}", number)); ++number)
    unnamed.push_back({path, array.mapped()});
  for (const auto& array : arrays) {
    const InputSlot slot = in_context(quote(path), [&] { return slot_named(array.first, slots); });
    add_input(tensors, slot, {path, array.second});
  }
}

}  // namespace

Tensor read_tensor(const std::string& path, const OpenFile& open_file) {
  const SharedBytes file = open_file(path);
  const std::string context = "cannot read " + quote(path);
  in_context(context, [&] { refuse_lfs_pointer(file.text()); });
  if (has_extension(path, ".pb")) return read_onnx_tensor(path, open_file);
  return in_context(context, [&] { return parse_npy(file.text()); });
}

Tensor borrow_tensor(TensorType type, const void* data) {
  Tensor tensor(std::move(type), {std::shared_ptr<void>(), static_cast<const std::byte*>(data)});
  if (tensor.bytes().empty()) return tensor;
  if (data == nullptr) fail("its data is null");
  const int64_t alignment = size_of(tensor.type().dtype);
  if (reinterpret_cast<uintptr_t>(data) % alignment != 0)
    fail("its data is not aligned to {} bytes", alignment);
  return tensor;
}

Tensor convert_input(const Tensor& tensor, DType dtype) {
  const DType given = tensor.type().dtype;
  if (given == dtype) return tensor;
  if (is_float(given) != is_float(dtype)) {
    fail("it holds {}, and the input takes {}; convert it first", name_of(given), name_of(dtype));
  }
  const TensorType type{dtype, tensor.type().shape};
  return is_float(dtype) ? convert_floats(tensor, type) : convert_integers(tensor, type);
}

NamedTensors read_inputs(std::span<const std::string> arguments, std::span<const InputSlot> slots,
                         const OpenFile& open_file) {
  NamedTensors tensors;
  std::vector<Read> unnamed;
  for (const std::string& argument : arguments) {
    if (const InputSlot* slot = named_slot(argument, slots)) {
      const std::string path = argument.substr(slot->name.size() + 1);
      add_input(tensors, *slot, {path, read_for(*slot, path, open_file)});
    } else if (has_extension(argument, ".npz")) {
      add_archive(tensors, unnamed, argument, slots, open_file);
    } else {
      unnamed.push_back({argument, read_tensor(argument, open_file)});
    }
  }
  auto next = slots.begin();
  for (const Read& read : unnamed) {
    next =
        std::find_if(next, slots.end(), [&](const InputSlot& slot) { return !tensors.contains(slot.name); });
    if (next == slots.end())
      fail("no input is left for {}; the inputs are {}", quote(read.path), list_slots(slots));
    add_input(tensors, *next, read);
  }
  return tensors;
}

NamedTensors convert_inputs(NamedTensors tensors, std::span<const InputSlot> slots) {
  for (auto& entry : tensors) {
    const DType dtype = slot_named(entry.first, slots).dtype;
    entry.second =
        in_context("input " + quote(entry.first), [&] { return convert_input(entry.second, dtype); });
  }
  return tensors;
}

Tensor deep_copy(const Tensor& tensor) {
  Tensor copy(tensor.type());
  std::ranges::copy(tensor.bytes(), copy.writable().begin());
  return copy;
}

NamedTensors deep_copy(NamedTensors tensors) {
  for (auto& [name, tensor] : tensors) tensor = deep_copy(tensor);
  return tensors;
}

std::vector<Tensor> bind_inputs(const Graph& graph, const NamedTensors& given) {
  std::vector<Tensor> inputs;
  std::vector<std::string> missing;
  for (const auto& [name, value, sizes] : graph.inputs) {
    const TensorType& type = graph.type(value);
    const auto found = given.find(name);
    if (found == given.end()) {
      missing.push_back(quote(name) + " " +
                        (sizes.empty() ? to_string(type) : std::string(name_of(type.dtype))));
    } else if (found->second.type() == type || !sizes.empty()) {
      inputs.push_back(found->second);
    } else {
      fail("input {} takes {}, but is given {}", quote(name), to_string(type),
           to_string(found->second.type()));
    }
  }
  if (!missing.empty()) fail("no value is given for {}; add --input NAME=FILE", fmt::join(missing, ", "));
  return inputs;
}

}  // namespace fg::engine
