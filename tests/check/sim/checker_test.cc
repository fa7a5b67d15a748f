#include "core/check/rules/checker.h"

#include <gmock/gmock.h>

#include "core/check/sim/fault.h"
#include "tests/check/sim/stream_builder.h"

namespace carina::rules {
namespace {

using isa::Code;
using test::StreamBuilder;

class Checker : public testing::TestWithParam<const char*> {
 protected:
  const Accelerator& accelerator() const { return *FindAccelerator(GetParam()); }
  StreamBuilder Stream() const { return StreamBuilder(accelerator()); }

  // Of 256 bytes, in four blocks of two rows.
  static StreamBuilder& Add(StreamBuilder& stream, int64_t a, int64_t b, int64_t result) {
    return stream.Elementwise(isa::ElementwiseMode::kAdd, {8, 2, 16}, {a}, {b}, {result});
  }
  static StreamBuilder Add(StreamBuilder&& stream, int64_t a, int64_t b, int64_t result) {
    return Add(stream, a, b, result);
  }

  // The name of the rule that it breaks, or "legal".
  std::string Verdict(StreamBuilder stream) const {
    try {
      CheckStream(stream.Finish(), {&accelerator(), {0, 2048}});
      return "legal";
    } catch (const sim::Fault& fault) {
      return std::string(NameOf(fault.rule()));
    }
  }
};

TEST_P(Checker, AllowsAnOutputOnItsInputOnlyElementForElement) {
  EXPECT_EQ(Verdict(Add(Stream(), 0, 512, 0).Issue()), "legal");
  EXPECT_EQ(Verdict(Add(Stream(), 0, 512, 32).Issue()), "overlap");
  EXPECT_EQ(Verdict(Add(Stream(), 0, 512, 1808).Issue()), "overlap");
}

TEST_P(Checker, ReturnsTheGapsOfAWriteInVeryManyPiecesAsWrittenToo) {
  constexpr int64_t kResult = 1 << 20;
  // Every other pixel of eight rows.
  const auto written = [&](int64_t width) {
    StreamBuilder stream = Stream();
    stream.Elementwise(isa::ElementwiseMode::kAdd, {8, width, 16}, {0}, {0}, {kResult});
    stream.Set(Code::kOfmStrideX, 0, 32).Set(Code::kOfmStrideY, 0, 32 * width).Issue();
    return CheckStream(stream.Finish(), {&accelerator(), {0, 2 * kResult}});
  };
  EXPECT_EQ(written(512).size_bytes(), 8 * 512 * 16);
  EXPECT_EQ(written(514).size_bytes(), 8 * 514 * 32 - 16);
}

TEST_P(Checker, AsksForAWaitOnlyOnAConflict) {
  EXPECT_EQ(Verdict(Add(Stream().Copy(1024, 0, 256), 0, 256, 512).Issue()), "dma-wait");
  EXPECT_EQ(Verdict(Add(Stream().Copy(1024, 0, 256), 0, 256, 512).Set(Code::kDmaWait, 0).Issue()), "legal");
  EXPECT_EQ(Verdict(Add(Stream().Copy(0, 1024, 256), 0, 256, 512).Issue()), "legal");
  EXPECT_EQ(Verdict(Add(Stream(), 0, 256, 512).Issue().Copy(1024, 240, 16)), "kernel-wait");
  EXPECT_EQ(Verdict(Add(Stream(), 0, 256, 512).Issue().Set(Code::kKernelWait, 0).Copy(1024, 240, 16)), "legal");
}

TEST_P(Checker, KnowsThatTheQueueHoldsTwoOperations) {
  StreamBuilder stream = Add(Stream(), 0, 0, 256).Issue();
  Add(stream, 512, 512, 768).Issue();
  EXPECT_EQ(Verdict(StreamBuilder(stream).Copy(256, 1024, 16)), "kernel-wait");
  EXPECT_EQ(Verdict(stream.Issue().Copy(256, 1024, 16)), "legal");
}

TEST_P(Checker, BoundsBlockdepByAddresses) {
  const auto reading_from = [&](int64_t address, int blockdep) {
    StreamBuilder stream = Add(Stream(), 0, 0, 256).Issue();
    return Verdict(Add(stream, address, 0, 1024).Set(Code::kBlockdep, blockdep).Issue());
  };
  EXPECT_EQ(reading_from(256, 3), "legal");
  // Its first block is the other's last but one.
  EXPECT_EQ(reading_from(384, 1), "legal");
  EXPECT_EQ(reading_from(384, 2), "blockdep");
}

TEST_P(Checker, FindsFaultsOfSingleCommands) {
  EXPECT_EQ(Verdict(Stream().Issue()), "unset");
  EXPECT_EQ(Verdict(Stream().Set(Code::kBlockdep, 8)), "field");
  EXPECT_EQ(Verdict(Stream().Set(static_cast<Code>(0x0004), 0)), "stream");
  EXPECT_EQ(Verdict(Stream().Copy(0, 16, 0)), "dma");
  EXPECT_EQ(Verdict(Add(Stream(), 0, 256, 512).Set(Code::kOfmBlkWidthM1, 2).Issue()), "block");
  EXPECT_EQ(Verdict(Add(Stream(), 0, 256, 512).Set(Code::kIfm2Precision, 5).Issue()), "precision");
  EXPECT_EQ(Verdict(Add(Stream(), 0, 256, 512).Set(Code::kIfmUpscale, 1).Issue()), "kernel");
  EXPECT_EQ(Verdict(Add(Stream(), 0, 256, 512).Set(Code::kIfmStrideY, 0xFF, -32).Issue()), "alignment");
  const int table = accelerator().family() == Family::kU55 ? 16 : 4;
  EXPECT_EQ(Verdict(Add(Stream(), 0, 256, 512).Set(Code::kActivation, table).Issue()), "lut");
}

TEST_P(Checker, FindsFaultsOfOneFamily) {
  StreamBuilder stream = Add(Stream(), 0, 256, 512);
  if (accelerator().family() == Family::kU55) {
    EXPECT_EQ(Verdict(stream.Set(Code::kIfmIbEnd, 18).Issue()), "shram");
  } else {
    EXPECT_EQ(Verdict(stream.Set(Code::kIfm2Precision, 1 | isa::u85::kStorage.mask()).Issue()), "field");
  }
}

TEST_P(Checker, HoldsIdleRegistersToPrecedent) {
  const auto with_tile = [&](int64_t width, int64_t height0, int64_t height1) {
    StreamBuilder stream = Add(Stream(), 0, 256, 512);
    stream.Set(Code::kIfmWidth0M1, width - 1).Set(Code::kIfmHeight0M1, height0 - 1);
    return Verdict(stream.Set(Code::kIfmHeight1M1, height1 - 1).Issue());
  };
  EXPECT_EQ(with_tile(32768, 32768, 32768), "legal");
  EXPECT_EQ(with_tile(32769, 8, 8), "precedent");
  EXPECT_EQ(with_tile(2, 32769, 32769), "precedent");
  EXPECT_EQ(with_tile(2, 8, 1), "precedent");

  StreamBuilder wide = Stream();
  wide.Elementwise(isa::ElementwiseMode::kAdd, {8, 2, 16}, {0}, {256}, {512, DataType::kInt32});
  EXPECT_EQ(Verdict(StreamBuilder(wide).Issue()), "legal");
  EXPECT_EQ(Verdict(wide.Set(Code::kActivationMax, 127).Issue()),
            accelerator().family() == Family::kU55 ? "precedent" : "legal");
}

TEST(Chain, KeepsTheDepthAndAccumulatorFormatOfItsFirstMember) {
  const Accelerator& accelerator = *FindAccelerator("ethos-u85-256");
  const auto check = [&](Code changed, int64_t value) {
    const int64_t link = 1 | int64_t{1} << isa::kFormat.shift |
                         static_cast<int64_t>(isa::u85::Storage::kChained) << isa::u85::kStorage.shift;
    StreamBuilder stream(accelerator);
    stream.Elementwise(isa::ElementwiseMode::kAdd, {8, 2, 16}, {0}, {256}, {512});
    stream.Set(Code::kOfmPrecision, link | isa::kGlobalScale.mask()).Set(Code::kOfmRegion, 0).Issue();
    stream.Elementwise(isa::ElementwiseMode::kAdd, {8, 2, 16}, {0}, {256}, {512});
    stream.Set(Code::kIfmPrecision, link).Set(Code::kIfmRegion, 0).Set(changed, value).Issue();
    CheckStream(stream.Finish(), {&accelerator, {0, 2048}});
  };
  const auto changes = testing::ThrowsMessage<sim::Fault>(testing::HasSubstr("changes within a chain"));
  EXPECT_NO_THROW(check(Code::kIfmDepthM1, 15));
  EXPECT_THAT([&] { check(Code::kIfmDepthM1, 7); }, changes);
  EXPECT_THAT([&] { check(Code::kAccFormat, 3 << isa::u85::kMicroBlock.shift | 1); }, changes);
}

INSTANTIATE_TEST_SUITE_P(BothFamilies, Checker, testing::Values("ethos-u55-128", "ethos-u85-256"),
                         [](const auto& info) { return std::string(info.param + 6, 3); });

}  // namespace
}  // namespace carina::rules
