#include "health/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <cmath>

namespace walpost::health {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using relay::State;

class Families {
 public:
  void Declare(const std::string& name, MetricType type, const char* help) {
    families_.push_back({.name = "walpost_" + name, .help = help, .type = type});
  }
  // Adds a series to the family declared last.
  ClientMetric& Add(double value, std::vector<ClientMetric::Label> labels = {}) {
    return families_.back().metric.emplace_back(
        ClientMetric{.label = std::move(labels), .counter = {value}, .gauge = {value}});
  }
  void Gauge(const std::string& name, auto value, const char* help) {
    Declare(name, MetricType::Gauge, help);
    Add(static_cast<double>(value));
  }
  void Counter(const std::string& name, uint64_t value, const char* help) {
    Declare(name, MetricType::Counter, help);
    Add(static_cast<double>(value));
  }
  std::string Text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

ClientMetric::Histogram Cumulative(const relay::LatencyHistogram& latency) {
  const auto& bounds = relay::LatencyHistogram::kBoundsSeconds;
  ClientMetric::Histogram histogram{.sample_sum = latency.sum_seconds};
  for (size_t i = 0; i < latency.counts.size(); ++i) {
    histogram.sample_count += latency.counts[i];
    histogram.bucket.push_back({histogram.sample_count, i < bounds.size() ? bounds[i] : HUGE_VAL});
  }
  return histogram;
}

}  // namespace

std::string MetricsText(const report::RelayStatus& status, const relay::LatencyHistogram& latency,
                        const outbox::EncryptedFields& fields) {
  Families all;
  all.Declare("info", MetricType::Gauge, "The relay's name and version.");
  all.Add(1, {{"name", status.name()}, {"version", status.version()}});
  all.Declare("state", MetricType::Gauge, "1 for the state that the relay is in.");
  for (const State state : {State::kStarting, State::kStandby, State::kStreaming, State::kPaused,
                            State::kRetrying, State::kHalted}) {
    all.Add(status.state() == StateName(state) ? 1 : 0, {{"state", StateName(state)}});
  }
  all.Gauge("ready", status.ready(), "1 if /readyz answers 200.");
  all.Counter("events_delivered_total", status.events_delivered(),
              "Events that the destination has acknowledged.");
  all.Counter("events_skipped_total", status.events_skipped(),
              "Events passed over on an operator's order.");
  all.Counter("reconnects_total", status.reconnects(),
              "Times that the relay dropped both servers and began again.");
  all.Gauge("quarantined_events", status.events_quarantined(), "Events parked in quarantine.");
  all.Gauge("rows_without_receipt", status.rows_without_receipt(),
            "Rows that should have been delivered and have no receipt, as last counted.");
  all.Gauge("receipts_refused", status.receipts_refused(), "1 if the relay cannot store receipts.");
  all.Gauge("buffered_bytes", status.buffered_bytes(), "Events sent but not yet acknowledged.");
  all.Gauge("oldest_undelivered_age_seconds", status.oldest_undelivered_age_seconds(),
            "Time since the oldest undelivered event was committed.");
  if (status.has_lag_bytes()) {
    all.Gauge("slot_lag_bytes", status.lag_bytes(), "WAL past the slot's confirmed position.");
    all.Gauge("slot_retained_bytes", status.retained_bytes(), "WAL that the slot keeps on disk.");
  }
  if (status.has_safe_wal_bytes()) {
    all.Gauge("slot_safe_wal_bytes", status.safe_wal_bytes(),
              "WAL that can still be written before the slot is invalidated.");
  }
  if (!fields.paths().empty()) {
    all.Declare("encryption_path_matches_total", MetricType::Counter,
                "Events in which a path of encryption.fields found something to encrypt.");
  }
  for (size_t path = 0; path < fields.paths().size(); ++path)
    all.Add(static_cast<double>(fields.matches(path)), {{"path", fields.paths()[path]}});
  all.Declare("delivery_latency_seconds", MetricType::Histogram,
              "Time from an event's commit to its acknowledgement.");
  all.Add(0).histogram = Cumulative(latency);
  return all.Text();
}

}  // namespace walpost::health
