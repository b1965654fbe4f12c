// The attributes that convolutions and pools share.
#pragma once

#include "import/convolve.h"
#include "import/onnx/node.h"

namespace fg::importer::onnx {

/// A list of `length` entries, none below `least`, which is also their default.
Shape read_window_list(Node& node, std::string_view name, int64_t length, int64_t least);

/// From the attributes `strides`, `dilations` and `pads`.
Window read_explicit_window(Node& node, const Shape& size);

/// The attribute `auto_pad`. It is an Error where the window's own pads conflict with it.
std::string read_auto_pad(Node& node, const Window& window);
/// Shares out the padding of one axis. The odd element goes after for SAME_UPPER, and otherwise before.
void share_padding(Window& window, size_t axis, int64_t total, std::string_view auto_pad);

/// For an input with the given spatial sizes, with `auto_pad` worked out.
Window read_window(Node& node, const Shape& input, const Shape& size);

}  // namespace fg::importer::onnx
