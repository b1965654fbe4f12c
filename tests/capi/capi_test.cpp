#include <xmmintrin.h>

#include <array>

#include "fuse_graph.h"
#include "test_helpers/files.h"

namespace fg {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kTwoShapes = R"(
  graph {
    input x: f32[1,2]
    input n: i32[]
    y = add(x, 1)
    output y, n
  }
  graph {
    input x: f32[2,2]
    input n: i32[]
    y = add(x, 1)
    output y, n
  })";

std::vector<int64_t> shape_of(const fg_tensor* tensor) {
  return {tensor->shape, tensor->shape + tensor->rank};
}

class CApi : public test::InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    write_file("model.txt", kTwoShapes);
    ASSERT_EQ(fg_load("model.txt", nullptr, &model), FG_OK) << fg_last_error();
  }

  void TearDown() override {
    fg_free_model(model);
    InFolder::TearDown();
  }

  std::string refusal(const std::vector<fg_tensor>& inputs) {
    fg_result* result = nullptr;
    EXPECT_EQ(fg_run(model, inputs.data(), inputs.size(), &result), FG_ERROR);
    EXPECT_EQ(result, nullptr);
    return fg_last_error();
  }

  fg_model* model = nullptr;
  const std::array<float, 4> numbers = {1, 2, 3, 4};
  const std::array<int64_t, 2> shape = {2, 2};
  const int32_t seven = 7;
  const fg_tensor x = {"x", FG_F32, 2, shape.data(), numbers.data()};
  const fg_tensor n = {"n", FG_I32, 0, nullptr, &seven};
};

TEST_F(CApi, BytesLoadAsTheirFileDoes) {
  std::string text = kTwoShapes;
  fg_model* other = nullptr;
  ASSERT_EQ(fg_load_bytes(text.data(), text.size(), nullptr, &other), FG_OK) << fg_last_error();
  text.assign(text.size(), ' ');
  fg_result* result = nullptr;
  ASSERT_EQ(fg_run(other, std::array{x, n}.data(), 2, &result), FG_OK) << fg_last_error();
  EXPECT_EQ(static_cast<const float*>(fg_result_output(result, 0)->data)[3], 5);
  fg_free_result(result);
  fg_free_model(other);

  EXPECT_EQ(fg_load_bytes(text.data(), 0, nullptr, &other), FG_ERROR);
  EXPECT_THAT(fg_last_error(), HasSubstr("empty"));
  EXPECT_EQ(other, nullptr);
}

TEST_F(CApi, MetadataIsFoundByItsKey) {
  constexpr std::string_view kJson = R"({"metadata": [{"key": "labels", "value": "cat dog"}], "graphs": [{
    "values": [{"shape": [2]}], "inputs": [{"name": "x", "value": 0}], "outputs": [{"name": "y", "value": 0}]}]})";
  fg_model* other = nullptr;
  ASSERT_EQ(fg_load_bytes(kJson.data(), kJson.size(), nullptr, &other), FG_OK) << fg_last_error();
  EXPECT_STREQ(fg_metadata(other, "labels"), "cat dog");
  EXPECT_EQ(fg_metadata(other, "label"), nullptr);
  fg_free_model(other);
}

TEST_F(CApi, ARunWritesIntoTheCallersBuffersAndNoFurther) {
  std::array<float, 5> y = {0, 0, 0, 0, -1};
  const std::array buffers = {fg_buffer{y.data(), sizeof(y)}, fg_buffer{}};
  fg_result* result = nullptr;
  ASSERT_EQ(fg_run_into(model, std::array{x, n}.data(), 2, buffers.data(), 2, &result), FG_OK)
      << fg_last_error();
  EXPECT_THAT(y, ElementsAre(2, 3, 4, 5, -1));
  EXPECT_EQ(fg_result_output(result, 0)->data, y.data());
  EXPECT_THAT(shape_of(fg_result_output(result, 0)), ElementsAre(2, 2));
  EXPECT_EQ(*static_cast<const int32_t*>(fg_result_output(result, 1)->data), 7);
  fg_free_result(result);
  EXPECT_EQ(fg_run_into(model, std::array{x, n}.data(), 2, buffers.data(), 2, nullptr), FG_OK);
}

TEST_F(CApi, BuffersThatCannotHoldTheOutputsAreRefused) {
  std::array<float, 8> room{};
  const auto refusal_of = [&](const std::vector<fg_buffer>& buffers) -> std::string {
    EXPECT_EQ(fg_run_into(model, std::array{x, n}.data(), 2, buffers.data(), buffers.size(), nullptr),
              FG_ERROR);
    return fg_last_error();
  };
  EXPECT_THAT(refusal_of({{room.data(), 16}}), HasSubstr("has 2 outputs, but is given 1 buffer"));
  EXPECT_THAT(refusal_of({{room.data(), 15}, {}}),
              HasSubstr(R"(output "y": it has 15 bytes, but f32[2,2] takes 16)"));
  EXPECT_THAT(refusal_of({{reinterpret_cast<char*>(room.data()) + 1, 16}, {}}), HasSubstr("not aligned"));
  EXPECT_THAT(refusal_of({{room.data(), 16}, {&room[3], 4}}), HasSubstr(R"(output "n" overlaps)"));
  EXPECT_THAT(refusal_of({{const_cast<float*>(numbers.data()), 16}, {}}),
              HasSubstr(R"(output "y" overlaps)"));
  EXPECT_THAT(room, testing::Each(0));
}

