// A sequence of runs in which some outputs become the next run's inputs, as a decoder's cache does.
#pragma once

#include "engine/session.h"

namespace fg::engine {

/// For each output that is carried, the input that it becomes.
using Carry = std::map<std::string, std::string>;

/// A carried value to which the model appends stays padded to its capacity between runs, so a run writes only
/// the new row. One thread at a time may use a stream, and its session must outlive it.
class Stream {
 public:
  /// By default, each output named "present..." is carried to the like input named "past...".
  Stream(Session& session, const std::optional<Carry>& carry);

  /// The positions, among the model's outputs, of those that are not carried.
  const std::vector<size_t>& returned() const { return returned_; }

  /// Returns the outputs that are not carried. A carried input that is given replaces the stream's own. If it
  /// has never been given, it starts as zeros, and is empty on any axis whose size is not known. An empty
  /// output leaves its input as it was. A run that throws changes nothing.
  std::vector<Tensor> run(NamedTensors inputs, std::optional<int64_t> seed = {});

  /// A copy of each carried input that has a value.
  NamedTensors state();

 private:
  struct Link {
    size_t output = 0;
    const Description* input = nullptr;
  };

  /// A value of that shape, in the corner of `memory`.
  struct Held {
    Shape shape;
    Tensor memory;
  };
  /// For each link.
  using State = std::vector<std::optional<Held>>;

  /// Where some code has a carried input, if it has not made it a constant, and whether it appends to it.
  struct Binding {
    std::optional<size_t> input;
    bool grows = false;
  };

  Tensor first_value(const Description& input, const NamedTensors& given) const;
  void bind(const std::shared_ptr<const Executable>& executable);
  void lay_out(State& state) const;
  std::vector<Tensor> attempt(const NamedTensors& inputs, State& state, int64_t seed) const;
  std::unique_ptr<Stream, void (*)(Stream*)> claim();

  Session* session_;
  std::vector<Link> links_;
  std::vector<size_t> returned_;
  State state_;
  /// The code of the latest attempt, and its binding for each link.
  std::shared_ptr<const Executable> executable_;
  std::vector<Binding> bindings_;
  std::atomic_flag is_busy_;
};

}  // namespace fg::engine
