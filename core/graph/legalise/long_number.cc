#include "core/graph/legalise/long_number.h"

#include <algorithm>

#include "core/base/math.h"
#include "core/graph/legalise/rules.h"

namespace carina::legalise {
namespace {

constexpr int kDigitBits = LongNumber::kDigitBits;

struct Parts {
  ValueId high, low;
};

// value = high * 2^bits + low, where low is in 0 .. 2^bits - 1. The value must be at least 2^bits above INT32_MIN.
Parts Split(Rewriter& graph, ValueId value, int bits) {
  const ValueId high = graph.Binary(Kind::kSub, value, Pow2(bits - 1), kInt32, Scaling({1, bits}, Rounding::kNatural));
  return {high, graph.Binary(Kind::kSub, value, graph.Binary(Kind::kMul, high, Pow2(bits), kInt32), kInt32)};
}

// Each digit has the sign of its value. One that is 0 in all values is left out.
std::vector<std::optional<ValueId>> DigitsOf(Rewriter& graph, LongConstant constant) {
  std::vector<std::optional<ValueId>> digits;
  const auto is_zero = [](auto value) { return value == 0; };
  while (!std::ranges::all_of(constant.values, is_zero)) {
    std::vector<int64_t> lowest;
    for (Int128& value : constant.values) {
      lowest.push_back(static_cast<int64_t>(value % Pow2(kDigitBits)));
      value /= Pow2(kDigitBits);
    }
    digits.emplace_back();
    if (!std::ranges::all_of(lowest, is_zero)) digits.back() = graph.Constant({kInt32, constant.shape}, lowest);
  }
  return digits;
}

}  // namespace

void LongNumber::AddToDigit(size_t digit, ValueId value) {
  if (digits_.size() <= digit) digits_.resize(digit + 1);
  std::optional<ValueId>& sum = digits_[digit];
  sum = sum ? graph_->Binary(Kind::kAdd, *sum, value, kInt32) : value;
  is_carried_ = false;
}

void LongNumber::Add(ValueId term, int shift) {
  const size_t digit = shift / kDigitBits;
  const int offset = shift % kDigitBits;
  const auto [high, low] = Split(*graph_, term, kDigitBits - offset);
  AddToDigit(digit, offset == 0 ? low : graph_->Binary(Kind::kMul, low, Pow2(offset), kInt32));
  if (offset == 0) {
    AddToDigit(digit + 1, high);
    return;
  }
  const Parts upper = Split(*graph_, high, kDigitBits);
  AddToDigit(digit + 1, upper.low);
  AddToDigit(digit + 2, upper.high);
}

void LongNumber::Add(const LongConstant& term) {
  const std::vector<std::optional<ValueId>> digits = DigitsOf(*graph_, term);
  for (size_t k = 0; k < digits.size(); ++k) {
    if (const std::optional<ValueId> digit = digits[k]) AddToDigit(k, *digit);
  }
}

void LongNumber::AddProduct(ValueId small, const LongConstant& factor, size_t first_digit) {
  const std::vector<std::optional<ValueId>> digits = DigitsOf(*graph_, factor);
  for (size_t k = 0; k < digits.size(); ++k) {
    if (const std::optional<ValueId> digit = digits[k])
      AddToDigit(first_digit + k, graph_->Binary(Kind::kMul, small, *digit, kInt32));
  }
}

void LongNumber::Carry() {
  if (is_carried_) return;
  for (size_t k = 0; k + 1 < digits_.size(); ++k) {
    const std::optional<ValueId> digit = digits_[k];
    if (!digit) continue;
    const auto [high, low] = Split(*graph_, *digit, kDigitBits);
    digits_[k] = low;
    AddToDigit(k + 1, high);
  }
  is_carried_ = true;
}

LongNumber LongNumber::Times(const LongConstant& factor) {
  // One more digit takes what the last has beyond its share. With at most 7 digits, the products in a column fit.
  digits_.emplace_back();
  is_carried_ = false;
  Carry();
  CARINA_CHECK(digits_.size() <= 7, "a number of {} digits is too long to multiply", digits_.size());
  LongNumber product(*graph_);
  for (size_t k = 0; k < digits_.size(); ++k) {
    if (const std::optional<ValueId> digit = digits_[k]) product.AddProduct(*digit, factor, k);
  }
  return product;
}

ValueId LongNumber::Sign() {
  Carry();
  return Negativity(*graph_, digits_.back().value());
}

ValueId LongNumber::WithoutDigits(size_t count, bool saturates) {
  digits_.resize(std::max(digits_.size(), count + 1));
  is_carried_ = false;
  Carry();
  ValueId value = digits_.back() ? digits_.back().value() : graph_->Scalar(kInt32, 0);
  for (size_t k = digits_.size() - 1; k-- > count;) {
    constexpr int64_t kLargest = Pow2(30 - kDigitBits);
    if (saturates)
      value = graph_->Binary(Kind::kMin, graph_->Binary(Kind::kMax, value, -kLargest, kInt32), kLargest, kInt32);
    value = graph_->Binary(Kind::kMul, value, Pow2(kDigitBits), kInt32);
    if (const std::optional<ValueId> digit = digits_[k]) value = graph_->Binary(Kind::kAdd, value, *digit, kInt32);
  }
  return value;
}

}  // namespace carina::legalise
