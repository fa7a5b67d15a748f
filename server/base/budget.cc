#include "server/base/budget.h"

#include <utility>

#include "core/config/quantity.h"

namespace carina::server {

Budget::Share::Share(Share&& other) noexcept { *this = std::move(other); }

Budget::Share& Budget::Share::operator=(Share&& other) noexcept {
  std::swap(budget_, other.budget_);
  std::swap(tenant_, other.tenant_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

Budget::Share::~Share() {
  if (bytes_ == 0) return;
  const std::lock_guard lock(budget_->mutex_);
  budget_->held_bytes_.find(tenant_)->second -= bytes_;
  budget_->gauge_.Set(static_cast<double>(budget_->total_bytes_ -= bytes_));
}

void Budget::Share::Add(int64_t bytes) {
  if (budget_ == nullptr || bytes == 0) return;
  if (2 * (bytes_ + bytes) > budget_->capacity_bytes_) {
    throw StatusError(Code::kResourceExhausted, "this takes {} of the server's {}, and a tenant may have {}",
                      FormatBytes(bytes_ + bytes), budget_->name_, FormatBytes(budget_->capacity_bytes_ / 2));
  }
  const std::lock_guard lock(budget_->mutex_);
  int64_t& held = budget_->held_bytes_[tenant_];
  if (held + bytes > budget_->capacity_bytes_ - budget_->total_bytes_ - bytes) {
    throw StatusError(Code::kResourceExhausted, "your share of the server's {} is in use; try again", budget_->name_)
        .RetryAfter(std::chrono::milliseconds(250));
  }
  held += bytes;
  bytes_ += bytes;
  budget_->gauge_.Set(static_cast<double>(budget_->total_bytes_ += bytes));
}

Budget::Budget(std::string name, int64_t capacity_bytes, Metrics& metrics)
    : name_(std::move(name)), capacity_bytes_(capacity_bytes), gauge_(metrics.reserved_bytes.Add({{"of", name_}})) {}

Budget::Share Budget::Take(const std::string& tenant, int64_t bytes) {
  Share share(*this, tenant);
  share.Add(bytes);
  return share;
}

}  // namespace carina::server
