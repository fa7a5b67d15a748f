#include "core/formats/npz/npz.h"

#include <gmock/gmock.h>

#include "core/base/error.h"
#include "core/formats/npz/npy.h"

namespace carina {
namespace {

using testing::ElementsAre;

Bytes TwoArrays() {
  return WriteNpz(
      {{"matrix", WriteNpy({"|i1", {2, 3}, Bytes{1, 2, 3, 4, 5, 6}})}, {"empty", WriteNpy({"<i8", {0}, {}})}});
}

TEST(Npz, GivesBackItsArrays) {
  const Bytes file = TwoArrays();
  ASSERT_TRUE(IsNpz(file));
  const auto arrays = ReadNpz(file);
  ASSERT_EQ(arrays.size(), 2);
  const NumpyArray matrix = ReadNpy(arrays.at("matrix"));
  EXPECT_EQ(matrix.dtype, "|i1");
  EXPECT_THAT(matrix.shape, ElementsAre(2, 3));
  EXPECT_THAT(Bytes(matrix.data.begin(), matrix.data.end()), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_TRUE(ReadNpy(arrays.at("empty")).data.empty());
}

TEST(Npz, IsUncompressedAndHasAFixedDate) {
  const Bytes file = TwoArrays();
  // The first entry's method, time and date: stored, at midnight, on the first day of 1980.
  EXPECT_THAT(Bytes(file.begin() + 8, file.begin() + 14), ElementsAre(0, 0, 0, 0, 0x21, 0));
}

TEST(Npz, ADamagedByteIsRefusedOrChangesNoArray) {
  const Bytes whole = TwoArrays();
  const auto arrays = ReadNpz(whole);
  int refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    Bytes file = whole;
    file[at] ^= 0xFF;
    try {
      for (const auto& [key, bytes] : ReadNpz(file))
        EXPECT_TRUE(!arrays.contains(key) || bytes == arrays.at(key)) << at;
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GE(refused, arrays.at("matrix").size() + arrays.at("empty").size());
}

}  // namespace
}  // namespace carina
