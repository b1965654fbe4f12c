#include "engine/stream.h"

#include <algorithm>

#include "support/copy_corner.h"
#include "support/quote.h"

namespace fg::engine {
namespace {

/// Exporters name the two ends of a cache "present.0.key" and "past_key_values.0.key", or "present_0" and
/// "past_0".
Carry usual_carry(const Signature& signature) {
  constexpr std::string_view kPresent = "present";
  Carry carry;
  for (const Description& output : signature.outputs) {
    if (!output.name.starts_with(kPresent)) continue;
    for (const std::string past : {"past", "past_key_values"}) {
      const std::string input = past + output.name.substr(kPresent.size());
      if (std::ranges::count(signature.inputs, input, &Description::name) > 0)
        carry.emplace(output.name, input);
    }
  }
  if (carry.empty())
    fail("no output named present has an input named past to match; say which outputs the stream carries");
  return carry;
}

const Description& find_port(std::span<const Description> ports, const std::string& name, const char* kind) {
  const auto port = std::ranges::find(ports, name, &Description::name);
  if (port == ports.end()) fail("no {} is named {}", kind, quote(name));
  return *port;
}

/// The size of a named dimension, if it is the batch of some input that is given.
std::optional<int64_t> batch_size(const std::string& symbol, std::span<const Description> ports,
                                  const NamedTensors& given) {
  for (const auto& [name, dtype, extents] : ports) {
    if (symbol.empty() || !extents || extents->empty() || extents->front().symbol != symbol) continue;
    if (given.contains(name) && given.at(name).type().rank() > 0) return given.at(name).type().shape.front();
  }
  return std::nullopt;
}

Tensor with_corner_of(const Tensor& from, const Shape& corner, Tensor to) {
  fg_copy_corner(corner.size(), corner.data(), size_of(to.type().dtype), from.bytes().data(),
                 from.type().shape.data(), to.writable().data(), to.type().shape.data());
  return to;
}

Tensor copy_of_corner(const Tensor& from, const Shape& corner) {
  return with_corner_of(from, corner, Tensor({from.type().dtype, corner}));
}

}  // namespace

Stream::Stream(Session& session, const std::optional<Carry>& carry) : session_(&session) {
  const auto& [inputs, outputs] = session.signature();
  for (const auto& [from, to] : carry ? *carry : usual_carry(session.signature())) {
    const Description& output = find_port(outputs, from, "output");
    const Description& input = find_port(inputs, to, "input");
    if (std::ranges::count(links_, &input, &Link::input) > 0)
      fail("two outputs are carried to input {}", quote(to));
    if (output.dtype && output.dtype != input.dtype) {
      fail("output {} is of {}, but input {} takes {}", quote(from), name_of(*output.dtype), quote(to),
           name_of(input.dtype.value()));
    }
    links_.push_back({static_cast<size_t>(&output - outputs.data()), &input});
  }
  for (size_t output = 0; output < outputs.size(); ++output) {
    if (std::ranges::count(links_, output, &Link::output) == 0) returned_.push_back(output);
  }
  state_.resize(links_.size());
}

std::unique_ptr<Stream, void (*)(Stream*)> Stream::claim() {
  if (is_busy_.test_and_set()) fail("the stream is in use by another thread; give each thread its own");
  return {this, [](Stream* self) { self->is_busy_.clear(); }};
}

Tensor Stream::first_value(const Description& input, const NamedTensors& given) const {
  if (!input.shape) fail("input {} has no declared shape, so the first run must give it", quote(input.name));
  Shape shape;
  for (const auto& [size, symbol] : *input.shape) {
    std::optional<int64_t> known = size ? size : batch_size(symbol, session_->signature().inputs, given);
    if (!known) known = session_->prepared_size(input.name, shape.size());
    shape.push_back(known.value_or(0));
  }
  Tensor zeros({input.dtype.value(), shape});
  std::ranges::fill(zeros.writable(), std::byte{0});
  return zeros;
}

std::vector<Tensor> Stream::run(NamedTensors inputs, std::optional<int64_t> seed) {
  const auto claimed = claim();
  State state = state_;
  std::string started;
  NamedTensors carried;
  for (size_t link = 0; link < links_.size(); ++link) {
    const Description& input = *links_[link].input;
    if (std::optional<Held>& held = state[link]; inputs.contains(input.name)) {
      held.reset();
    } else if (held) {
      // To the session this is only a shape, since its memory may be padded.
      carried.emplace(input.name,
                      borrow_tensor({input.dtype.value(), held->shape}, held->memory.bytes().data()));
    } else {
      const Tensor& first = carried.emplace(input.name, first_value(input, inputs)).first->second;
      if (started.empty())
        started = fmt::format("{} as zeros of {}", quote(input.name), to_string(first.type()));
    }
  }
  carried.merge(inputs);
  inputs = session_->converted(std::move(carried));
  for (size_t link = 0; link < links_.size(); ++link) {
    if (state[link]) continue;
    const Tensor& given = inputs.at(links_[link].input->name);
    state[link] = {given.type().shape, copy_of_corner(given, given.type().shape)};
  }

  std::vector<Tensor> outputs;
  try {
    outputs = session_->run_with(inputs, seed, [&](const auto& executable, int64_t chosen_seed) {
      if (executable != executable_) bind(executable);
      return attempt(inputs, state, chosen_seed);
    });
  } catch (const Error& error) {
    if (started.empty()) throw;
    fail("{}\nThe stream starts {}; if that does not suit, give it in the first run.", error.what(), started);
  }
  for (size_t link = 0; link < links_.size(); ++link) {
    const Tensor& result = outputs[links_[link].output];
    Held& held = state[link].value();
    if (result.type().elements() == 0) continue;
    held.shape = result.type().shape;
    if (!bindings_[link].grows) held.memory = convert_input(result, links_[link].input->dtype.value());
  }
  state_ = std::move(state);
  std::vector<Tensor> returned;
  for (const size_t output : returned_) returned.push_back(std::move(outputs[output]));
  return returned;
}

void Stream::bind(const std::shared_ptr<const Executable>& executable) {
  const Program& program = executable->program();
  const std::vector<Port>& ports = program.graph.inputs;
  std::vector<Binding> bindings;
  for (const auto& [output, input] : links_) {
    const size_t index = std::ranges::find(ports, input->name, &Port::name) - ports.begin();
    const auto result = std::ranges::find(program.padded_outputs, output, &PaddedPort::index);
    // A device cannot append to the host's memory.
    const bool grows = result != program.padded_outputs.end() && result->growing_input == index &&
                       executable->device() == nullptr;
    bindings.push_back({index < ports.size() ? std::optional(index) : std::nullopt, grows});
  }
  bindings_ = std::move(bindings);
  executable_ = executable;
}

/// Pads the values that the code appends to, and makes the others dense. The padded ones share one
/// allocation, which is large enough for huge pages. With small pages, attention reads them at half the
/// speed.
void Stream::lay_out(State& state) const {
  const Graph& graph = executable_->program().graph;
  std::vector<std::tuple<Held*, const TensorType*, int64_t>> moves;
  int64_t bytes = 0;
  for (size_t link = 0; link < links_.size(); ++link) {
    const auto& [index, grows] = bindings_[link];
    Held& held = state[link].value();
    if (!grows) {
      if (held.memory.type().shape == held.shape) continue;
      if (!index)
        fail("input {} must be known at compile time, so it cannot be carried",
             quote(links_[link].input->name));
      held.memory = copy_of_corner(held.memory, held.shape);
    } else if (const TensorType& type = graph.type(graph.inputs[index.value()].value);
               held.memory.type() != type) {
      moves.emplace_back(&held, &type, bytes);
      bytes += round_up(type.bytes(), runtime::kCacheLine);
    }
  }
  if (moves.empty()) return;
  const auto all = std::make_shared<const Tensor>(TensorType{DType::U8, {bytes}});
  for (const auto& [held, type, offset] : moves)
    held->memory = with_corner_of(held->memory, held->shape, {*type, {all, all->bytes().data() + offset}});
}

/// An append writes only to the padding, so the values in `state` outlast an attempt that fails.
std::vector<Tensor> Stream::attempt(const NamedTensors& inputs, State& state, int64_t seed) const {
  const Graph& graph = executable_->program().graph;
  lay_out(state);
  std::vector<Tensor> bound = bind_inputs(graph, inputs);
  std::vector<void*> kept(bound.size());
  for (size_t link = 0; link < links_.size(); ++link) {
    const auto& [index, grows] = bindings_[link];
    Held& held = state[link].value();
    if (grows) {
      kept[index.value()] = held.memory.writable().data();
    } else if (index) {
      bound[*index] = held.memory;
    }
  }
  return executable_->run(bound, seed, kept);
}

NamedTensors Stream::state() {
  const auto claimed = claim();
  NamedTensors copies;
  for (size_t link = 0; link < links_.size(); ++link) {
    if (const std::optional<Held>& held = state_[link])
      copies.emplace(links_[link].input->name, copy_of_corner(held->memory, held->shape));
  }
  return copies;
}

}  // namespace fg::engine
