#include <tosa_generated.h>

#include <unordered_map>

#include "core/base/error.h"
#include "core/formats/tosa/model.h"
#include "core/formats/tosa/order.h"

namespace carina::tosa {
namespace {

constexpr size_t kMaxRank = 6;

// Versions before 1.0 number everything differently, so nothing else may be read first.
void CheckVersion(ByteView file) {
  flatbuffers::Verifier verifier(file.data(), file.size());
  if (verifier.VerifyOffset(0) == 0) return;
  const auto& root = *flatbuffers::GetRoot<flatbuffers::Table>(file.data());
  if (!root.VerifyTableStart(verifier) || !root.VerifyOffsetRequired(verifier, wire::TosaGraph::VT_VERSION)) return;
  const wire::Version& version = *wire::GetTosaGraph(file.data())->version();
  if (version.Verify(verifier) && version._major() != 1) {
    throw InputError("the file is of TOSA version {}.{}, but only 1.x is known; export the model for TOSA 1.0",
                     version._major(), version._minor());
  }
}

Type TypeOf(wire::DType type, std::string_view tensor) {
  using enum wire::DType;
  if (type >= BOOL && type <= INT48) return static_cast<Type>(static_cast<int>(type) - static_cast<int>(BOOL));
  if (type >= FP32 && type <= FP8E5M2 && type != SHAPE) {
    throw InputError(
        "tensor '{}' is floating point ({}), which the NPU cannot run; quantise the model, and export it "
        "for the TOSA-1.0+INT profile",
        tensor, wire::EnumNameDType(type));
  }
  throw InputError("tensor '{}' has type {}, which is not in TOSA 1.0's integer profile", tensor,
                   static_cast<uint32_t>(type));
}

void CheckSize(const Tensor& tensor) {
  constexpr double kBytes[] = {1, 0.5, 1, 2, 4, 6, 8};
  double bytes = kBytes[static_cast<int>(tensor.type)];
  for (const int64_t size : tensor.shape) {
    if (size < 1 && tensor.type != Type::kShape) {
      throw InputError("tensor '{}' has the dimension {}; shapes must be static and not empty", tensor.name, size);
    }
    bytes *= static_cast<double>(size);
  }
  if (tensor.shape.size() > kMaxRank || bytes > INT32_MAX) {
    throw InputError("tensor '{}' is too large: the limits are rank {} and 2 GiB", tensor.name, kMaxRank);
  }
  if (tensor.is_constant && static_cast<double>(tensor.data.size()) < bytes) {
    throw InputError("tensor '{}' holds {} bytes, but its shape needs {}", tensor.name, tensor.data.size(), bytes);
  }
}

class Reader {
 public:
  Reader(ByteView file, int64_t max_operators) : file_(file), max_operators_(max_operators) {}

  Model ReadModel() {
    std::vector<const wire::TosaBasicBlock*> blocks;
    for (const wire::TosaRegion* region : Each(wire::GetTosaGraph(file_.data())->regions())) {
      for (const wire::TosaBasicBlock* block : Each(region->blocks())) {
        block_numbers_.emplace(Text(block->name()), blocks.size());
        blocks.push_back(block);
      }
    }
    if (blocks.empty()) throw InputError("the TOSA file has no block of operators");
    Model model;
    for (const wire::TosaBasicBlock* block : blocks) model.blocks.push_back(ReadBlock(*block));
    return model;
  }

 private:
  // Tables may share their vectors, so a small file could otherwise unfold into any amount of memory.
  template <typename Vector>
  void Spend(const Vector& vector) {
    copied_ += vector.size();
    if (copied_ > 16 * file_.size() + (1U << 20)) throw InputError("the TOSA file is malformed: its tables overlap");
  }

  template <typename T>
  std::vector<const T*> Each(const flatbuffers::Vector<flatbuffers::Offset<T>>* items) {
    if (items == nullptr) return {};
    Spend(*items);
    return {items->begin(), items->end()};
  }

  std::vector<int64_t> Ints(const flatbuffers::Vector<int32_t>* values) {
    if (values == nullptr) return {};
    Spend(*values);
    return {values->begin(), values->end()};
  }

  std::string_view Text(const flatbuffers::String* text) {
    if (text == nullptr) return {};
    Spend(*text);
    return text->string_view();
  }

  static ByteView Data(const flatbuffers::Vector<uint8_t>* data) {
    return data == nullptr ? ByteView() : ByteView(data->data(), data->size());
  }

  static int Find(const std::unordered_map<std::string_view, int>& numbers, std::string_view kind,
                  std::string_view name) {
    const auto found = numbers.find(name);
    if (found == numbers.end()) throw InputError("the {} '{}' is named, but does not exist", kind, name);
    return found->second;
  }

  std::vector<int> Tensors(const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>* names) {
    std::vector<int> numbers;
    for (const flatbuffers::String* name : Each(names)) numbers.push_back(Find(tensor_numbers_, "tensor", Text(name)));
    return numbers;
  }

  int BlockNamed(const flatbuffers::String* name) { return Find(block_numbers_, "block", Text(name)); }

