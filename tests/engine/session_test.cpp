#include "engine/session.h"

#include <future>
#include <set>

#include "test_helpers/files.h"

namespace fg::engine {
namespace {

using test::InFolder;
using test::tensor;

class Sessions : public InFolder {
 protected:
  /// A dense layer for one to three rows. Each graph has a copy of the weights, and packs it.
  void SetUp() override {
    InFolder::SetUp();
    std::string text;
    for (const int count : {1, 2, 3}) {
      text += fmt::format("graph {{\n input x: f32[{},64]\n output matmul(x, f32[64,128] random(1))\n}}\n",
                          count);
    }
    write_file("model.txt", text);
  }

  static NamedTensors rows(int count) { return {{"x", tensor(fmt::format("f32[{},64] random(2)", count))}}; }
};

std::set<const void*> weights_of(const Executable& executable) {
  std::set<const void*> addresses;
  for (const Value& value : executable.program().graph.values) {
    if (value.constant) addresses.insert(value.constant->bytes().data());
  }
  return addresses;
}

TEST_F(Sessions, ShapesSharePackedWeights) {
  Session session(ModelFile{"model.txt"}, {});
  const auto one = session.executable_for(rows(1));
  const auto two = session.executable_for(rows(2));
  EXPECT_NE(one, two);
  EXPECT_THAT(weights_of(*one), testing::SizeIs(1));
  EXPECT_EQ(weights_of(*one), weights_of(*two));
}

TEST_F(Sessions, TheShapeUsedLongestAgoMakesRoom) {
  Session session(ModelFile{"model.txt"}, {.max_shapes = 2});
  const std::weak_ptr one = session.executable_for(rows(1));
  const std::weak_ptr two = session.executable_for(rows(2));
  EXPECT_EQ(session.executable_for(rows(1)), one.lock());
  session.run(rows(3));
  EXPECT_FALSE(one.expired());
  EXPECT_TRUE(two.expired());
}

TEST_F(Sessions, ThreadsThatMeetOneNewShapeCompileItOnce) {
  Session session(ModelFile{"model.txt"}, {});
  const auto ask = [&] { return session.executable_for(rows(2)); };
  auto other = std::async(std::launch::async, ask);
  const auto mine = ask();
  EXPECT_EQ(mine, other.get());
}

TEST(WeightPool, SharesOnlyEqualConstantsAndKeepsNoneAlive) {
  WeightPool pool;
  const auto shared = [&](const std::string& constant) {
    Graph graph = parse_text("output " + constant);
    pool.share(graph);
    return graph[graph.outputs.front().value].constant.value();
  };
  const Tensor first = shared("f32[2]{0, 2}");
  EXPECT_EQ(shared("f32[1,2]{0, 2}").bytes().data(), first.bytes().data());
  EXPECT_NE(shared("f32[2]{-0.0, 2}").bytes().data(), first.bytes().data());

  auto byte = std::make_shared<const std::byte>();
  const std::weak_ptr watched = byte;
  Graph graph{.values = {{.type = {DType::U8, {}}, .constant = Tensor({DType::U8, {}}, std::move(byte))}}};
  pool.share(graph);
  graph = {};
  EXPECT_TRUE(watched.expired());
}

}  // namespace
}  // namespace fg::engine