TEST_F(CApi, AStreamCarriesAnOutputPastAFailedRun) {
  fg_stream* stream = nullptr;
  EXPECT_EQ(fg_open_stream(model, nullptr, 0, &stream), FG_ERROR);
  EXPECT_THAT(fg_last_error(), HasSubstr("say which outputs the stream carries"));

  write_file("total.txt",
             "input x: f32[2,2], total: f32[2,2]  next = add(total, x)  y = neg(next)  output next, y");
  fg_model* adder = nullptr;
  ASSERT_EQ(fg_load("total.txt", nullptr, &adder), FG_OK) << fg_last_error();
  const fg_carry totals = {"next", "total"};
  ASSERT_EQ(fg_open_stream(adder, &totals, 1, &stream), FG_OK) << fg_last_error();
  for (const float count : {1.0F, 2.0F}) {
    fg_result* result = nullptr;
    EXPECT_EQ(fg_run_stream(stream, &n, 1, &result), FG_ERROR);
    ASSERT_EQ(fg_run_stream(stream, &x, 1, &result), FG_OK) << fg_last_error();
    EXPECT_STREQ(fg_result_output(result, 0)->name, "y");
    EXPECT_EQ(static_cast<const float*>(fg_result_output(result, 0)->data)[3], -4 * count);
    EXPECT_EQ(fg_result_output(result, 1), nullptr);
    fg_free_result(result);
  }
  fg_free_stream(stream);
  fg_free_model(adder);
}

TEST_F(CApi, Bf16RoundsTheOperandsOfAProduct) {
  write_file("sum.txt",
             "input x: f32[2,2]  input n: i32[]  output matmul(f32[1,32]{257}, broadcast(reshape(x, "
             "[4,1,1]), [4,32,2]))");
  const fg_options options = {.precision = FG_PRECISION_BF16};
  fg_model* narrow = nullptr;
  ASSERT_EQ(fg_load("sum.txt", &options, &narrow), FG_OK) << fg_last_error();
  fg_result* result = nullptr;
  ASSERT_EQ(fg_run(narrow, std::array{x, n}.data(), 2, &result), FG_OK) << fg_last_error();
  EXPECT_EQ(*static_cast<const float*>(fg_result_output(result, 0)->data), 256 * 32);
  fg_free_result(result);
  fg_free_model(narrow);
}

TEST_F(CApi, AFileInBf16LoadsByDefaultButNotAsFloat32) {
  write_file("narrow.txt", R"(input x: bf16[2,32], w: bf16[32,2]
                              y = plugin(x, w) { input a: bf16[2,32], b: bf16[32,2]  output matmul(a, b, widens=true) }
                              output y)");
  fg_model* narrow = nullptr;
  fg_options options = {.precision = FG_PRECISION_F32};
  EXPECT_EQ(fg_load("narrow.txt", &options, &narrow), FG_ERROR);
  EXPECT_THAT(fg_last_error(), HasSubstr("leave out FG_PRECISION_F32"));
  options = {};
  EXPECT_EQ(fg_load("narrow.txt", &options, &narrow), FG_OK) << fg_last_error();
  fg_free_model(narrow);
}

TEST_F(CApi, ConstantsAreFoldedAlikeInAHostThatFlushesDenormals) {
  write_file("tiny.txt", "input x: f32[2,2]  output mul(x, mul(mul(f32{1e-20}, f32{1e-20}), f32{1e30}))");
  fg_model* tiny = nullptr;
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  const fg_status status = fg_load("tiny.txt", nullptr, &tiny);
  EXPECT_EQ(_MM_GET_FLUSH_ZERO_MODE(), _MM_FLUSH_ZERO_ON);
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_OFF);
  ASSERT_EQ(status, FG_OK) << fg_last_error();
  fg_result* result = nullptr;
  ASSERT_EQ(fg_run(tiny, &x, 1, &result), FG_OK) << fg_last_error();
  EXPECT_NEAR(*static_cast<const float*>(fg_result_output(result, 0)->data), 1e-10, 1e-14);
  fg_free_result(result);
  fg_free_model(tiny);
}

TEST_F(CApi, DescriptionsMarkOpenSizes) {
  ASSERT_EQ(fg_input_count(model), 2);
  ASSERT_EQ(fg_output_count(model), 2);
  EXPECT_STREQ(fg_input(model, 0)->name, "x");
  EXPECT_THAT(shape_of(fg_input(model, 0)), ElementsAre(-1, 2));
  EXPECT_EQ(fg_output(model, 1)->dtype, FG_I32);
  EXPECT_EQ(fg_output(model, 2), nullptr);
}

