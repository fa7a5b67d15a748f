#include "core/hardware/isa/stream.h"

#include <gtest/gtest.h>

#include "core/base/error.h"

namespace carina::isa {
namespace {

TEST(Disassemble, ShowsRegistersAndOperationsByWord) {
  const std::vector<uint32_t> words = {0x00004000, 0x1240, 0xFF800109, 0x00010005, 0x002A0006, 0xFFFF0000};
  EXPECT_EQ(Disassemble(words, Family::kU85),
            "     0    IFM_BASE0 0x1240\n"
            "     2    IFM_ZERO_POINT -128\n"
            "     3  POOL AVERAGE\n"
            "     4  ELEMENTWISE AND_NOT\n"
            "     5  STOP 0xffff\n");
}

TEST(NameOf, DependsOnTheFamily) {
  EXPECT_EQ(NameOf(Code::kAbStart, Family::kU55), "AB_START");
  EXPECT_EQ(NameOf(Code::kAbStart, Family::kU85), "RESIZE_Y_OFFSET");
  EXPECT_EQ(NameOf(Code::kResizeXScaleNM1, Family::kU85), "RESIZE_X_SCALE_N_M1");
  EXPECT_EQ(NameOf(Code::kBranch, Family::kU55), "");
}

TEST(Decode, RefusesAStreamThatEndsInsideACommand) {
  const std::vector<uint32_t> words = {0x00004000};
  EXPECT_THROW(Decode(words), InputError);
}

}  // namespace
}  // namespace carina::isa
