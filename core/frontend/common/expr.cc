#include "core/frontend/common/expr.h"

#include "core/base/error.h"

namespace carina {

struct Expr::Term {
  std::optional<ValueId> value;  // Once it is in the graph.
  std::optional<int64_t> literal;
  std::optional<Elementwise::Kind> kind;
  std::optional<Expr> a, b;
  std::optional<DataType> type;
  Requant requant;
};

Expr::Expr(const Operand& operand) : term_(std::make_shared<Term>(Term{.value = operand.value})), use_(operand) {}

Expr::Expr(std::optional<Elementwise::Kind> kind, Expr a, std::optional<Expr> b)
    : term_(std::make_shared<Term>(Term{.kind = kind, .a = std::move(a), .b = std::move(b)})) {}

Expr Expr::Literal(int64_t value) { return Expr(std::make_shared<Term>(Term{.literal = value})); }

Expr::Term& Expr::Outermost() {
  CARINA_CHECK(term_->a && !term_->value && term_.use_count() == 1, "only a new operation's result can be set");
  return *term_;
}

Expr Expr::As(DataType type) && {
  Outermost().type = type;
  return std::move(*this);
}

Expr Expr::With(Requant requant) && {
  Outermost().requant = std::move(requant);
  return std::move(*this);
}

Expr Expr::Scaled(Scale scale, Rounding rounding) && {
  Outermost().requant.scales = {scale};
  Outermost().requant.rounding = rounding;
  return std::move(*this);
}

Expr Expr::Shifted(int bits) && { return std::move(*this).Scaled({1, bits}, Rounding::kNatural); }

Expr Expr::Offset(int64_t zero_point) && {
  Outermost().requant.zero_point = zero_point;
  return std::move(*this);
}

Expr Expr::Clamped(int64_t min, int64_t max) && {
  Outermost().requant.min = min;
  Outermost().requant.max = max;
  return std::move(*this);
}

Expr Expr::Through(Table table) && {
  Outermost().requant.table = std::move(table);
  return std::move(*this);
}

Expr Expr::Less(int64_t zero_point) const {
  Expr centred = *this;
  centred.use_.zero_point = zero_point;
  return centred;
}

Expr Expr::Times(int64_t factor) const {
  Expr scaled = *this;
  scaled.use_.scale = {factor, 0};
  return scaled;
}

Operand Expr::EmitOperand(GraphBuilder& builder) const {
  Operand operand = use_;
  operand.value = Emit(builder);
  return operand;
}

ValueId Expr::Emit(GraphBuilder& builder) const {
  Term& term = *term_;
  if (term.value) return *term.value;
  CARINA_CHECK(term.a.has_value(), "a literal needs an operand to give it a type");
  const bool literal_first = term.b && term.a->term_->literal;
  const Operand typed = (literal_first ? *term.b : *term.a).EmitOperand(builder);
  DataType type = builder.element(typed.value);
  if (!term.b) {
    term.value = term.kind ? builder.Unary(*term.kind, typed, term.type.value_or(type), term.requant)
                           : builder.Rescaled(typed.value, typed.zero_point, term.type.value_or(type), term.requant);
    return *term.value;
  }
  const Expr& rest = literal_first ? *term.a : *term.b;
  const std::optional<int64_t> literal = rest.term_->literal;
  CARINA_CHECK(!literal || (*literal >= MinOf(type) && *literal <= MaxOf(type)), "a literal exceeds {}", NameOf(type));
  const Operand other = literal ? Operand{builder.Scalar(type, *literal)} : rest.EmitOperand(builder);
  if (SizeOf(builder.element(other.value)) > SizeOf(type)) type = builder.element(other.value);
  term.value = builder.Binary(term.kind.value(), literal_first ? other : typed, literal_first ? typed : other,
                              term.type.value_or(type), term.requant);
  return *term.value;
}

Expr operator+(Expr a, Expr b) { return {Elementwise::Kind::kAdd, std::move(a), std::move(b)}; }
Expr operator-(Expr a, Expr b) { return {Elementwise::Kind::kSub, std::move(a), std::move(b)}; }
Expr operator*(Expr a, Expr b) { return {Elementwise::Kind::kMul, std::move(a), std::move(b)}; }
Expr operator<<(Expr a, Expr b) { return {Elementwise::Kind::kShiftLeft, std::move(a), std::move(b)}; }
Expr Min(Expr a, Expr b) { return {Elementwise::Kind::kMin, std::move(a), std::move(b)}; }
Expr Max(Expr a, Expr b) { return {Elementwise::Kind::kMax, std::move(a), std::move(b)}; }
Expr LeadingZeros(Expr a) { return {Elementwise::Kind::kCountLeadingZeros, std::move(a)}; }
Expr Copy(Expr a) { return {std::nullopt, std::move(a)}; }

Expr RoundingShift(Expr a, Expr b) {
  return Expr(Elementwise::Kind::kShiftRight, std::move(a), std::move(b)).Scaled({}, Rounding::kAwayFromZero);
}

}  // namespace carina