  // Attributes of the same name mean the same in every table.
  template <typename Table>
  void ReadTable(const Table* from, Attributes& to) {
    if (from == nullptr) return;
    if constexpr (requires { from->axis(); }) to.axis = from->axis();
    if constexpr (requires { from->kernel(); }) to.kernel = Ints(from->kernel());
    if constexpr (requires { from->stride(); }) to.stride = Ints(from->stride());
    if constexpr (requires { from->dilation(); }) to.dilation = Ints(from->dilation());
    if constexpr (requires { from->pad(); }) to.pad = Ints(from->pad());
    if constexpr (requires { from->out_pad(); }) to.pad = Ints(from->out_pad());
    if constexpr (requires { from->perms(); }) to.perms = Ints(from->perms());
    if constexpr (requires { from->round(); }) to.round = from->round();
    if constexpr (requires { from->mode(); }) to.bilinear = from->mode() == wire::ResizeMode::BILINEAR;
    if constexpr (requires { from->then_graph(); })
      to.blocks = {BlockNamed(from->then_graph()), BlockNamed(from->else_graph())};
    if constexpr (requires { from->cond_graph(); })
      to.blocks = {BlockNamed(from->cond_graph()), BlockNamed(from->body_graph())};
    if constexpr (requires { from->min_val(); }) {
      to.min_val = Data(from->min_val());
      to.max_val = Data(from->max_val());
    }
    if constexpr (requires { from->rounding_mode(); }) {
      to.double_round = from->rounding_mode() == wire::RoundingMode::DOUBLE_ROUND;
      to.per_channel = from->per_channel();
      to.input_unsigned = from->input_unsigned();
      to.output_unsigned = from->output_unsigned();
    }
  }

  Attributes ReadAttributes(const wire::TosaOperator& op) {
    Attributes attributes;
    const auto read = [&](const auto*... tables) { (ReadTable(tables, attributes), ...); };
    read(op.attribute_as_ArgMaxAttribute(), op.attribute_as_AvgPool2dAttribute(), op.attribute_as_Conv2dAttribute(),
         op.attribute_as_Conv3dAttribute(), op.attribute_as_DepthwiseConv2dAttribute(),
         op.attribute_as_MaxPool2dAttribute(), op.attribute_as_TransposeConv2dAttribute(),
         op.attribute_as_ClampAttribute(), op.attribute_as_ArithmeticRightShiftAttribute(),
         op.attribute_as_ReduceAllAttribute(), op.attribute_as_ReduceAnyAttribute(),
         op.attribute_as_ReduceMaxAttribute(), op.attribute_as_ReduceMinAttribute(),
         op.attribute_as_ReduceSumAttribute(), op.attribute_as_ConcatAttribute(), op.attribute_as_ReverseAttribute(),
         op.attribute_as_TransposeAttribute(), op.attribute_as_ResizeAttribute(), op.attribute_as_RescaleAttribute(),
         op.attribute_as_CondIfAttribute(), op.attribute_as_WhileLoopAttribute());
    return attributes;
  }

  void AddTensor(Block& block, std::string_view name, Tensor tensor) {
    if (!tensor_numbers_.emplace(name, block.tensors.size()).second)
      throw InputError("two tensors are named '{}'", name);
    tensor.name = name;
    CheckSize(tensor);
    block.tensors.push_back(std::move(tensor));
  }

  Block ReadBlock(const wire::TosaBasicBlock& from) {
    Block block;
    tensor_numbers_ = {};
    for (const wire::TosaTensor* tensor : Each(from.tensors())) {
      const std::string_view name = Text(tensor->name());
      if (tensor->is_unranked()) throw InputError("tensor '{}' has no rank; shapes must be static", name);
      if (tensor->variable()) throw InputError("tensor '{}' is a variable; pass state as an input and an output", name);
      if (tensor->offset() != 0 || tensor->size() != 0)
        throw InputError("tensor '{}' keeps its data outside the graph", name);
      const ByteView data = Data(tensor->data());
      AddTensor(block, name, {{}, TypeOf(tensor->type(), name), Ints(tensor->shape()), !data.empty(), data});
    }
    for (const wire::TosaShape* shape : Each(from.shapes())) {
      const ByteView data = Data(shape->data());
      AddTensor(block, Text(shape->name()),
                {{}, Type::kShape, {shape->rank()}, !data.empty() || shape->rank() == 0, data});
    }
    block.inputs = Tensors(from.inputs());
    block.outputs = Tensors(from.outputs());
    for (const wire::TosaOperator* op : Each(from.operators())) {
      if (op->op() == wire::Op::CONST || op->op() == wire::Op::CONST_SHAPE) continue;
      if (++operators_ > max_operators_)
        throw InputError("the model's operators exceed the limit of {}", max_operators_);
      const std::string type = wire::EnumNameOp(op->op());
      block.operators.push_back({type.empty() ? fmt::format("OPERATOR_{}", static_cast<uint32_t>(op->op())) : type,
                                 Tensors(op->inputs()), Tensors(op->outputs()), ReadAttributes(*op)});
    }
    SortOperators(block);
    return block;
  }

  ByteView file_;
  int64_t max_operators_, operators_ = 0;
  size_t copied_ = 0;
  std::unordered_map<std::string_view, int> block_numbers_, tensor_numbers_;
};

}  // namespace

std::string_view NameOf(Type type) {
  constexpr std::string_view kNames[] = {"bool", "int4", "int8", "int16", "int32", "int48", "shape"};
  return kNames[static_cast<int>(type)];
}

bool IsTosa(ByteView file) { return file.size() >= 8 && wire::TosaGraphBufferHasIdentifier(file.data()); }

Model Read(ByteView file, int64_t max_operators) {
  if (!IsTosa(file)) throw InputError("this is not a TOSA file");
  if (file.size() >= INT32_MAX) throw InputError("the file is too large: {} bytes exceed 2 GiB", file.size());
  CheckVersion(file);
  constexpr uint32_t kMaxNesting = 64, kMaxTables = 4'000'000;
  flatbuffers::Verifier verifier(file.data(), file.size(), kMaxNesting, kMaxTables);
  if (!wire::VerifyTosaGraphBuffer(verifier)) {
    throw InputError("the TOSA file is truncated or damaged ({} bytes); fetch or copy it again, in binary mode",
                     file.size());
  }
  return Reader(file, max_operators).ReadModel();
}

}  // namespace carina::tosa
