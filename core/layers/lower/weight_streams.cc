// A product of two computed tensors as a convolution, whose weight streams the NPU first writes from the right operand.
// written_stream.h describes the streams.

#include <algorithm>

#include "core/hardware/isa/fields.h"
#include "core/hardware/operation/part.h"
#include "core/hardware/weights/written_stream.h"
#include "core/layers/lower/operations.h"
#include "core/layers/lower/pointwise.h"

namespace carina {
namespace {

constexpr DataType kInt8 = DataType::kInt8;

// One block takes all the outputs of a convolution, and decodes the stream again for each few rows. With more outputs
// than this on a core, too few rows fit a block. With fewer, the left operand is read too often.
constexpr int64_t kOutputsOfCore = 64;

// One item of a view [batch, rows, k].
View ItemOf(const View& view, int64_t index) {
  return {view.buffer,
          {view.type.element, {view.shape()[1], view.shape()[2]}},
          view.offset + index * view.strides[0],
          {view.strides[1], view.strides[2]}};
}

// The map whose pixels are the rows of a view [rows, k].
npu::Map AsColumn(const View& view) {
  return ToMap({view.buffer,
                {view.type.element, {view.shape()[0], 1, view.shape()[1]}},
                view.offset,
                {view.strides[0], view.strides[0], view.element_bytes()}});
}

View BytesOf(npu::BufferId buffer, int64_t offset, int64_t size) { return {buffer, {kInt8, {size}}, offset, {1}}; }

void Fill(Emitter& emitter, const View& view, int64_t value) {
  EmitCopy(emitter, emitter.Filled(view.type, value), view);
}

// Each row becomes the row, padding up to `padded` elements, and the row again.
View Doubled(Emitter& emitter, const View& rows, int64_t padded) {
  const int64_t count = rows.shape()[0], length = rows.shape()[1];
  const View doubled = emitter.NewBuffer({rows.type.element, {count, 1, padded + length}});
  const auto columns = [&](int64_t first, int64_t size) {
    return View{doubled.buffer,
                {rows.type.element, {count, size}},
                first * rows.element_bytes(),
                {doubled.strides[0], rows.element_bytes()}};
  };
  EmitCopy(emitter, rows, columns(0, length));
  if (padded > length) Fill(emitter, columns(length, padded - length), 0);
  EmitCopy(emitter, rows, columns(padded, length));
  return columns(0, padded + length);
}

// `count` pieces of `size` each, from `first` on.
struct Pieces {
  int64_t first, count, size;
};

// Writes the values of a view [outputs, inputs] in the stream's order. Whole groups, blocks and runs are one strided
// view. What is left over on either axis makes further ones.
void WriteValues(Emitter& emitter, const WrittenStream& stream, const View& values, const View& place) {
  constexpr int64_t kRun = WrittenStream::kRun;
  Requant coding{.table = Table{}};
  for (int value = INT8_MIN; value <= INT8_MAX; ++value)
    coding.table->entries.push_back(static_cast<int8_t>(WrittenStream::ByteOf(static_cast<int8_t>(value))));

  const auto whole_and_rest = [](Pieces all, int64_t size) -> std::array<Pieces, 2> {
    return {{{all.first, all.size / size, size}, {all.first + RoundDown(all.size, size), 1, all.size % size}}};
  };
  const int64_t group = stream.output_group, block = stream.input_block, row = values.strides[0];
  for (const Pieces groups : whole_and_rest({0, 1, stream.outputs}, group)) {
    for (const Pieces blocks : whole_and_rest({0, 1, stream.inputs}, block)) {
      for (const Pieces runs : whole_and_rest(blocks, kRun)) {
        const TensorType type{kInt8, {blocks.count, groups.count, runs.count, groups.size, runs.size}};
        if (type.elements() == 0) continue;
        const View from{
            values.buffer, type, values.offset + groups.first * row + runs.first, {block, group * row, kRun, row, 1}};
        const View to{place.buffer,
                      type,
                      place.offset + stream.OffsetOf(groups.first, runs.first),
                      {block * stream.padded_outputs(), block * group, kRun * group, kRun, 1}};
        EmitRescale(emitter, from, 0, coding, to);
      }
    }
  }
}

// Writes a stream for each core, and returns them. Core c has the outputs c, c + cores, and so on.
std::vector<npu::Input> WriteStreams(Emitter& emitter, WrittenStream form, const View& values, int zero_point) {
  struct Part {
    WrittenStream stream;
    Bytes head;
    Range bytes;
  };
  const int64_t cores = emitter.accelerator().cores;
  std::vector<Part> parts;
  int64_t size = 0;
  for (int64_t core = 0; core < std::min(cores, values.shape()[0]); ++core) {
    form.outputs = CeilDiv(values.shape()[0] - core, cores);
    Bytes head = form.Head(zero_point);
    const int64_t begin = size;
    size += RoundUp(std::ssize(head) + form.value_bytes() + 1, 16);
    parts.push_back({form, std::move(head), {begin, size}});
  }

  const npu::BufferId buffer = emitter.NewBuffer({kInt8, {size}}).buffer;
  std::vector<npu::Input> streams;
  for (auto& [stream, head, bytes] : parts) {
    const View place = BytesOf(buffer, bytes.begin + std::ssize(head), stream.value_bytes());
    const int64_t end = place.offset + stream.value_bytes();
    // A DMA moves whole units of 16 bytes. The values overwrite the surplus.
    head.resize(RoundUp(std::ssize(head), 16));
    const View head_place = BytesOf(buffer, bytes.begin, std::ssize(head));
    EmitCopy(emitter, emitter.NewConstant(Tensor(head_place.type, std::move(head))), head_place);
    Fill(emitter, BytesOf(buffer, end, bytes.end - end), WrittenStream::kStreamFiller);
    if (stream.value_bytes() > stream.outputs * stream.inputs)
      Fill(emitter, place.Reshaped({stream.padded_outputs(), stream.padded_inputs()}).value(), WrittenStream::kPadding);
    const View of_core{values.buffer,
                       {kInt8, {stream.outputs, stream.inputs}},
                       values.offset + std::ssize(streams) * values.strides[0],
                       {cores * values.strides[0], 1}};
    WriteValues(emitter, stream, of_core, place);
    streams.push_back({{buffer, kInt8, {1, 1, bytes.size()}, bytes.begin, size, size}});
  }
  return streams;
}

}  // namespace

void LowerWithWrittenWeights(const Lowering& at, const MatMul& op) {
  const auto is_plain = [](const View& view) { return view.IsPlain(); };
  const View left = at.values.Read(op.left, is_plain), right = at.values.Read(op.right, is_plain);
  const View result = at.values.Place(at.result, is_plain);
  const Accelerator& accelerator = at.emitter.accelerator();
  const int64_t rows = left.shape()[1], length = left.shape()[2], columns = right.shape()[1];
  const WrittenStream form{0, length, accelerator.micro_blocks[0].depth, 32 / left.element_bytes()};
  const int64_t most = RoundDown(WrittenStream::kMaxValues / form.padded_inputs(), form.output_group);
  const int64_t widest = accelerator.cores * std::min(most, kOutputsOfCore);
  // About equal parts, which begin at whole bricks of the result where they can.
  const int64_t step = std::min(widest, RoundUp(CeilDiv(columns, CeilDiv(columns, widest)), isa::kBrickDepth));

  for (int64_t item = 0; item < left.shape()[0]; ++item) {
    const View doubled = Doubled(at.emitter, ItemOf(left, item), form.padded_inputs());
    const npu::Layer whole{
        .stages = {{npu::Function::kConv, {{AsColumn(doubled), op.left_zero_point}}, op.requant, result.type.element}},
        .shape = {rows, 1, columns},
        .output = AsColumn(ItemOf(result, item)),
        .wide_accumulators = left.element_bytes() == 2};
    for (int64_t first = 0; first < columns; first += step) {
      const Range outputs{first, std::min(first + step, columns)};
      View values = ItemOf(right, item);
      values.offset += first * values.strides[0];
      values.type.shape[0] = outputs.size();
      npu::Layer layer = npu::PartOf(whole, {Range{0, rows}, {0, 1}, outputs});
      layer.written_weights = WriteStreams(at.emitter, form, values, static_cast<int>(op.right_zero_point));
      at.emitter.Add(std::move(layer));
    }
  }
}

}  // namespace carina
