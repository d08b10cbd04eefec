#include "postgres/result.h"

#include <libpq-fe.h>

#include <charconv>

namespace walpost::postgres {
namespace {

int64_t ToInt(std::string_view text) {
  int64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace

pgoutput::Cell Result::Row::Cell(int column) const {
  if (PQgetisnull(result_, index_, column) != 0) return {};
  return {pgoutput::Cell::Kind::kText,
          {PQgetvalue(result_, index_, column),
           static_cast<size_t>(PQgetlength(result_, index_, column))}};
}

int64_t Result::Row::Int(int column) const { return ToInt(View(column)); }

int Result::size() const { return PQntuples(get()); }
int64_t Result::affected() const { return ToInt(PQcmdTuples(get())); }
void Result::Deleter::operator()(pg_result* result) const { PQclear(result); }

}  // namespace walpost::postgres
