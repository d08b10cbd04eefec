#pragma once

#include "postgres/wal/read_pacer.h"

namespace walpost::postgres {

// Finds what kind of link a newly connected socket has. If the server is close, it also fixes the
// receive buffer at a size that a pause can fill.
Distance MeasureDistance(int socket);

}  // namespace walpost::postgres