TEST_F(CApi, AGraphWithOpenSizesGivesOutputsOfTheirTrueShape) {
  write_file("open.txt", R"(symbol("rows", 16, 3)
    input x: f32[16,2] sizes("s0", "2")
    y = add(x, 1)
    output y sizes("s0", "2"))");
  fg_free_model(std::exchange(model, nullptr));
  ASSERT_EQ(fg_load("open.txt", nullptr, &model), FG_OK) << fg_last_error();
  EXPECT_THAT(shape_of(fg_input(model, 0)), ElementsAre(-1, 2));
  for (const int64_t rows : {2, 1}) {
    const std::array<int64_t, 2> given{rows, 2};
    const fg_tensor input{"x", FG_F32, 2, given.data(), numbers.data()};
    fg_result* result = nullptr;
    ASSERT_EQ(fg_run(model, &input, 1, &result), FG_OK) << fg_last_error();
    const fg_tensor* y = fg_result_output(result, 0);
    EXPECT_THAT(shape_of(y), ElementsAre(rows, 2));
    EXPECT_EQ(static_cast<const float*>(y->data)[2 * rows - 1], 2 * rows + 1);
    fg_free_result(result);
  }
}

TEST_F(CApi, InputsBindByNameOrPlaceAndResultsOutliveTheModel) {
  fg_tensor unnamed = x;
  unnamed.name = nullptr;
  std::vector<fg_result*> results;
  for (const std::array<fg_tensor, 2>& inputs : {std::array{n, x}, std::array{unnamed, n}}) {
    ASSERT_EQ(fg_run(model, inputs.data(), 2, &results.emplace_back()), FG_OK) << fg_last_error();
  }
  fg_free_model(std::exchange(model, nullptr));
  for (fg_result* result : results) {
    const fg_tensor* y = fg_result_output(result, 0);
    const auto* data = static_cast<const float*>(y->data);
    EXPECT_STREQ(y->name, "y");
    EXPECT_THAT(shape_of(y), ElementsAre(2, 2));
    EXPECT_THAT(std::vector(data, data + 4), ElementsAre(2, 3, 4, 5));
    EXPECT_EQ(*static_cast<const int32_t*>(fg_result_output(result, 1)->data), 7);
    EXPECT_EQ(fg_result_output(result, 2), nullptr);
    fg_free_result(result);
  }
}

TEST_F(CApi, ABadInputIsAnErrorThatNamesTheCause) {
  const std::array<int64_t, 2> negative = {-1, 2};
  const std::array<int64_t, 2> wide = {1, 4};
  const auto* odd = reinterpret_cast<const char*>(numbers.data()) + 1;
  EXPECT_THAT(refusal({x}), HasSubstr(R"(no value is given for input "n")"));
  EXPECT_THAT(refusal({x, x}), HasSubstr("given twice"));
  EXPECT_THAT(refusal({x, n, n}), HasSubstr("takes 2 inputs"));
  EXPECT_THAT(refusal({{"z", FG_F32, 2, x.shape, x.data}, n}), HasSubstr(R"(no input is named "z")"));
  EXPECT_THAT(refusal({{"x", FG_UNKNOWN_DTYPE, 2, x.shape, x.data}, n}), HasSubstr("dtype"));
  EXPECT_THAT(refusal({{"x", FG_I32, 2, x.shape, x.data}, n}), HasSubstr("takes f32"));
  EXPECT_THAT(refusal({{"x", FG_F32, -1, x.shape, x.data}, n}), HasSubstr("rank"));
  EXPECT_THAT(refusal({{"x", FG_F32, 2, nullptr, x.data}, n}), HasSubstr("shape is NULL"));
  EXPECT_THAT(refusal({{"x", FG_F32, 2, negative.data(), x.data}, n}), HasSubstr("[-1,2]"));
  EXPECT_THAT(refusal({{"x", FG_F32, 2, wide.data(), x.data}, n}), HasSubstr("[1,4]"));
  EXPECT_THAT(refusal({{"x", FG_F32, 2, x.shape, nullptr}, n}), HasSubstr("null"));
  EXPECT_THAT(refusal({{"x", FG_F32, 2, x.shape, odd}, n}), HasSubstr("aligned"));
}

TEST_F(CApi, AFailedLoadGivesNoModel) {
  fg_model* other = model;
  EXPECT_EQ(fg_load("absent.onnx", nullptr, &other), FG_ERROR);
  EXPECT_THAT(fg_last_error(), HasSubstr("absent.onnx"));
  EXPECT_EQ(other, nullptr);
  EXPECT_EQ(fg_load(nullptr, nullptr, &other), FG_ERROR);
  const fg_options options = {.threads = -1};
  EXPECT_EQ(fg_load("model.txt", &options, &other), FG_ERROR);
  EXPECT_THAT(fg_last_error(), HasSubstr("threads"));
}

}  // namespace
}  // namespace fg
