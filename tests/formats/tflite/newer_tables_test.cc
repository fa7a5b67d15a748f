#include <flatbuffers/flatbuffers.h>
#include <gmock/gmock.h>

#include "core/base/error.h"
#include "core/formats/tflite/file.h"

namespace carina::tflite {
namespace {

using flatbuffers::FieldIndexToOffset;
using flatbuffers::Offset;
using flatbuffers::Table;
using Tables = flatbuffers::Vector<Offset<Table>>;

// The positions of the fields that are used here, in the tables of the schema.
constexpr int kModelVersion = 0, kModelCodes = 1, kModelSubgraphs = 2, kSubgraphOperators = 3;
constexpr int kOperatorOptionsTag = 3, kOperatorOptions = 4;
// In the table of the future.
constexpr int kNumber = 2, kWideNumber = 3, kList = 5, kText = 6;
constexpr uint8_t kSoftmaxTag = 9, kFutureTag = 250;

// A file of one operator, as a later converter would write it.
Bytes FileWithOptions(uint8_t tag, int32_t number) {
  flatbuffers::FlatBufferBuilder out;
  const auto table = [&](const auto& add_fields) {
    const flatbuffers::uoffset_t start = out.StartTable();
    add_fields();
    return Offset<Table>(out.EndTable(start));
  };
  const auto codes = out.CreateVector(std::vector{table([] {})});
  const auto text = out.CreateString("future");
  const auto list = out.CreateVector(std::vector<int64_t>{1, -2, int64_t{1} << 40});
  const auto options = table([&] {
    out.AddElement<int32_t>(FieldIndexToOffset(kNumber), number, 0);
    out.AddElement<int64_t>(FieldIndexToOffset(kWideNumber), -7, 0);
    out.AddOffset(FieldIndexToOffset(kList), list);
    out.AddOffset(FieldIndexToOffset(kText), text);
  });
  const auto operators = out.CreateVector(std::vector{table([&] {
    out.AddElement<uint8_t>(FieldIndexToOffset(kOperatorOptionsTag), tag, 0);
    out.AddOffset(FieldIndexToOffset(kOperatorOptions), options);
  })});
  const auto subgraphs =
      out.CreateVector(std::vector{table([&] { out.AddOffset(FieldIndexToOffset(kSubgraphOperators), operators); })});
  const auto model = table([&] {
    out.AddElement<uint32_t>(FieldIndexToOffset(kModelVersion), 3, 0);
    out.AddOffset(FieldIndexToOffset(kModelCodes), codes);
    out.AddOffset(FieldIndexToOffset(kModelSubgraphs), subgraphs);
  });
  out.Finish(model, "TFL3");
  return {out.GetBufferPointer(), out.GetBufferPointer() + out.GetSize()};
}

const Table& OnlyOperator(const Bytes& file) {
  const auto first = [](const Table* parent, int field) {
    return parent->GetPointer<const Tables*>(FieldIndexToOffset(field))->Get(0);
  };
  return *first(first(flatbuffers::GetRoot<Table>(file.data()), kModelSubgraphs), kSubgraphOperators);
}

const Table& OptionsIn(const Bytes& file) {
  return *OnlyOperator(file).GetPointer<const Table*>(FieldIndexToOffset(kOperatorOptions));
}

TEST(NewerTables, AreWrittenAsTheyWereRead) {
  for (const uint8_t tag : {kFutureTag, kSoftmaxTag}) {
    // Some of these could be taken for the distance to a vector.
    for (const int32_t number : {-1, 3, 8, 40, 1 << 30}) {
      const Bytes source = FileWithOptions(tag, number);
      const Model model = Read(source);
      EXPECT_TRUE(model.subgraphs[0].operators[0].is_newer());

      const Bytes file = Write(model);

      const Table& options = OptionsIn(file);
      EXPECT_EQ(OnlyOperator(file).GetField<uint8_t>(FieldIndexToOffset(kOperatorOptionsTag), 0), tag);
      EXPECT_EQ(options.GetField<int32_t>(FieldIndexToOffset(kNumber), 0), number);
      EXPECT_EQ(options.GetField<int64_t>(FieldIndexToOffset(kWideNumber), 0), -7);
      const auto& list = *options.GetPointer<const flatbuffers::Vector<int64_t>*>(FieldIndexToOffset(kList));
      EXPECT_THAT(std::vector(list.begin(), list.end()), testing::ElementsAre(1, -2, int64_t{1} << 40));
      EXPECT_EQ((list.Data() - file.data()) % 8, 0);
      EXPECT_EQ(options.GetPointer<const flatbuffers::String*>(FieldIndexToOffset(kText))->str(), "future");
      EXPECT_TRUE(Read(file).subgraphs[0].operators[0].is_newer());
    }
  }
}

TEST(NewerTables, ADamagedOneIsRefused) {
  Bytes file = FileWithOptions(kFutureTag, 1);
  Store<int32_t>(&file[reinterpret_cast<const uint8_t*>(&OptionsIn(file)) - file.data()], 1 << 20);
  EXPECT_THAT([&] { Read(file); }, testing::ThrowsMessage<InputError>(testing::HasSubstr("damaged")));
}

}  // namespace
}  // namespace carina::tflite
