#pragma once

#include <concepts>
#include <memory>
#include <optional>

#include "core/graph/ir/builder.h"

namespace carina {

// A formula of elementwise operations, so that fixed-point recipes read as arithmetic. Nothing reaches the graph before
// Emit(), which adds each operation once and in an order that does not depend on the C++ compiler.
//
// A literal takes the type of the other operand. A result has the wider operand's type, unless As() says otherwise.
class Expr {
 public:
  Expr(ValueId value) : Expr(Operand{value}) {}  // NOLINT(google-explicit-constructor)
  Expr(const Operand& operand);                  // NOLINT(google-explicit-constructor)
  template <std::integral T>
  Expr(T literal) : Expr(Literal(literal)) {}  // NOLINT(google-explicit-constructor)

  // An Elementwise, or without a kind a Rescale.
  Expr(std::optional<Elementwise::Kind> kind, Expr a, std::optional<Expr> b = std::nullopt);

  // These set the result of the outermost operation, which must not have been used yet.
  Expr As(DataType type) &&;
  Expr With(Requant requant) &&;
  Expr Scaled(Scale scale, Rounding rounding = Rounding::kDouble) &&;
  // Divided by 2^bits. Halves go up.
  Expr Shifted(int bits) &&;
  Expr Offset(int64_t zero_point) &&;
  Expr Clamped(int64_t min, int64_t max) &&;
  Expr Through(Table table) &&;

  // How the next operation reads an 8- or 16-bit value: less a zero point, or as an operand of a sum times a factor.
  Expr Less(int64_t zero_point) const;
  Expr Times(int64_t factor) const;

  ValueId Emit(GraphBuilder& builder) const;

 private:
  struct Term;
  explicit Expr(std::shared_ptr<Term> term) : term_(std::move(term)) {}
  static Expr Literal(int64_t value);
  Term& Outermost();
  Operand EmitOperand(GraphBuilder& builder) const;

  std::shared_ptr<Term> term_;
  Operand use_{};  // How an operation reads it.
};

Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator*(Expr a, Expr b);
Expr operator<<(Expr a, Expr b);
Expr Min(Expr a, Expr b);
Expr Max(Expr a, Expr b);
Expr LeadingZeros(Expr a);
Expr Copy(Expr a);
// a / 2^b; halves go away from zero.
Expr RoundingShift(Expr a, Expr b);

}  // namespace carina
