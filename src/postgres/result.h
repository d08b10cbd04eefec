#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/lsn.h"
#include "pgoutput/cell.h"

struct pg_result;

namespace walpost::postgres {

// The rows that a query returned, as text. Views last as long as the Result.
class Result {
 public:
  class Row {
   public:
    Row(const pg_result* result, int index) : result_(result), index_(index) {}

    pgoutput::Cell Cell(int column) const;
    bool IsNull(int column) const { return Cell(column).kind == pgoutput::Cell::Kind::kNull; }
    // NULL reads as empty, zero or false.
    std::string_view View(int column) const { return Cell(column).bytes; }
    std::string Text(int column) const { return std::string(View(column)); }
    int64_t Int(int column) const;
    uint32_t Oid(int column) const { return static_cast<uint32_t>(Int(column)); }
    bool Bool(int column) const { return View(column) == "t"; }
    Lsn Position(int column) const { return Lsn::Parse(View(column)).value_or(Lsn{}); }

    // A row is its own iterator.
    const Row& operator*() const { return *this; }
    void operator++() { ++index_; }
    bool operator==(const Row&) const = default;

   private:
    const pg_result* result_;
    int index_;
  };

  explicit Result(pg_result* result = nullptr) : result_(result) {}

  int size() const;
  bool empty() const { return size() == 0; }
  Row operator[](int index) const { return {result_.get(), index}; }
  Row begin() const { return (*this)[0]; }
  Row end() const { return (*this)[size()]; }
  // Rows that an INSERT, UPDATE or DELETE touched.
  int64_t affected() const;

  pg_result* get() const { return result_.get(); }

 private:
  struct Deleter {
    void operator()(pg_result* result) const;
  };
  std::unique_ptr<pg_result, Deleter> result_;
};

}  // namespace walpost::postgres
